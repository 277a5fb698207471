"""Compiling a partition, and choosing the one to compile next.

When and how far blocks are split decides only the time taken, never the values.
"""

import numpy as np
from numpy.typing import NDArray

from ..._diagrams import EPSILON, Add, Floats, Ints, Partition, Regressor
from ..._errors import HopelessError, OutOfWorkError
from ..._limits import current_threads
from ..._model.dynamics import Dynamics
from .backup import Backup
from .effort import Effort, Patience, unlimited
from .foresight import too_large

_MERGEABLE = 16 * EPSILON
"""Cells whose values differ by no more than this share of them may stay in one block."""

_SINGLE_STATES_UP_TO = 2_000
"""So few states that finding which of them are alike takes longer than it saves."""

_REUSE_UP_TO = 1.5
"""When the blocks grow by more than this factor, too little of the last compilation is left to be worth keeping."""

_ROUND_OVERHEAD = 200
"""What one return to the diagrams costs in Python, in units of the kernel's work."""


class Refiner:
    """Compiles a partition, and then ever finer ones, reusing what a split leaves unchanged."""

    def __init__(self, dynamics: Dynamics, states: Add, patience: Patience = unlimited) -> None:
        self._transitions, self._distinct, self._effort = dynamics.transitions, dynamics.distinct, Effort(patience)
        self._regressor = Regressor(self._transitions)
        self._states = states.total()
        self._last_size = self._last_work = self._total_work = 0
        if self._states <= _SINGLE_STATES_UP_TO:
            self._effort.expect_single_states(self._states, len(self._distinct.actions))
        self.merge_error = 0.0
        """The most by which the last `split_by_values` let values within one block differ."""

    def is_single(self, blocks: Partition) -> bool:
        """Whether each block is one state."""
        return abs(blocks.size - self._states) < 0.5

    def compile(self, blocks: Partition, wanted: NDArray[np.bool_] | None) -> Backup:
        """The backup for every action, or for those `wanted` in each block."""
        if not (single := self.is_single(blocks)) and self._last_size:
            self._effort.expect_growth(blocks.size / self._last_size)
        if blocks.size > _REUSE_UP_TO * self._last_size:
            self._regressor = Regressor(self._transitions)
        self._regressor.most_bytes = self._effort.most_bytes
        while True:
            try:
                labels, block, circuit, work, steps = self._regressor.regress(
                    blocks.labels, blocks.size, wanted, single, self._effort.steps_allowed(single), current_threads()
                )
                break
            except OutOfWorkError:
                self._effort.cut_short()
            except HopelessError as error:
                raise too_large(error.size) from None
        self._effort.finished(steps, len(block) / blocks.size)
        self._last_size, self._last_work = blocks.size, work + _ROUND_OVERHEAD
        self._total_work += self._last_work
        return Backup(blocks, Partition(labels, len(block)), block, circuit, self._distinct)

    def split_by_rows(self, backup: Backup) -> tuple[Partition, Ints]:
        """The next partition, and a cell for each of its blocks to take after."""
        if self._single_states_are_cheaper(backup):
            self._effort.expect_single_states(self._states, len(self._distinct.actions))
            return backup.cells.single_states()
        if backup.cells.size > _REUSE_UP_TO * backup.blocks.size:
            return backup.cells, np.arange(backup.cells.size, dtype=np.int32)
        return _numbered(backup, np.arange(backup.cells.size), backup.cells.size)

    def split_by_values(self, backup: Backup, values: Floats) -> tuple[Partition, Ints] | None:
        """The same for a value in each cell, or None if each block's cells agree up to rounding."""
        self.merge_error = 0.0
        if backup.stable:
            return None
        noise = _MERGEABLE * np.abs(values)
        spread = backup.spread_within_blocks(values)
        differs = spread > noise
        self.merge_error = 2 * float(spread.max(where=~differs, initial=0))
        if not differs.any():
            return None
        if self._single_states_are_cheaper(backup):
            return self.split_by_rows(backup)
        splits = np.zeros(backup.blocks.size, dtype=bool)
        splits[backup.block[differs]] = True
        cells = np.flatnonzero(splits[backup.block])
        cells = cells[np.lexsort((values[cells], backup.block[cells]))]
        gaps = np.where(np.diff(backup.block[cells]) != 0, np.inf, np.diff(values[cells]))
        starts = np.append(True, gaps > noise[cells[1:]] / 4)
        if starts.sum() == splits.sum():  # many small gaps made one large one
            starts = np.append(True, gaps > 0)
        count = backup.blocks.size + int(starts.sum() - splits.sum())
        if 2 * count >= backup.cells.size:
            return self.split_by_rows(backup)
        groups = backup.block.astype(np.intp)
        groups[cells] = backup.blocks.size + np.cumsum(starts) - 1
        self.merge_error += float(
            np.add.reduceat(np.where(starts, 0, np.append(0, gaps)), np.flatnonzero(starts)).max()
        )
        return _numbered(backup, groups, count)

    def first_partition(self, blocks: Partition) -> tuple[Partition, Ints]:
        """Where to start from these blocks, and the one that each new block lies in."""
        if self._states > _SINGLE_STATES_UP_TO:
            if not self._little_merges(blocks):
                return blocks, np.arange(blocks.size, dtype=np.int32)
            self._effort.expect_single_states(self._states, len(self._distinct.actions))
        return blocks.single_states()

    def _little_merges(self, partition: Partition) -> bool:
        return 5 * partition.size >= self._states

    def _single_states_are_cheaper(self, backup: Backup) -> bool:
        """Single states are compiled once, for two or three units of work a state. Blocks take many rounds."""
        next_work = self._last_work * (2 if backup.cells.size > 2 * backup.blocks.size else 1)
        little_to_merge = self._little_merges(backup.cells) or 2 * next_work >= self._states
        return little_to_merge or self._total_work >= 4 * self._states


def _numbered(backup: Backup, groups: NDArray[np.intp], count: int) -> tuple[Partition, Ints]:
    """Make a block of each group of cells. A block's largest piece keeps its number, so that less is compiled again."""
    sizes = np.bincount(groups)
    cell = np.empty(len(sizes), dtype=np.int32)
    cell[groups] = np.arange(len(groups))
    pieces = np.flatnonzero(sizes)
    pieces = pieces[np.argsort(sizes[pieces], kind="stable")]
    heir = np.empty(backup.blocks.size, dtype=np.intp)
    heir[backup.block[cell[pieces]]] = pieces
    sizes[heir] = 0
    in_order = np.concatenate([heir, np.flatnonzero(sizes)])
    number = np.empty(len(sizes))
    number[in_order] = np.arange(count)
    return backup.cells.merged(number[groups], count), cell[in_order]
