"""Short conditions that pick out the states with the most to gain. A box allows some values of a few variables."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .._diagrams import Floats, Ints
from .._model.sets import Cube

MOST_TESTS = 4
_MOST_NAMED = 6
"""Values in one test, as allowed or as excluded."""
_LENIENCIES = 1.0, 0.25, 0.03


def inside(states: Ints, box: Cube, arities: Sequence[int]) -> NDArray[np.bool_]:
    members = np.ones(len(states), dtype=bool)
    for x, values in box.items():
        members &= (
            states[:, x] == values[0] if len(values) == 1 else np.bincount(values, None, arities[x])[states[:, x]] > 0
        )
    return members


def best_box(states: Ints, gains: Floats, arities: Sequence[int]) -> tuple[Cube, float]:
    """A box with a large sum of gains, and that sum.

    Tests are added greedily. A first test seldom pays by itself, so we also start with the losses made light of.
    """
    search = _BoxSearch(states[gains != 0], gains[gains != 0], arities)
    boxes = (search.polished(search.grown(leniency)) for leniency in _LENIENCIES)
    return max(((box, search.total(box)) for box in boxes), key=lambda found: (found[1], -len(found[0])))


class _BoxSearch:
    def __init__(self, states: Ints, gains: Floats, arities: Sequence[int]) -> None:
        self._states, self._gains, self._arities = np.asfortranarray(states), gains, arities
        self._first = np.cumsum([0, *arities])
        self._codes, self._negligible = states + self._first[:-1], 1e-4 * float(gains.clip(min=0).sum())

    def total(self, box: Cube) -> float:
        return float(self._gains[inside(self._states, box, self._arities)].sum())

    def grown(self, leniency: float) -> Cube:
        box: Cube = {}
        while len(box) < MOST_TESTS:
            test = self._best_test(box, np.where(self._gains > 0, self._gains, leniency * self._gains))
            if not test and leniency == 1:
                break
            box, leniency = box | test, min(1.0, leniency * (2 if test else 4))
        return box

    def polished(self, box: Cube) -> Cube:
        """Each test in turn gives way to the best one, if any is still worth having."""
        for x in list(box):
            others = {y: values for y, values in box.items() if y != x}
            box = others | self._best_test(others, self._gains)
        return box

    def _best_test(self, box: Cube, gains: Floats) -> Cube:
        """On another variable, which keeps the values whose states gain in sum."""
        members = inside(self._states, box, self._arities)
        sums = np.bincount(self._codes[members].ravel(), gains[members].repeat(len(self._arities)), self._first[-1])
        saved = -np.add.reduceat(sums.clip(max=0), self._first[:-1]) * (np.maximum.reduceat(sums, self._first[:-1]) > 0)
        saved[list(box)] = 0
        best, found = self._negligible, dict[int, tuple[int, ...]]()
        for x in np.argsort(-saved, kind="stable").tolist():
            if saved[x] <= best:
                break
            own = sums[self._first[x] : self._first[x + 1]].astype(float)
            if (gain := float(own[kept := _kept(own)].sum() - own.sum())) > best:
                best, found = gain, {x: tuple(np.flatnonzero(kept).tolist())}
        return found


def _kept(sums: Floats) -> NDArray[np.bool_]:
    """A few values, or all but a few. Those that make no difference go the shorter way."""
    ranks = np.argsort(np.argsort(-sums, kind="stable"))
    few, most = (sums > 0) & (ranks < _MOST_NAMED), (sums >= 0) | (ranks < len(sums) - _MOST_NAMED)
    return max(few, most, key=lambda kept: (sums[kept].sum(), -min(kept.sum(), (~kept).sum() + 0.5)))
