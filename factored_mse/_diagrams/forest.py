"""A table of diagrams that is read at many states at once, and random numbers to go with it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _kernel
from .._kernel import Add
from .._limits import current_budget
from .manager import Floats, Ints, Manager

Keys = NDArray[np.uint64]
"""Each names a stream of random numbers, which can be read at any place."""


def uniforms(keys: Keys, place: int) -> Floats:
    return _kernel.uniforms(current_budget(), keys, place)


def _ints(array: ArrayLike) -> Ints:
    return np.ascontiguousarray(array, dtype=np.int32)


class Forest:
    """Rows of diagrams, all as long. It is a copy, so it needs no manager, and threads and processes can share it."""

    def __init__(self, manager: Manager, table: Sequence[Sequence[Add]]) -> None:
        listing = manager.list_nodes([diagram for row in table for diagram in row])
        self.__setstate__((manager.arities[: manager.n], *listing, len(table[0])))

    def __getstate__(self) -> tuple[Any, ...]:
        return self._listed

    def __setstate__(self, listed: tuple[Any, ...]) -> None:
        self._listed, self.kernel, self._width = listed, _kernel.Forest(*listed), listed[-1]

    @property
    def arities(self) -> Sequence[int]:
        return tuple(self._listed[0])

    def at(self, states: Ints, rows: ArrayLike = 0) -> Floats:
        """For each state, the value of every diagram in its row of the table. A state may add its next values."""
        return self.sums(states, rows, np.arange(self._width), self._width)

    def sums(self, states: Ints, rows: ArrayLike, into: ArrayLike, count: int) -> Floats:
        """The same, with column j added into sum `into[j]` of `count`."""
        rows = np.broadcast_to(rows, len(states))
        return self.kernel.add_up(current_budget(), _ints(states), _ints(rows), _ints(into), count)

    def draw(self, states: Ints, actions: ArrayLike, orders: Ints, keys: Keys, first: int) -> Ints:
        """Next states, where row a holds the CPTs of action a, and `orders[a]` has parents before children.

        Variable x is drawn with the number at place `first + x` of its state's stream.
        """
        return self.kernel.draw(current_budget(), _ints(states), _ints(actions), orders, keys, first)
