"""A whole policy, as parts of a page: its rules, its losses, and its advice for many cases."""

from .._formats.cases import CaseTable
from .._questions.losses import Losses
from .._questions.summary import RuleSummary
from .._values.verdict import Decision
from . import cases_text, caveats, charts, html, losses_text, summary_text
from .advice_text import voice_at
from .numbers import count, number, significant
from .wording import Wording, wording_of

_LISTED_LOSSES = 12


def rules(summary: RuleSummary, case: Decision | None = None) -> str:
    """Beside a `case`, it says if the rules would not give the advice there."""
    wording, dissent = wording_of(summary.breakdown), None
    if case and case.tied and (own := summary.action_at(case.where.values)) not in (None, *case.tied):
        assert own is not None
        advice = wording.action(case.action)
        dissent = (
            f"For the case on this page the rules give {wording.action(own)}, but the advice, {advice}, is better."
        )
    told, has_start = summary_text.told(summary), summary.problem.start is not None
    return html.part(
        "rules", told=told, caveats=caveats.sentences(summary.caveats), has_start=has_start, dissent=dissent
    )


def losses(found: Losses, own: Decision) -> str:
    wording, total = wording_of(found.breakdown), sum(group.mistakes.loss for group in found.groups)
    rows = [(losses_text.sentence(g, wording, total), g.mistakes.loss) for g in found.groups[:_LISTED_LOSSES]]
    if rest := found.groups[_LISTED_LOSSES:]:
        rows.append((f"The other {count(len(rest), 'kind')} of mistake.", sum(g.mistakes.loss for g in rest)))

    def worth(q: dict[int, float], action: int) -> str:
        return number(q[action]) if action in q else "may never arrive"

    actions = [(wording.action(a), worth(own.q, a), worth(found.best.q, a)) for a in sorted(own.allowed)]
    return html.part(
        "losses",
        verdict=losses_text.verdict(found),
        rows=charts.bars(rows),
        actions=[("first action", "then your policy", "then the optimal one"), *actions],
    )


def cases(table: CaseTable, lines: list[cases_text.Line], wording: Wording, *, live: bool) -> str:
    def row(line: cases_text.Line) -> dict[str, object]:
        decision, names = line.answered.decision, wording.names
        return {
            "line": line.answered.row.line,
            "cells": line.answered.row.cells,
            "advice": wording.actions(line.tied, "or", most=3),
            "lead": line.lead,
            "shown_lead": voice_at(decision, wording.units).with_unit(significant(line.lead))
            if decision and line.lead is not None
            else "",
            "reason": " ".join([line.reason, *line.notes]),
            "faults": "; ".join(line.answered.faults),
            "case": decision and {"state": names.named(decision.where.values), "steps_left": decision.where.steps_left},
        }

    labels = [column for column, title in enumerate(table.columns) if title in table.labels]
    return html.part(
        "cases",
        columns=table.columns,
        first=labels,
        rest=[column for column in range(len(table.columns)) if column not in labels],
        rows=list(map(row, lines)),
        remarks=cases_text.remarks(table, lines, wording),
        live=live,
    )
