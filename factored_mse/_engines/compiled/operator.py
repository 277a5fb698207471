"""The Bellman operator on the blocks of a partition."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._diagrams import Add, Floats, Integers, Ints, Partition
from ..._limits import current_threads, reserving
from ..._model.dynamics import Dynamics
from ..._solving.choices import Choices
from ..._solving.ends import WithEnds
from ..._solving.protocols import DecisionRules, Entry, Lumping
from ..._solving.rounding import RewardSizes, Rounding
from . import lumping
from .backup import Backup


class KindRewards(NamedTuple):
    """Blocks of one kind share a row of these tables."""

    net: Floats
    """reward(s) - cost_a(s) by kind and distinct action, and -inf where the action is forbidden."""
    last: Floats
    """reward(s) by kind."""
    sizes: RewardSizes
    forbids: bool

    def allowed(self, kind: Ints) -> NDArray[np.bool_] | None:
        """For blocks of these kinds, by block and distinct action; or None if the model forbids nothing."""
        return np.isfinite(self.net)[kind] if self.forbids else None


@dataclass(frozen=True)
class CompiledOperator(WithEnds):
    dynamics: Dynamics
    states: Add
    transitions: Backup
    kind: Ints
    """Of each block."""
    by_kind: KindRewards

    @property
    def blocks(self) -> Partition:
        return self.transitions.blocks

    @property
    def cells(self) -> Partition:
        return self.transitions.cells

    @property
    def block(self) -> Ints:
        return self.transitions.block

    @cached_property
    def rounding(self) -> Rounding:
        return Rounding(self.by_kind.sizes, self._discount, self.transitions.depth)

    @property
    def statistics(self) -> dict[str, int]:
        return {"nodes": self.blocks.labels.size(), "circuit_terms": self.transitions.circuit.terms}

    @cached_property
    def worth_listing(self) -> float:
        """Unless its blocks are single states, a policy's chain must be compiled, and perhaps again for each event."""
        terms = self.transitions.circuit.terms
        return terms / 2 if self.blocks.size == self.states.total() else 4 * terms + 16 * self.cells.labels.size()

    def choices(self) -> Choices:
        from scipy.sparse import csr_array

        distinct, rewards = self.dynamics.distinct, self.by_kind.net
        allowed = csr_array(np.isfinite(rewards))
        with reserving(24 * int(np.diff(allowed.indptr)[self._cell_kind].sum())):
            by_lane = allowed[self._cell_kind].tocsc().tocoo()
            lane, cell = by_lane.col.astype(np.int32), by_lane.row.astype(np.int32)
        matrix, listed_as = self.transitions.multiplied_out(cell, lane), distinct.actions_of(distinct.number)
        return Choices(cell, distinct.actions_of(lane), rewards[self._cell_kind[cell], lane], matrix, listed_as)

    def last_rewards(self) -> Floats:
        return self.by_kind.last[self.kind]

    def rewards(self, blocks: Ints, actions: Integers) -> Floats:
        net = self.by_kind.net
        return net.take(self.kind.take(blocks) * np.intp(net.shape[1]) + self.dynamics.distinct.number.take(actions))

    def maximum(self, values: Floats) -> Floats:
        return self.transitions.circuit.maximum(
            self.by_kind.net, self._cell_kind, self._discount, values, current_threads()
        )

    def greedy(self, values: Floats, tolerance: float) -> tuple[Floats, Integers]:
        best, lanes = self.transitions.circuit.greedy(
            self.by_kind.net, self._cell_kind, self._discount, values, tolerance, current_threads()
        )
        return best, self.dynamics.distinct.compact_actions_of(lanes)

    def q_of(self, action: int, values: Floats) -> Floats:
        lane = self.dynamics.distinct.number[action]
        picks = np.arange(self.cells.size, dtype=np.int64)[:, None] * self.transitions.lanes + lane
        chain = self.transitions.circuit.mix(picks, np.ones(picks.shape))
        rewards = self.by_kind.net[self._cell_kind, lane][:, None]
        return chain.affine(rewards, self._discount, values[:, None], current_threads())[:, 0]

    def by_block(self, by_cell: NDArray[Entry]) -> NDArray[Entry]:
        return by_cell[self.transitions.representative]

    def lumped(self, policy: DecisionRules, functions: Sequence[Add]) -> tuple[Lumping, Floats]:
        return lumping.lumped(policy, functions, self.transitions, self.by_kind.allowed(self.kind))

    def visited(self, policy: DecisionRules, start: Add, first_action: int | None) -> Lumping:
        return lumping.visited(policy, start, first_action)

    @property
    def _discount(self) -> float:
        return self.dynamics.model.timing.discount

    @cached_property
    def _cell_kind(self) -> Ints:
        return self.kind[self.block]
