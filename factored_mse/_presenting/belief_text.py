"""A belief and its history, in words and as JSON."""

from collections.abc import Callable, Sequence

import numpy as np

from .._diagrams import Floats
from .._model.belief import Posterior, observations_of
from .._model.history import START
from .._model.names import Names
from .condition_text import assignments
from .numbers import count, listed, percent
from .wording import Wording

_SHOWN_VALUES, _SHOWN_VARIABLES, _UNLIKELY = 3, 12, 0.02


def marginals(names: Names, rows: Sequence[Floats]) -> dict[str, dict[str, float]]:
    by_variable = zip(names.variables, names.values, rows, strict=True)
    return {x: dict(zip(values, row.tolist(), strict=True)) for x, values, row in by_variable}


def first_seen(belief: Posterior) -> dict[str, str]:
    """What was given, or could not have been otherwise."""
    names = belief.dynamics.model.names
    return {names.variables[x]: names.values[x][v] for x, v in belief.first_seen.items() if x not in belief.assumed}


def history(belief: Posterior) -> str:
    """As --history takes it."""
    model = belief.dynamics.model
    observed, steps = observations_of(model).names, []
    if belief.first_seen:
        steps.append(f"{START}: {assignments(model.names, belief.first_seen)}")
    steps += (f"{model.names.actions[a]}: {assignments(observed, dict(enumerate(seen)))}" for a, seen in belief.history)
    return "; ".join(steps)


def in_full(belief: Posterior) -> str:
    return "; ".join(_parts(belief, lambda x, v: None))


def in_words(wording: Wording, belief: Posterior) -> list[str]:
    """A clause for each uncertain variable, and one for all the others."""
    return _parts(belief, wording.value)


def _parts(belief: Posterior, phrase: Callable[[int, int], str | None]) -> list[str]:
    names, certain = belief.dynamics.model.names, belief.certain
    uncertain = [_spread(names, x, row, phrase) for x, row in enumerate(belief.marginals) if x not in certain]
    if len(uncertain) > _SHOWN_VARIABLES + 1:
        uncertain[_SHOWN_VARIABLES:] = [f"{count(len(uncertain) - _SHOWN_VARIABLES, 'more variable')} are uncertain"]
    sure = [phrase(x, v) or f"{names.variables[x]} = {names.values[x][v]}" for x, v in certain.items()]
    return uncertain + ([f"it is certain that {listed(sure, most=_SHOWN_VARIABLES)}"] if sure else [])


def _spread(names: Names, x: int, row: Floats, phrase: Callable[[int, int], str | None]) -> str:
    possible = np.flatnonzero(row)
    if len(possible) > _SHOWN_VALUES and np.ptp(row[possible]) < 1e-3 * row.max():
        amount = f"its {len(possible):,}" if len(possible) == len(row) else f"{len(possible):,} of its"
        return f"{names.variables[x]} is equally likely to have any of {amount} values"
    likeliest = np.argsort(-row.round(12), kind="stable")[:_SHOWN_VALUES].tolist()
    shown = [v for v in likeliest if row[v] >= _UNLIKELY or v == likeliest[0]]
    is_partial = bool(1 - row[shown].sum() >= 2 * _UNLIKELY)
    if all(phrase(x, v) for v in shown):
        return ", or ".join(f"{phrase(x, v)} ({percent(row[v])})" for v in shown) + ", or none of these" * is_partial
    told = " or ".join(f"{names.values[x][v]} ({percent(row[v])})" for v in shown)
    return f"{names.variables[x]} = {told}" + " or another" * is_partial
