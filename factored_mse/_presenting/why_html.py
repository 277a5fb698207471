"""The advice and its reasons, and the case that they are about, as parts of a page."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._model.start import Where
from .._questions.account import Account
from .._questions.forecast import Prospects
from .._questions.nearby import Alternatives, NextStates
from .._questions.tipping import TippingPoint
from .._rewards.topics import stem
from .._values.caveats import OutOfReach
from .._values.verdict import Decision
from . import caveats, charts, forecast_text, html, state_text, why_tables
from .advice_text import how_it_ended, standing_line, why_no_choice
from .numbers import listed, percents
from .why_sentences import AdviceSentences, sentences_for
from .wording import Wording, wording_of

_CHARTED_TOPICS, _CHARTED_ACTIONS, _SHORT_BELIEF = 9, 4, 160
FEW = 12
"""Past so many, actions and variables are grouped and can be searched."""


class Versus(NamedTuple):
    """The advice against one rival."""

    account: Account
    forecasts: list[Prospects]


def advice(compared: Sequence[Versus], *, added: Sequence[str] | None = None, remark: str | None = None) -> str:
    """The first comparison is shown. On a live page, which has events that were `added`, any other can be asked for.

    A belief that is long to tell is left to the page's bars.
    """
    told = sentences_for(compared[0].account)
    decision, panels = told.decision, [_panel(each, added or ()) for each in compared]
    rivals = [action for action in decision.allowed if action != decision.action]
    offered = rivals if added is not None else [panel["rival"] for panel in panels if panel["rival"] in rivals]
    state = about(told.wording, decision.where)
    return html.part(
        "advice",
        heading=told.advice_line(),
        state=None if decision.where.belief and len(state) > _SHORT_BELIEF else state,
        outlook=told.outlook_line(),
        caveats=_caveats(decision, told.wording) + ([remark] if remark else []),
        menu=actions_by_kind(told.wording, sorted(offered, key=rivals.index)),
        searchable=len(offered) > FEW,
        left_out=0 if decision.better else len(rivals) - len(offered),
        chosen=told.wording.names.actions[rival] if (rival := panels[0]["rival"]) is not None else None,
        panels=panels,
        grounds=told.grounds(),
        at_belief=decision.where.belief is not None,
        is_scoped=told.argument.grounds is not None and told.argument.grounds.kind != "all",
    )


def no_choice(decision: Decision, wording: Wording) -> str:
    heading = f"No {wording.units.step} is left" if decision.where.steps_left == 0 else how_it_ended(decision)
    state = about(wording, decision.where)
    return html.part(
        "no_choice", heading=heading, state=state, causes=why_no_choice(decision), caveats=_caveats(decision, wording)
    )


def in_brief(account: Account, tipping: Sequence[TippingPoint] | None) -> str:
    told = sentences_for(account)
    return html.part(
        "in_brief",
        heading=told.advice_line(),
        state=about(told.wording, told.decision.where),
        outlook=told.outlook_line(),
        caveats=_caveats(told.decision, told.wording),
        panel=_panel(Versus(account, []), ()),
        events=why_tables.events(told),
        grounds=[*told.grounds(), *told.tipping_lines(tipping)],
    )


def about(wording: Wording, where: Where) -> str:
    described = state_text.in_words(wording, where)
    return state_text.line(where, described) if where.belief else f"The case: {described}"


def _caveats(decision: Decision, wording: Wording) -> list[str]:
    def out_of_reach(caveat: OutOfReach) -> str:
        facts = wording.clause({x: (v,) for x, v in wording.names.assignment(caveat.facts).items()})
        return (
            f"This case is impossible to reach from the model's starting case{' in the time' * caveat.in_time}: "
            f"no run comes to where {facts}. What is said here is worked out for it all the same."
        )

    told = zip(decision.caveats, caveats.sentences(decision.caveats), strict=True)
    return [out_of_reach(caveat) if isinstance(caveat, OutOfReach) else text for caveat, text in told]


def _panel(versus: Versus, added: Sequence[str]) -> dict[str, Any]:
    told, rival = sentences_for(versus.account), versus.account.argument.other
    return {
        "rival": rival,
        "name": None if rival is None else told.wording.names.actions[rival],
        "against": " ".join(filter(None, [told.rival_line(), told.afterwards_line()])),
        "verdict": told.verdict(),
        "gains": told.gains(),
        "costs": told.costs(),
        "has_costs": any(point.gain < 0 for point in versus.account.points),
        "others": told.other_rivals(),
        "bars": _topic_bars(told),
        "unit": told.wording.units.value if told.voice.has_unit else None,
        "balance": told.balance(),
        "shares": why_tables.shares(told),
        "notes": told.notes(),
        "curves": [
            (
                curves(each, list(each.by_step)),
                each.chances.event.condition if each.chances.event.name in added else None,
            )
            for each in versus.forecasts
        ],
    }


def _topic_bars(told: AdviceSentences) -> list[charts.Bar]:
    """What is gained or lost in each topic that differs: the gains first, and the smallest ones together."""
    if told.argument.rival is None:
        return []
    gains = told.weighing.gains[told.argument.rival]
    differing = sorted(np.flatnonzero(gains).tolist(), key=lambda t: -abs(gains[t]))
    shown = differing if len(differing) <= _CHARTED_TOPICS else differing[: _CHARTED_TOPICS - 1]
    rows = [(told.label(t), float(gains[t])) for t in sorted(shown, key=lambda t: -gains[t])]
    if rest := differing[len(shown) :]:
        rows.append((f"{len(rest)} smaller ones together", float(gains[rest].sum())))
    return charts.bars(rows, signed=True)


def forecast(prospects: Prospects) -> str:
    told, ranked = forecast_text.told(prospects), prospects.decision.allowed
    chart = curves(prospects, ranked[:_CHARTED_ACTIONS]) if ranked else None
    decision, wording = prospects.decision, wording_of(prospects.breakdown)
    return html.part(
        "forecast",
        state=about(wording, decision.where),
        standing=(line := standing_line(decision, wording)) and f"Advice: {wording.action(decision.action)}. {line}",
        told=told,
        curves=chart,
        caveats=_caveats(decision, wording),
    )


def curves(prospects: Prospects, actions: Sequence[int]) -> charts.Curves:
    wording, found = wording_of(prospects.breakdown), prospects.chances
    span = prospects.decision.where.at_most(found.within)
    figures = percents(*(found.chance[action] for action in actions))
    lines = [
        (wording.action(a), figure, np.append(0, prospects.by_step[a][:span]))
        for a, figure in zip(actions, figures, strict=True)
    ]
    return charts.curves(forecast_text.title(prospects), wording.units.steps, lines)


def actions_by_kind(wording: Wording, actions: Sequence[int]) -> dict[str, list[tuple[str, str]]]:
    """For a menu: each one's name and words. Many are grouped by what their names begin with."""
    groups: dict[str, list[tuple[str, str]]] = {}
    for action in actions:
        name = wording.names.actions[action]
        kind = stem(name.partition("+")[0].partition("(")[0]) if len(actions) > FEW else ""
        groups.setdefault(kind, []).append((name, wording.action(action)))
    return groups if 2 * len(groups) <= len(actions) else {"": [item for group in groups.values() for item in group]}


