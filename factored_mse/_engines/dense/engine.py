"""The Bellman operator on a tensor."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, reduce
from operator import and_
from typing import NamedTuple, cast
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from ..._diagrams import Add, Factor, Floats, Integers, Ints, Partition
from ..._errors import InputError
from ..._limits import held_by, reserving
from ..._model.dynamics import Dynamics
from ..._solving.choices import Choices
from ..._solving.ends import WithEnds
from ..._solving.protocols import DecisionRule, DecisionRules, Entry, Held, Lumping
from ..._solving.rounding import RewardSizes, Rounding
from .grid import Grid
from .plan import DensePlan
from .transitions import DenseTransitions


class DenseEngine:
    name = "dense"

    def __init__(self, dynamics: Dynamics, labels: Add, plan: DensePlan | None = None) -> None:
        plan = plan or DensePlan(dynamics, labels.minimum(1))
        if plan.grid.merges and labels != plan.states and plan.grid.refined([labels])[0] is not plan.grid:
            plan = DensePlan(dynamics, plan.states, plan.axes.groups, [labels])
        self.operator = DenseOperator(plan)

    def hold(self, by_cell: Floats) -> Held:
        return Held(by_cell, None, 0.0)


class _Rows(NamedTuple):
    """The matrix of some choices, which is never listed."""

    operator: "DenseOperator"
    lane: Ints
    cell: Ints

    def __matmul__(self, columns: Floats) -> Floats:
        operator, parts = self.operator, []
        for lane, action in enumerate(operator.dynamics.distinct.actions):
            chain = operator.transitions.following(DecisionRule.certain(np.full(len(columns), action, dtype=np.int32)))
            parts.append(chain.affine(np.zeros_like(columns), 1.0, columns)[self.cell[self.lane == lane]])
        return np.concatenate(parts)


class DenseOperator(WithEnds):
    """A reward is the terms that all actions share, by block, plus the action's own, by the block's kind."""

    def __init__(self, plan: DensePlan, *, portable: bool = False) -> None:
        self._plan, self.dynamics, self.states = plan, plan.dynamics, plan.states
        self.blocks = self.cells = plan.grid
        model, self._distinct = plan.dynamics.model, plan.dynamics.distinct
        costs = [Counter(term.diagram for term in model.costs[action]) for action in self._distinct.actions]
        shared = reduce(and_, costs)
        self._shared = self._total([term.diagram for term in model.reward], list(shared.elements()))
        self._own, self._kind = self._by_kind([list((own - shared).elements()) for own in costs])
        held_by(self, self._shared.nbytes + self._own.nbytes + (0 if self._kind is None else self._kind.nbytes))
        self.transitions = DenseTransitions(plan, self._own, self._kind, portable=portable)
        self._finer: WeakKeyDictionary[Grid, DenseTransitions] = WeakKeyDictionary()
        self.rounding = Rounding(self._sizes(), model.timing.discount, self.transitions.depth)
        self.statistics = {"nodes": self.transitions.trie.nodes, "circuit_terms": self.transitions.terms}
        self.worth_listing = 6.0 * self.blocks.size

    @cached_property
    def block(self) -> Ints:
        return np.arange(self.blocks.size, dtype=np.int32)

    def choices(self) -> Choices:
        if self.dynamics.model.timing.is_goal:
            raise InputError("the dense engine needs a discount or a horizon; for a goal problem, choose another")
        distinct, actions = self._distinct, np.array(self._distinct.actions, dtype=np.int32)
        with reserving(40 * len(actions) * self.blocks.size):
            rewards = self.rewards(self.block[None, :], actions[:, None])
            lane, cell = (numbers.astype(np.int32) for numbers in np.isfinite(rewards).nonzero())
        rows = _Rows(self, lane, cell)
        return Choices(cell, actions[lane], rewards[lane, cell], rows, distinct.actions_of(distinct.number))

    def last_rewards(self) -> Floats:
        return self._total([term.diagram for term in self.dynamics.model.reward], [])

    def rewards(self, blocks: Ints, actions: Integers) -> Floats:
        kind = 0 if self._kind is None else self._kind[blocks]
        rewards: Floats = self._shared[blocks] + self._own[kind, self._distinct.number[actions]]
        return rewards

    def maximum(self, values: Floats) -> Floats:
        return self.transitions.trie.maximum(values, self._shared)

    def greedy(self, values: Floats, tolerance: float) -> tuple[Floats, Integers]:
        best, lanes = self.transitions.trie.greedy(values, self._shared, tolerance)
        return best, self._distinct.compact_actions_of(lanes)

    def q_of(self, action: int, values: Floats) -> Floats:
        chain = self.transitions.following(DecisionRule.certain(np.full(self.blocks.size, action, dtype=np.uint16)))
        rewards = self._shared + self._own[0 if self._kind is None else self._kind, self._distinct.number[action]]
        return chain.affine(rewards[:, None], self.rounding.discount, values[:, None])[:, 0]

    def by_block(self, by_cell: NDArray[Entry]) -> NDArray[Entry]:
        return by_cell

    def lumped(self, policy: DecisionRules, functions: Sequence[Add]) -> tuple[Lumping, Floats]:
        blocks, policy_block, table = policy.blocks.refined(functions)
        if (grid := cast(Grid, blocks)) is not self.blocks and grid not in self._finer:
            self._finer[grid] = self._transitions_of(DensePlan(self.dynamics, self.states, grid.axes.groups))
        return Lumping(self._finer.get(grid, self.transitions), policy_block), table

    def visited(self, policy: DecisionRules, start: Add, first_action: int | None) -> Lumping:
        if not cast(Grid, policy.blocks).merges:
            return self.lumped(policy, [])[0]
        singles = self._transitions_of(DensePlan(self.dynamics, policy.reach(start, first_action), merge=False))
        numbers = singles.blocks.refined([policy.blocks.diagram(np.arange(policy.blocks.size))])[2]
        return Lumping(singles, numbers[:, 0].astype(np.int32))

    def _transitions_of(self, plan: DensePlan) -> DenseTransitions:
        """For following a policy, which needs no rewards."""
        return DenseTransitions(plan, self._own[:1], None)

    def _total(self, rewards: list[Add], costs: list[Add]) -> Floats:
        moved = self.dynamics.manager.transfer([*rewards, *costs])
        tables = [self._plan.axes.table(f if i < len(rewards) else -f) for i, f in enumerate(moved)]
        return self.blocks.total([Factor((), np.zeros(())), *tables])

    def _by_kind(self, costs: list[list[Add]]) -> tuple[Floats, Ints | None]:
        """Minus each action's cost, or -inf where it is forbidden, by kind; and each block's kind, if they differ."""
        manager = self.dynamics.manager
        sums = [manager.sum(manager.transfer(terms)) for terms in costs]
        allowed = [self.dynamics.allowed[action] for action in self._distinct.actions]
        column = {f: i for i, f in enumerate(dict.fromkeys([*sums, *allowed]))}
        kinds, table = Partition.of(manager.one, list(column))
        with reserving(32 * len(table) * len(sums)):
            own = np.where(table[:, [column[f] for f in allowed]] > 0, -table[:, [column[f] for f in sums]], -np.inf)
        tested, labels = self._plan.axes.table(kinds.labels)
        kind = self.blocks.by_block(Factor(tested, np.asarray(labels.astype(np.int32) - 1)))
        occurs = np.bincount(kind, minlength=len(own)) > 0
        renumbered = (np.cumsum(occurs, dtype=np.int32) - 1)[kind] if occurs.sum() > 1 else None
        return np.ascontiguousarray(own[occurs]), renumbered

    def _sizes(self) -> RewardSizes:
        """From the least and the greatest shared reward of each kind."""
        least, greatest = np.full((2, len(self._own)), [[self._shared.max()], [self._shared.min()]])
        if self._kind is not None:
            np.minimum.at(least, self._kind, self._shared)
            np.maximum.at(greatest, self._kind, self._shared)
        extremes = np.vstack([self._own + least[:, None], self._own + greatest[:, None]])
        sizes = RewardSizes.of(self.dynamics.model, self.last_rewards(), list(extremes.T))
        return replace(sizes, smallest=float(np.abs(self._shared).min(initial=sizes.smallest, where=self._shared != 0)))
