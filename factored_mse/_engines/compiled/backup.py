"""A compiled backup: the expectations of one partition, as a linear circuit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._diagrams import Circuit, Floats, Ints, Partition
from ..._limits import checkpoint, current_threads, reserving, zeros
from ..._model.distinct import DistinctActions
from ..._model.listed import Matrix
from ..._solving.protocols import DecisionRule


class CircuitChain(NamedTuple):
    """A circuit with one output for each input."""

    circuit: Circuit

    @property
    def is_listed(self) -> bool:
        return False

    def affine(self, b: Floats, discount: float, x: Floats) -> Floats:
        return self.circuit.affine(b, discount, x, current_threads())

    def spread(self, d: Floats) -> Floats:
        if d.ndim == 1:
            return self.circuit.spread(d)
        return np.column_stack([self.circuit.spread(column) for column in np.ascontiguousarray(d.T)])

    def reached_from(self, seeds: Ints) -> tuple["CircuitChain", Ints]:
        part, blocks = self.circuit.reached_from(seeds)
        return CircuitChain(part), blocks

    def equations(self, most: int) -> tuple[Any, int] | None:
        from scipy.sparse import csr_array

        if self.circuit.terms > most:
            return None
        weights, sources, ends = self.circuit.equations()
        return csr_array((weights, sources, ends), shape=(len(ends) - 1,) * 2), self.circuit.inputs


@dataclass(frozen=True)
class Backup:
    """E[v(s') | s, a] for any v that is constant on the blocks of a partition, as a linear circuit.

    The cells refine the blocks: within one, every state has the same circuit output for each action.
    """

    blocks: Partition
    cells: Partition
    block: Ints
    """The block of each cell."""
    circuit: Circuit
    distinct: DistinctActions
    """The circuit has a lane for each."""
    cheap_columns = 24

    @cached_property
    def representative(self) -> NDArray[np.intp]:
        """One cell of each block."""
        cells = np.empty(self.blocks.size, dtype=np.intp)
        cells[self.block] = np.arange(self.cells.size)
        return cells

    @property
    def stable(self) -> bool:
        """Whether no backup can ever split a block."""
        return self.cells.size == self.blocks.size

    @property
    def lanes(self) -> int:
        return len(self.distinct.actions)

    @property
    def depth(self) -> int:
        return self.circuit.depth

    def expectations(self, state: Sequence[int], columns: Floats) -> Floats:
        return self.circuit.cell_outputs(self.cells.block_of(state), columns)[self.distinct.number]

    def after(self, state: Sequence[int], choice: Floats) -> Floats:
        weights = zeros(self.cells.size, self.lanes)
        weights[self.cells.block_of(state)] = np.bincount(self.distinct.number, choice)
        return self.circuit.spread(weights.ravel())

    def following(self, rule: DecisionRule) -> CircuitChain:
        picks = (self.representative[:, None] * self.lanes + self.distinct.numbers_of(rule.actions)).astype(np.int64)
        return CircuitChain(self.circuit.mix(picks, np.ascontiguousarray(rule.probabilities)))

    def multiplied_out(self, cells: Ints, lanes: Ints) -> Matrix:
        """The probability of each block, with a row for each of these outputs."""
        from scipy.sparse import csr_array

        picks, size = (cells.astype(np.int64) * self.lanes + lanes)[:, None], self.blocks.size
        weights, sources, ends = self.circuit.mix(picks, np.ones(picks.shape)).equations()
        count, helpers = len(picks), len(ends) - 1 - len(picks)
        rows = csr_array((weights, sources.astype(np.int32), ends.astype(np.int32)), (count + helpers, size + helpers))
        left, definitions, matrix = rows[:count], rows[count:], csr_array((count, size))
        while left.nnz:
            checkpoint()
            matrix, left = matrix + left[:, :size], left[:, size:]
            with reserving(24 * (matrix.nnz + int(np.diff(definitions.indptr)[left.indices].sum()))):
                left = left @ definitions
        return matrix

    def spread_within_blocks(self, values: Floats) -> Floats:
        """How far each cell's value is from that of its block's representative."""
        return np.abs(values - values[self.representative][self.block])
