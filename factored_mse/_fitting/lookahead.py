"""One step of lookahead onto a weighted sum of features, with exact expectations:

Q(s, a) = reward(s, a) + discount * the sum over j of w_j * E[f_j(s') | s, a]
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._diagrams import Backups, Expectations, Floats, Forest, Ints, Listing, StepTables
from .._limits import current_budget, current_threads

_LANES = 16


class Tables(NamedTuple):
    """A model's step. Diagrams are named by their column in the forest."""

    forest: Forest
    variables: list[int]
    """By factor, as are the usual tables."""
    usual: list[int]
    rewards: list[int]
    """Those that all actions earn."""
    actions: list[tuple[int, list[int], list[tuple[int, int]]]]
    """Where it is allowed; its other rewards; and the factors that have another table."""


class Tried(NamedTuple):
    actions: Ints
    """-1 where none is allowed."""
    q: Floats
    here: Floats
    """A weighted sum of the features in the states themselves."""
    products: int


class Lookahead:
    """It needs no manager, so threads and processes can share it."""

    def __init__(self, tables: Tables, features: Listing) -> None:
        self._tables, self._features = tables, features
        self._kernel = Expectations(StepTables(tables.forest.kernel, *tables[1:]), *features)

    def __reduce__(self) -> tuple[Any, ...]:
        return Lookahead, (self._tables, self._features)

    @property
    def terms(self) -> int:
        """The operations in one pass over the features."""
        return self._kernel.terms + len(self._features.roots)

    def work(self, products: float, *, with_features: bool = True) -> float:
        """Of one decision among so many distributions, in units of about a nanosecond of one core."""
        tables = self._tables
        slots = int(np.array(tables.forest.arities)[tables.variables].sum())
        listing = 4 * sum(1 + len(rewards) + len(own) for _, rewards, own in tables.actions) + 10 * slots
        return listing + products * (1.5 * self.terms / _LANES * with_features + slots + 30)

    def best(self, states: Ints, weights: Floats, discount: float) -> Ints:
        """Among equals, the first declared."""
        singles, scale = _scaled(weights)
        return self._kernel.choose(current_budget(), _rows(states), singles, discount * scale, current_threads())

    def q(self, state: Sequence[int], weights: Floats, discount: float) -> tuple[Ints, Floats]:
        """Of the actions that differ in their effects."""
        singles, scale = _scaled(weights)
        actions, q = zip(*self._kernel.q(state, singles, discount * scale), strict=True)
        return np.array(actions, np.int32), np.array(q)

    def explored(self, states: Ints, weights: Floats, discount: float, weights_here: Floats, luck: Floats) -> Tried:
        """The best action; but where `luck` is in [0, 1), it picks among the actions that differ in their effects."""
        (singles, scale), (singles_here, scale_here) = _scaled(weights), _scaled(weights_here)
        actions, figures, products = self._kernel.explore(
            current_budget(), _rows(states), singles, discount * scale, singles_here, luck, current_threads()
        )
        return Tried(actions, figures[:, 0], scale_here * figures[:, 1], products - len(states))

    def backup(self, states: Ints, discount: float) -> tuple[Callable[[Floats], Floats], int]:
        """From weights to the greatest Q of each of these states. The expectations are kept, in so many entries."""
        kept = Backups(current_budget(), self._kernel, _rows(states), current_threads())

        def maximum(weights: Floats) -> Floats:
            singles, scale = _scaled(weights)
            return kept.maximum(current_budget(), singles, discount * scale, current_threads())

        return maximum, kept.entries


def _rows(states: Ints) -> Ints:
    return np.ascontiguousarray(states, dtype=np.int32)


def _scaled(weights: Floats) -> tuple[NDArray[np.float32], float]:
    """The kernel works in single precision, whose range is too small for some models' values."""
    scale = 2.0 ** math.frexp(np.abs(weights).max(initial=0))[1]
    return (weights / scale).astype(np.float32), scale