# The case


def variables_by_kind(wording: Wording) -> dict[str, list[tuple[int, str, list[tuple[str, str]]]]]:
    """Each one's number and name, and its values with their words. Among many, those of a family are a group."""
    names, groups = wording.names, dict[str, list[tuple[int, str, list[tuple[str, str]]]]]()
    kinds = list(map(stem, names.variables))
    for x, (variable, values) in enumerate(zip(names.variables, names.values, strict=True)):
        kind = kinds[x] if len(kinds) > FEW and kinds.count(kinds[x]) > 2 else ""
        groups.setdefault(kind, []).append((x, variable, [(v, wording.value(x, i) or v) for i, v in enumerate(values)]))
    return dict(sorted(groups.items(), key=lambda group: bool(group[0])))


def hints(wording: Wording, found: Alternatives) -> dict[int, str]:
    """By variable: the values that would change the advice, and to what."""
    by_variable: dict[int, dict[int, list[int]]] = {}
    for (x, v), action in found.actions.items():
        by_variable.setdefault(x, {}).setdefault(action, []).append(v)
    return {
        x: html.part(
            "hints", changes=[(wording.clause({x: tuple(values)}), wording.action(a)) for a, values in own.items()]
        )
        for x, own in by_variable.items()
    }


def case(
    wording: Wording, where: Where, deciding: Sequence[int], found: Alternatives | None, *, marks: bool = True
) -> str:
    """As it stands in a saved page. It has no `marks` if nothing is known of which facts decide."""
    return html.part(
        "case",
        groups=variables_by_kind(wording),
        values=where.values,
        deciding=deciding,
        hints=hints(wording, found) if found else {},
        steps_left=where.steps_left,
        horizon=None,
        unit=wording.units.steps,
        live=False,
        picked=False,
        marks=marks,
    )


# Walking forward


def no_outcomes() -> str:
    return html.part("remark", text="There is no action to take from here.")


def outcomes(wording: Wording, found: NextStates, allowed: Sequence[int], *, live: bool) -> str:
    names, (state, steps_left) = wording.names, (found.where.values, found.where.steps_left)

    def told(following: Sequence[int]) -> dict[str, Any]:
        changed = {x: (v,) for x, v in enumerate(following) if v != state[x]}
        words = listed([wording.clause({x: v}) for x, v in changed.items()], most=12) or "nothing changes"
        return {"words": words, "case": {"state": names.named(following), "steps_left": steps_left and steps_left - 1}}

    rest = 1 - sum(chance for _, chance in found.likeliest)
    return html.part(
        "outcomes",
        menu=actions_by_kind(wording, allowed),
        searchable=len(allowed) > FEW,
        chosen=names.actions[found.action],
        action=wording.action(found.action),
        rows=[told(following) | {"chance": percents(p)[0], "share": p} for following, p in found.likeliest],
        rest=percents(rest)[0] if found.likeliest and rest > 1e-9 else None,
        drawn=None if found.drawn is None else told(found.drawn),
        live=live,
    )


def tipping_point(wording: Wording, point: TippingPoint, weight: float) -> dict[str, Any]:
    """For a slider that stands at this `weight`."""
    if point.action is None or point.weight is None:
        return {"text": "No weight that was tried changes the advice.", "weight": None}
    way, times = "up" if point.weight > 1 else "down", f"{weight * point.weight:g}"
    text = f"Turned {way} to {times} times as much, it changes the advice to {wording.action(point.action)}."
    return {"text": text, "weight": weight * point.weight}
