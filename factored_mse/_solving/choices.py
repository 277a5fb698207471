"""An MDP as a sparse matrix, with a row for each choice that is allowed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._diagrams import Floats, Ints, Mask
from .._model.listed import Matrix, reachable_from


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

    def rows(self, cells: Ints, actions: Ints) -> NDArray[np.intp]:
        """The row of each pair, or -1 where the action is forbidden. The two arrays broadcast together."""
        cells, actions = np.broadcast_arrays(cells, self.listed_as[actions])
        if self._width:
            return np.asarray(actions * np.intp(self._width) + cells)
        rows = np.full(cells.shape, -1)
        for action, first, end in self._spans(np.unique(actions).tolist()):
            asked = actions == action
            found = first + self.cell[first:end].searchsorted(cells[asked]).clip(max=end - first - 1)
            rows[asked] = np.where(self.cell[found] == cells[asked], found, -1)
        return rows

    def at(self, cell: int) -> dict[int, int]:
        """The row of each action that is allowed in one cell."""
        spans, key = self._spans(np.unique(self.listed_as).tolist()), np.int32(cell)
        near = {a: min(first + int(self.cell[first:end].searchsorted(key)), end - 1) for a, first, end in spans}
        rows = ((action, near.get(copy)) for action, copy in enumerate(self.listed_as.tolist()))
        return {action: row for action, row in rows if row is not None and self.cell[row] == cell}

    def of(self, action: int) -> slice:
        """One action's rows."""
        return slice(*self.action.searchsorted(self.listed_as[action] + np.arange(2, dtype=np.int32)).tolist())

    @cached_property
    def _width(self) -> int:
        """The number of cells, if each has a row for every action; and otherwise 0."""
        cells = self.matrix.shape[1]
        return int(cells) if len(self.cell) == len(self.listed_as) * cells and self.cell.max() < cells else 0

    def _spans(self, actions: Sequence[int]) -> list[tuple[int, int, int]]:
        numbers = np.array(actions, dtype=np.int32)
        firsts, ends = (self.action.searchsorted(numbers + i).tolist() for i in (0, 1))
        return [span for span in zip(actions, firsts, ends, strict=True) if span[1] < span[2]]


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


class MatrixChain(NamedTuple):
    matrix: Matrix

    def affine(self, b: Floats, discount: float, x: Floats) -> Floats:
        result: Floats = self.matrix @ x
        result *= discount
        result += b
        return result

    def spread(self, d: Floats) -> Floats:
        result: Floats = d @ self.matrix
        return result

    def reached_from(self, seeds: Ints) -> tuple["MatrixChain", Ints]:
        reached = np.flatnonzero(reachable_from(self.matrix, seeds)).astype(np.int32)
        return MatrixChain(self.matrix[reached][:, reached]), reached

    def equations(self, most: int) -> tuple[Matrix, int]:
        return self.matrix, self.matrix.shape[0]
