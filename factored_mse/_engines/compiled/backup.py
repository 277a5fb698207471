"""A compiled backup: the expectations of one partition, as a linear circuit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..._diagrams import Circuit, Floats, Ints, Partition
from ..._limits import zeros
from ..._solving.protocols import DecisionRule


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
    actions: int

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
    def depth(self) -> int:
        return self.circuit.depth

    def expectations(self, state: Sequence[int], columns: Floats) -> Floats:
        return self.circuit.cell_outputs(self.cells.block_of(state), columns)

    def after(self, state: Sequence[int], choice: Floats) -> Floats:
        weights = zeros(self.cells.size, self.actions)
        weights[self.cells.block_of(state)] = choice
        return self.circuit.spread(weights.ravel())

    def following(self, rule: DecisionRule) -> Circuit:
        picks = (self.representative[:, None] * self.actions + rule.actions).astype(np.int64)
        return self.circuit.mix(picks, np.ascontiguousarray(rule.probabilities))

    def spread_within_blocks(self, values: Floats) -> Floats:
        """How far each cell's value is from that of its block's representative."""
        return np.abs(values - values[self.representative][self.block])
