"""A fitted plan's answers, in the same parts of a page as a solution's."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._questions.plan_account import Circumstances, Outlooks, PlanAccount, PlanForecast
from . import caveats, charts, html, plan_text
from .interval_text import chance_told
from .why_html import FEW, about, actions_by_kind
from .wording import wording_of

_CHARTED_ACTIONS = 4


def advice(account: PlanAccount, *, added: Sequence[str] | None = None, remark: str | None = None) -> str:
    """On a live page, which has events that were `added`, any other rival can be asked for."""
    said, standing = plan_text.PlanReasons(account), account.advice.standing
    rivals = [] if added is None else [action for action in standing.allowed if action != account.advice.action]
    return html.part(
        "advice",
        heading=said.advice_line(),
        state=about(said.wording, standing.where),
        outlook=" ".join(filter(None, [said.correction_line(), said.earnings_line()])),
        caveats=[plan_text.UNSURE, *caveats.sentences(standing.caveats), *filter(None, [remark])],
        menu=actions_by_kind(said.wording, rivals) if rivals else None,
        searchable=len(rivals) > FEW,
        left_out=0,
        chosen=None if account.rival is None else said.wording.names.actions[account.rival],
        panels=[_panel(said, added or ())],
        grounds=[],
        at_belief=False,
        is_scoped=False,
    )


def _panel(said: plan_text.PlanReasons, added: Sequence[str]) -> dict[str, Any]:
    account = said.account
    established = [(said.labels[point.topic], point.gain) for point in account.points if point.gain]
    return {
        "name": None if account.rival is None else said.wording.names.actions[account.rival],
        "against": " ".join(said.rival_lines()),
        "verdict": None,
        "gains": said.gains(),
        "costs": said.costs(),
        "has_costs": len(said.gains()) < len(account.points),
        "others": said.next_step_lines(),
        "bars": charts.bars(established, signed=True),
        "unit": said.wording.units.value,
        "balance": " ".join(filter(None, [said.balance(), *said.other_rivals()])),
        "shares": [],
        "notes": said.notes()[:-1],
        "curves": [
            (_curves(said.standing, each), each.event.condition if each.event.name in added else None)
            for each in account.events
        ],
    }


def _curves(standing: Circumstances, outlooks: Outlooks) -> charts.Curves:
    wording, shown = wording_of(standing.breakdown), list(outlooks.courses.items())[:_CHARTED_ACTIONS]
    lines = [(wording.action(a), chance_told(course.chance), np.append(0, course.by_step)) for a, course in shown]
    return charts.curves(plan_text.forecast_title(standing, outlooks), wording.units.steps, lines)


def forecast(found: PlanForecast) -> str:
    return html.part(
        "forecast",
        state=about(wording_of(found.standing.breakdown), found.standing.where),
        standing=None,
        told=plan_text.told_forecast(found),
        curves=_curves(found.standing, found.outlooks) if found.outlooks.courses else None,
        caveats=caveats.sentences(found.standing.caveats),
    )
