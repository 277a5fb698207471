"""The optimal values under a discount or a horizon, and the Q, ties and policy that follow from them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .._diagrams import Add, Floats, Integers, Ints
from .._limits import current_budget, progress
from .._model.names import State
from .error_bounds import Errors, errors_of
from .protocols import DecisionRule, DecisionRules, Operator, backed_up, end_values
from .records import Accuracy, QValues
from .steps import Steps, compact
from .ties import TieBreak

_KEPT_BYTES = 64_000_000


@dataclass(frozen=True, eq=False)
class BackupTable:
    """Each Q is one backup of `vectors`, and V is the greatest Q."""

    operator: Operator
    vectors: Steps
    accuracy: Accuracy
    epsilon: float
    ties: TieBreak | None = None
    _advice: dict[int, Integers] = field(default_factory=dict)
    _enough: dict[int, Floats] = field(default_factory=dict)
    """By row, while there is room: the least Q that ties with the best."""

    def q(self, state: State, steps_left: int | None) -> dict[int, float]:
        """For each allowed action."""
        if steps_left == 0:
            return {}
        operator, actions = self.operator, np.arange(len(self.operator.dynamics.allowed), dtype=np.int32)
        future = operator.transitions.expectations(state, self.vectors[self._row(steps_left)][:, None])[:, 0]
        rewards = operator.rewards(np.array([operator.blocks.block_of(state)], dtype=np.int32), actions)
        q = rewards + self.operator.dynamics.model.timing.discount * future
        return {action: value for action, value in enumerate(q.tolist()) if value > -np.inf}

    def value(self, state: State, steps_left: int | None) -> float:
        if q := self.q(state, steps_left):
            return max(q.values())
        values = self.vectors[0] if steps_left == 0 else end_values(self.operator)
        return float(values[self.operator.blocks.block_of(state)])

    def q_values(self, state: State, steps_left: int | None) -> QValues:
        if not (q := self.q(state, steps_left)):
            return QValues(self.value(state, steps_left), self.accuracy, {}, {})
        best = max(q.values())
        errors, accuracy = self._errors.at(state, self._row(steps_left), np.array(list(q.values())), list(q))
        tied = [action for action in q if q[action] >= best - 2 * accuracy.error_bound]
        if tied[1:]:
            advice = int(self._table(self._row(steps_left))[self.operator.cells.block_of(state)])
            tied = [advice, *(action for action in tied if action != advice)]
        return QValues(best, accuracy, q, dict(zip(q, errors.tolist(), strict=True)), tuple(tied))

    def action(self, state: State, steps_left: int | None) -> int | None:
        """An agent asks often, and one Q can take a pass over all the values. So it is looked up, given room."""
        operator, row = self.operator, self._row(steps_left)
        has_room = 4 * len(self._advice) * operator.cells.size < current_budget().limit
        if steps_left != 0 and (row in self._advice or row in self.vectors.noted or has_room):
            action = int(self._table(row)[operator.cells.block_of(state)])
            if operator.dynamics.allowed[action].at(state):
                return action
        return next(iter(self.q_values(state, steps_left).tied), None)

    def advice(self, steps_left: int | None) -> Ints:
        """The policy's action in each cell."""
        return self._table(self._row(steps_left)).astype(np.int32)

    def _table(self, row: int) -> Integers:
        if row not in self._advice:
            self._advice[row] = self._greedy(row)
        return self._advice[row]

    def _greedy(self, row: int) -> Integers:
        return compact(self._errors.greedy(row) if self.ties is None else self.ties.advice[row], self.operator)

    @cached_property
    def rules(self) -> DecisionRules:
        """Steps that decide alike share one rule."""
        rules: list[DecisionRule] = []
        horizon = self.operator.dynamics.model.timing.horizon
        for row in range(count := 1 if horizon is None else min(horizon, len(self.vectors))):
            progress("finding the policy", row / count)
            actions = self._advice[row] if row in self._advice else self._greedy(row)
            same = rules and np.array_equal(actions, rules[-1].actions[:, 0])
            rules.append(rules[-1] if same else DecisionRule.certain(actions))
        return DecisionRules(self.operator, self.operator.cells, self.operator.block, rules, self.operator.ends)

    def valued(self) -> Add:
        """The states whose values are finite."""
        return self.operator.states

    def going_on(self) -> Add:
        """The states that allow some action."""
        return 1 - self.operator.dynamics.dead_ends

    def value_by_cell(self, steps_left: int | None) -> Floats:
        return backed_up(self.operator, self.vectors[self._row(steps_left)])

    def error_by_cell(self, steps_left: int | None) -> Floats:
        """Of its value, and of any Q near it."""
        return np.broadcast_to(self._errors.value_errors(self._row(steps_left)), self.operator.cells.size)

    def bound_by_cell(self, steps_left: int | None) -> Floats:
        """The same with the headroom that decides ties."""
        return np.broadcast_to(self._errors.error_bounds(self._row(steps_left)), self.operator.cells.size)

    def q_by_cell(self, action: int, steps_left: int | None) -> Floats:
        return self.operator.q_of(action, self.vectors[self._row(steps_left)])

    def value_diagram(self, steps_left: int | None) -> Add:
        operator = self.operator
        if steps_left == 0:
            return operator.blocks.diagram(self.vectors[0])
        best, by_block = backed_up(operator, self.vectors[self._row(steps_left)]), np.empty(operator.blocks.size)
        by_block[operator.block] = best
        spare = min(self.accuracy.value_error, self.accuracy.error_bound - self.accuracy.value_error, self.epsilon)
        if np.abs(best - by_block[operator.block]).max() <= spare:
            return operator.blocks.diagram(by_block)
        return operator.cells.diagram(best)

    def optimal_states(self, action: int, steps_left: int | None) -> Add:
        """Where the action is allowed and among the tied best."""
        operator, future = self.operator, self.vectors[row := self._row(steps_left)]
        if (enough := self._enough.get(row)) is None:
            enough = backed_up(operator, future) - 2 * self._errors.error_bounds(row)
            if (len(self._enough) + 1) * enough.nbytes < min(_KEPT_BYTES, current_budget().limit / 50):
                self._enough[row] = enough
        return operator.cells.diagram(operator.q_of(action, future) >= enough)

    def _row(self, steps_left: int | None) -> int:
        """That of the next step's values. Past the last one computed it stands in, as `value_error` allows for."""
        return 0 if steps_left is None else min(steps_left, len(self.vectors)) - 1

    @cached_property
    def _errors(self) -> Errors:
        return errors_of(self.operator, self.vectors, self.accuracy, self.epsilon)
