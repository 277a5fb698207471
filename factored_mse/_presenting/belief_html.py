"""A belief, the history behind it and what may be seen next, as parts of a page."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._diagrams import Floats
from .._model.belief import Posterior, observations_of
from .._model.observations import Observation
from .._values.lookout import Lookout, Sight
from .._values.verdict import Decision
from . import charts, html
from .lookout_text import observed
from .numbers import count, percent
from .why_html import FEW, actions_by_kind
from .wording import Wording

_CHARTED_VALUES, _UNLIKELY, _A_CHANGE = 6, 0.01, 0.02


def case(wording: Wording, decision: Decision, lookout: Lookout | None, *, live: bool) -> str:
    """With a `lookout`, it has the form for the next step, which opens at the advice and its likeliest observation."""
    belief = decision.where.belief
    assert belief is not None
    return html.part(
        "belief_case",
        history=[(wording.action(action), observed(wording, seen)) for action, seen in belief.history],
        named=[_named(wording, *step) for step in belief.history],
        first_seen=[
            (wording.names.variables[x], wording.names.values[x][v], _options(wording, x), _fact(wording, x, v))
            for x, v in belief.first_seen.items()
        ],
        form=lookout and _form(wording, decision, lookout.sights[0].observations[0]),
        steps_left=None if (left := decision.where.steps_left) is None else wording.steps(f"{left:,}"),
        believed=marginals(wording, belief),
        live=live,
    )


def _form(wording: Wording, decision: Decision, likeliest: Observation) -> dict[str, Any]:
    names = observations_of(wording.components.model).names
    return {
        "menu": actions_by_kind(wording, decision.allowed),
        "searchable": len(decision.allowed) > FEW,
        "chosen": wording.names.actions[decision.action],
        "sights": [
            (variable, values[v], [(value, wording.sight(variable, value)) for value in values])
            for variable, values, v in zip(names.variables, names.values, likeliest, strict=True)
        ],
    }


def _named(wording: Wording, action: int, seen: Observation) -> list[str]:
    """A step, as the page's address has it."""
    return [wording.names.actions[action], *observations_of(wording.components.model).names.named(seen).values()]


def _options(wording: Wording, x: int) -> list[tuple[str, str]]:
    return [(value, wording.value(x, v) or value) for v, value in enumerate(wording.names.values[x])]


def _fact(wording: Wording, x: int, v: int) -> str:
    return wording.clause({x: (v,)})


def marginals(wording: Wording, belief: Posterior) -> str:
    """What is uncertain comes first."""
    return html.part(
        "marginals",
        uncertain=[
            (wording.names.variables[x], _bars(wording, x, row))
            for x, row in enumerate(belief.marginals)
            if x not in belief.certain
        ],
        certain=[_fact(wording, x, v) for x, v in belief.certain.items()],
    )


def _bars(wording: Wording, x: int, row: Floats) -> list[charts.Bar]:
    """In declared order, so that they keep their places. Unlikely values share one, as do the least likely of many."""
    possible = [v for v in np.argsort(-row.round(12), kind="stable").tolist() if row[v]]
    words = _options(wording, x)
    likely = [v for v in possible[: _CHARTED_VALUES - 1] if row[v] >= _UNLIKELY] or possible[:1]
    shown = possible if len(possible) <= len(likely) + 1 else likely
    rows = [(words[v][1], float(row[v])) for v in sorted(shown)]
    if rest := possible[len(shown) :]:
        rows.append((f"{count(len(rest), 'other value')} together", float(row[rest].sum())))
    return [charts.Bar(text, _chance(chance), chance, "advice") for text, chance in rows]


def _chance(chance: float) -> str:
    """Of what is uncertain."""
    return "under 0.1%" if chance < 0.001 else "over 99.9%" if chance > 0.999 else percent(chance)


def outcomes(wording: Wording, lookout: Lookout, decision: Decision, *, live: bool) -> str:
    rest = 1 - sum(sight.chance for sight in lookout.sights)
    return html.part(
        "outcomes",
        menu=actions_by_kind(wording, decision.allowed),
        searchable=len(decision.allowed) > FEW,
        chosen=wording.names.actions[lookout.action],
        action=wording.action(lookout.action),
        rows=[
            {
                "words": observed(wording, sight.observations[0]),
                "chance": percent(sight.chance) if lookout.possible == 1 else _chance(sight.chance),
                "share": sight.chance,
                "step": _named(wording, lookout.action, sight.observations[0]),
                "sequel": _sequel(wording, sight, lookout.expected),
            }
            for sight in lookout.sights
        ],
        rest=_chance(rest) if lookout.possible > len(lookout.sights) else None,
        drawn=None,
        live=live,
    )


def _sequel(wording: Wording, sight: Sight, expected: Sequence[Floats]) -> str:
    """The next advice, and the uncertain value that the sight does most for."""
    advice = (
        f"No {wording.units.step} is then left."
        if sight.advice is None
        else f"The advice is then {wording.action(sight.advice)}."
    )
    rises = [(after - before).round(9) * (after < 1) for after, before in zip(sight.marginals, expected, strict=True)]
    x = max(range(len(rises)), key=lambda x: rises[x].max())
    if rises[x][v := int(rises[x].argmax())] < _A_CHANGE:
        return advice
    return f"The chance that {_fact(wording, x, v)} becomes {_chance(float(sight.marginals[x][v]))}. {advice}"
