"""The Bellman operator on listed states, by whichever form of the transitions is less work."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from factored_mse._diagrams import Add, Floats, Ints
from factored_mse._limits import checkpoint, current_budget, progress
from factored_mse._model.dynamics import Dynamics
from factored_mse._model.listed import ListedMoves
from factored_mse._solving.choices import Choices
from factored_mse._solving.ends import WithEnds
from factored_mse._solving.protocols import DecisionRules, Entry, Held, Lumping
from factored_mse._solving.rounding import RewardSizes, Rounding

from .contraction import Plan
from .enumeration import Enumeration
from .sparse import SparseTransitions
from .successors import Successors
from .tables import immediate_rewards, require_memory
from .tensor import TensorTransitions

Method = Literal["sparse", "tensor"]

_LISTING = 30
"""Listing a transition takes about as long as this many uses of it."""
_MOST_VARIABLES = 30
"""numpy limits the axes of a tensor."""
_FULL_BACKUPS, _POLICY_BACKUPS = 20, 300
"""About what a solve takes without a horizon."""


class FlatEngine:
    name = "flat"

    def __init__(self, dynamics: Dynamics, labels: Add, method: Method | None = None) -> None:
        progress("listing the states")
        self.operator = FlatOperator(dynamics, _transitions(dynamics, labels.minimum(1), method))

    def hold(self, by_cell: Floats) -> Held:
        return Held(by_cell, None, 0.0)


def _transitions(dynamics: Dynamics, states: Add, method: Method | None) -> SparseTransitions | TensorTransitions:
    model, budget = dynamics.model, current_budget()
    method = "sparse" if model.timing.is_goal else method
    if isinstance(model.moves, ListedMoves):
        return SparseTransitions(Enumeration(dynamics, states, range(model.manager.n)))
    successors, room = Successors(model), budget.limit - budget.used
    fits = 32 * model.names.states < room and model.manager.n <= _MOST_VARIABLES
    plan = Plan(model) if method == "tensor" or (method is None and fits) else None
    if plan and method is None:
        entries, horizon = successors.mean_count(states) * dynamics.count(states), model.timing.horizon
        sparse = entries * (_LISTING + (horizon or _FULL_BACKUPS + _POLICY_BACKUPS / len(model.cpts)))
        tensor = plan.work * (horizon or _FULL_BACKUPS + _POLICY_BACKUPS)
        if plan.memory > room or (sparse < tensor and 12 * entries < room):
            plan = None
    if plan:
        return TensorTransitions(Enumeration(dynamics, states, plan.layout), successors, plan)
    return SparseTransitions(Enumeration(dynamics, states, dynamics.manager.order), successors)


class FlatOperator(WithEnds):
    def __init__(self, dynamics: Dynamics, transitions: SparseTransitions | TensorTransitions) -> None:
        model, self.dynamics, self.transitions = dynamics.model, dynamics, transitions
        self.blocks = self.cells = transitions.blocks
        self.states, self.block = self.blocks.states, np.arange(self.blocks.size, dtype=np.int32)
        self._last, by_action = immediate_rewards(model, self.blocks.columns())
        distinct = {id(rewards): rewards for rewards in by_action}
        self._rewards = np.array(list(distinct.values()))
        self._row = np.array([*map({key: row for row, key in enumerate(distinct)}.get, map(id, by_action))])
        """Actions that pay alike share a row of `_rewards`."""
        self._commonest = Counter(self._row.tolist()).most_common(1)[0][0]
        sizes = RewardSizes.of(model, self._last, list(self._rewards))
        self.rounding = Rounding(sizes, model.timing.discount, transitions.depth)
        self.statistics = {"nodes": 0, "circuit_terms": transitions.terms}

    def choices(self) -> Choices:
        assert isinstance(self.transitions, SparseTransitions)
        rows = np.flatnonzero(np.diff(self.transitions.stacked.indptr))
        action, state = (numbers.astype(np.int32) for numbers in np.divmod(rows, self.blocks.size))
        every = np.arange(len(self._row), dtype=np.int32)
        return Choices(state, action, self.rewards(state, action), self.transitions.stacked[rows], every)

    def last_rewards(self) -> Floats:
        return self._last

    def rewards(self, blocks: Ints, actions: Ints) -> Floats:
        rewards: Floats = self._rewards[self._row[actions], blocks]
        return rewards

    def maximum(self, values: Floats) -> Floats:
        """The actions with the commonest reward are compared first, so that it is added once."""
        checkpoint()
        shape = self.transitions.shape
        common, others = np.full(shape, -np.inf), np.full(shape, -np.inf)
        for action, future in self.transitions.by_action(self.rounding.discount * values):
            if (row := self._row[action]) == self._commonest:
                np.maximum(common, future, out=common)
            else:
                np.maximum(others, self._rewards[row].reshape(shape) + future, out=others)
        common += self._rewards[self._commonest].reshape(shape)
        best: Floats = np.maximum(common, others).ravel()
        return best

    def greedy(self, values: Floats, tolerance: float) -> Ints:
        q = self._q(values)
        actions: Ints = (q >= q.max(axis=0) - tolerance).argmax(axis=0).astype(np.int32)
        return actions

    def q_of(self, action: int, values: Floats) -> Floats:
        return np.array(self._q(values)[action])

    def by_block(self, by_cell: NDArray[Entry]) -> NDArray[Entry]:
        return by_cell

    def lumped(self, policy: DecisionRules, functions: Sequence[Add]) -> tuple[Lumping, Floats]:
        return Lumping(self.transitions, self.block), self.blocks.refined(functions)[2]

    def visited(self, policy: DecisionRules, start: Add, first_action: int | None) -> Lumping:
        return Lumping(self.transitions, self.block)

    def _q(self, values: Floats) -> Floats:
        """By action and state."""
        checkpoint()
        require_memory(9 * len(self._row) * self.blocks.size)
        q: Floats = self._rewards[self._row].reshape(-1, *self.transitions.shape)
        for action, future in self.transitions.by_action(self.rounding.discount * values):
            q[action] += future
        return q.reshape(len(q), -1)
