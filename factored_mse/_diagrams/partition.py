"""A diagram's shape without its numbers: a set of states divided into numbered blocks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._kernel import Add
from .manager import Floats, Ints


@dataclass(frozen=True)
class Partition:
    """`labels` is 1 + the block's number at each state of a block, and 0 at the states outside."""

    labels: Add
    size: int

    @staticmethod
    def of(within: Add, functions: Sequence[Add]) -> tuple["Partition", Floats]:
        """The coarsest partition of a set that makes each function constant, and each block's values of them."""
        labels, table = within.partition(functions)
        return Partition(labels, len(table)), table

    def block_of(self, state: Sequence[int]) -> int:
        """The state's block, or -1."""
        return int(self.labels.at(state)) - 1

    def blocks_of(self, states: Ints) -> Ints:
        return self.labels.at_each(states).astype(np.int32) - 1

    def states(self) -> Add:
        return self.labels.minimum(1)

    def diagram(self, values: ArrayLike) -> Add:
        """The function with these values on the blocks, and 0 outside."""
        return self.labels.fill_blocks(np.ascontiguousarray(values, dtype=np.float64))

    def within(self, states: Add) -> "Partition":
        """Each block cut down to a set of states. Some may be left empty."""
        return Partition(self.labels * states, self.size)

    def merged(self, groups: ArrayLike, size: int) -> "Partition":
        """The coarser partition that puts block b in group `groups[b]`."""
        return Partition(self.diagram(np.add(groups, 1)), size)

    def refined(self, functions: Sequence[Add]) -> tuple["Partition", Ints, Floats]:
        """Split until each function is constant. Also gives each new block's old one, and its values."""
        finer, table = Partition.of(self.labels, [self.labels, *functions])
        return finer, table[:, 0].astype(np.int32) - 1, table[:, 1:]

    def single_states(self) -> tuple["Partition", Ints]:
        """A block for each state, and each one's old block."""
        labels, parents = self.labels.single_states()
        return Partition(labels, len(parents)), parents
