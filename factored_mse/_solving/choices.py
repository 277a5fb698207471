"""An MDP as a sparse matrix, with a row for each choice that is allowed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .._diagrams import Floats, Integers, Ints, Mask
from .._model.listed import Matrix, reachable_from

_A_SEARCH = 16
"""Searching for one row takes as long as passing over this many."""


@dataclass(frozen=True, eq=False)
class Choices:
    """Row r is `action[r]` taken in `cell[r]`. The rows are in order of action, and then of cell."""

    cell: Ints
    action: Ints
    reward: Floats
    matrix: Matrix
    """The probability of each next block."""
    listed_as: Ints
    """For each action, the one whose rows it shares: itself, or an earlier copy."""

    def rows(self, cells: Ints, actions: Integers) -> NDArray[np.intp]:
        """The row of each pair, or -1 where the action is forbidden. The two arrays broadcast together."""
        if self._width:
            return np.asarray(self.listed_as[actions] * np.intp(self._width) + cells)
        keys = (self.listed_as[actions].astype(np.int64) << 32) + cells
        found = self._keys.searchsorted(keys)
        return np.where(self._keys[found] == keys, found, -1)

    def taken(self, actions: Integers) -> NDArray[np.intp]:
        """`rows` for some actions in every cell. Where cells have few rows, one pass over them beats searching."""
        if self._width or len(self.cell) > _A_SEARCH * len(actions):
            return self.rows(np.arange(len(actions), dtype=np.int32)[:, None], actions)
        rows = np.full(actions.shape, -1)
        for column, wanted in zip(rows.T, self.listed_as.take(actions.T), strict=True):
            found = np.flatnonzero(wanted.take(self.cell) == self.action)
            column[self.cell[found]] = found
        return rows

    def at(self, cell: int) -> dict[int, int]:
        """The row of each action that is allowed in one cell."""
        rows = self.rows(np.array([cell], dtype=np.int32), np.arange(len(self.listed_as)))
        return {action: row for action, row in enumerate(rows.tolist()) if row >= 0}

    def of(self, action: int) -> slice:
        """One action's rows."""
        return slice(*self.action.searchsorted(self.listed_as[action] + np.arange(2, dtype=np.int32)).tolist())

    @cached_property
    def _width(self) -> int:
        """The number of cells, if each has a row for every action; and otherwise 0."""
        cells = self.matrix.shape[1]
        return int(cells) if len(self.cell) == len(self.listed_as) * cells and self.cell.max() < cells else 0

    @cached_property
    def _keys(self) -> NDArray[np.int64]:
        """Ascending, for each row; and one past them all."""
        keys = np.full(len(self.cell) + 1, 2**62)
        np.left_shift(self.action, 32, out=keys[:-1], dtype=np.int64)
        keys[:-1] += self.cell
        return keys


def greatest(groups: Ints, numbers: Floats, count: int) -> Floats:
    """In each of `count` groups; -inf in an empty one."""
    best = np.full(count, -np.inf)
    np.maximum.at(best, groups, numbers)
    return best


def first_rows(groups: Ints, rows: Mask, count: int) -> Ints:
    """The first of these rows in each group, or -1."""
    first, numbers = np.full(count, len(rows), dtype=np.int32), np.flatnonzero(rows).astype(np.int32)
    np.minimum.at(first, groups[numbers], numbers)
    first[first == len(rows)] = -1
    return first


@dataclass(frozen=True, eq=False)
class MatrixChain:
    matrix: Matrix
    is_listed = True

    def affine(self, b: Floats, discount: float, x: Floats) -> Floats:
        result: Floats = self.matrix @ x
        result *= discount
        result += b
        return result

    def spread(self, d: Floats) -> Floats:
        result: Floats = self._transposed @ d
        return result

    @cached_property
    def _transposed(self) -> Matrix:
        return self.matrix.T

    def reached_from(self, seeds: Ints) -> tuple["MatrixChain", Ints]:
        reached = np.flatnonzero(reachable_from(self.matrix, seeds)).astype(np.int32)
        return MatrixChain(self.matrix[reached][:, reached]), reached

    def equations(self, most: int) -> tuple[Matrix, int]:
        return self.matrix, self.matrix.shape[0]
