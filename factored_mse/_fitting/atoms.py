"""The sets of states from which features are made. They are found in the model's own diagrams."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._diagrams import Add, Manager
from .._limits import checkpoint
from .._model.model import Model

_LEVELS, _THRESHOLDS = 4, 15
"""The most sets that are made of one diagram, and of one variable's order of values."""
_LARGEST, _MOST_DERIVED, _MOST_FACTS = 120, 2_000, 1_000


def of_variables(manager: Manager) -> tuple[list[Add], list[Add]]:
    """Those to begin with, and the others. A *fact* gives a variable's value, and a *range* its least value.

    Where values are amounts, ranges generalise as facts do not. They come first if there are too many facts.
    """
    arities, basic, others = manager.arities[: manager.n], list[Add](), list[Add]()
    for x, arity in enumerate(arities):
        checkpoint()
        values = np.arange(arity)
        blocks = np.array_split(values, min(arity, _MOST_FACTS))[: 1 if arity == 2 else None]
        facts = [manager.table([x], (block[0] <= values) & (values <= block[-1])) for block in blocks]
        ranges = [manager.table([x], values >= least) for least in _spread(values[2:-1], _THRESHOLDS)]
        first, later = (facts, ranges) if arity <= _THRESHOLDS or sum(arities) <= _MOST_FACTS else (ranges, facts)
        basic, others = basic + first, others + later
    return basic, others


def scenarios(model: Model) -> Iterator[Add]:
    """The goal; and a term of the reward or of a cost is at least so high."""
    yield from [] if model.goal is None else [model.goal]
    for term in model.terms[:_MOST_DERIVED]:
        yield from _level_sets(term)


def prospects(model: Model) -> Iterator[Add]:
    """A variable is at least so likely to have a value next, which is a fact regressed through a step.

    The tables that most actions share come first, and the actions' preconditions last.
    """
    manager, n = model.manager, model.manager.n
    uses = Counter((cpt, x) for cpts in model.cpts for x, cpt in enumerate(cpts))
    for (cpt, x), _ in uses.most_common(_MOST_DERIVED):
        if max(set(cpt.support()) - {n + x}, default=n) < n:
            for value in _spread(np.arange(manager.arities[x] == 2, manager.arities[x]), _THRESHOLDS):
                yield from _level_sets(cpt.restrict(manager.next(x), value))
    for allowed in list(dict.fromkeys(model.allowed))[:_MOST_DERIVED]:
        yield from _level_sets(allowed)


def _level_sets(f: Add) -> Iterator[Add]:
    checkpoint()
    if f.size() <= 50 * _LARGEST:
        for level in _spread(f.leaves()[1:], _LEVELS):
            if (members := 1 - f.below(level)).size() <= _LARGEST:
                yield members


def _spread(items: np.ndarray, most: int) -> list[Any]:
    """All of them, or so many from first to last."""
    return list(items[np.unique(np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int))].tolist())
