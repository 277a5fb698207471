"""The values of a goal problem, and the Q, ties and policy that follow from them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._diagrams import Add, Floats, Ints, Mask
from ..._model.names import State
from ..choices import Choices, first_rows, greatest
from ..error_bounds import HEADROOM
from ..protocols import DecisionRule, DecisionRules, Ends, Operator
from ..records import Accuracy, QValues
from ..steps import Steps
from ..ties import TieBreak, given_rewards


def stated_error(value_error: Floats, epsilon: Floats | float) -> Floats:
    return np.maximum(value_error, np.clip(HEADROOM * value_error, epsilon / 100, epsilon))


class _RowValues(NamedTuple):
    q: Floats
    """-inf where the choice risks never arriving and cost is the objective."""
    error: Floats
    best: Floats
    """By cell."""
    value_error: Floats
    """By cell: of its value, and of any Q that may be its best."""


@dataclass(frozen=True, eq=False)
class GoalTable:
    """It answers what `BackupTable` does, for which `steps_left` is always None.

    The vectors have one more entry than there are blocks, for where giving up leads.
    """

    operator: Operator
    choices: Choices
    accuracy: Accuracy
    epsilon: float
    values: Floats
    """-inf where cost has no value."""
    errors: Floats
    sure: Mask
    goal: Mask
    rows: Ints
    """The policy's in each cell, or -1 where the run has ended or is lost."""
    ties: TieBreak | None

    @property
    def vectors(self) -> Steps:
        return Steps(self.operator, self._finite[None, :])

    def q(self, state: State, steps_left: int | None) -> dict[int, float]:
        return {a: float(self._rows.q[row]) for a, row in self.choices.at(self.operator.cells.block_of(state)).items()}

    def value(self, state: State, steps_left: int | None) -> float:
        cell = self.operator.cells.block_of(state)
        best = float(self._rows.best[cell])
        return best if best > -np.inf else float(self.values[self.operator.block[cell]])

    def q_values(self, state: State, steps_left: int | None) -> QValues:
        cell = self.operator.cells.block_of(state)
        rows, block = self.choices.at(cell), self.operator.block[cell]
        accuracy = replace(
            self.accuracy, value_error=float(self._rows.value_error[cell]), error_bound=float(self._error_bounds[cell])
        )
        if not rows:
            return QValues(float(self.values[block]), accuracy, {}, {})
        q = {a: float(self._rows.q[row]) for a, row in rows.items() if self._rows.q[row] > -np.inf}
        advice, errors = int(self.advice(None)[cell]), {a: float(self._rows.error[rows[a]]) for a in q}
        tied = (advice, *(a for a in q if a != advice and self._tied[rows[a]])) if q else ()
        risky = tuple(a for a in rows if a not in q)
        return QValues(max(q.values(), default=-np.inf), accuracy, q, errors, tied, risky)

    def action(self, state: State, steps_left: int | None) -> int | None:
        ended = self.operator.dynamics.dead_ends.at(state)
        return None if ended else int(self._advice[self.operator.cells.block_of(state)])

    def advice(self, steps_left: int | None) -> Ints:
        return self._advice

    @cached_property
    def rules(self) -> DecisionRules:
        operator = self.operator
        ends = Ends(operator.by_block(self.rows) < 0, self.goal[:-1])
        return DecisionRules(operator, operator.cells, operator.block, [DecisionRule.certain(self._advice)], ends)

    def largest_error(self) -> float:
        return float(self._rows.value_error.max())

    def valued(self) -> Add:
        return self.operator.blocks.diagram(self.values[:-1] > -np.inf)

    def going_on(self) -> Add:
        return self.operator.cells.diagram(np.bincount(self.choices.cell, minlength=self.operator.cells.size) > 0)

    def value_by_cell(self, steps_left: int | None) -> Floats:
        return self._rows.best

    def error_by_cell(self, steps_left: int | None) -> Floats:
        return self._rows.value_error

    def bound_by_cell(self, steps_left: int | None) -> Floats:
        return self._error_bounds

    def q_by_cell(self, action: int, steps_left: int | None) -> Floats:
        return self._by_cell(action, self._rows.q, -np.inf)

    def value_diagram(self, steps_left: int | None) -> Add:
        return self.operator.blocks.diagram(self._finite)

    def optimal_states(self, action: int, steps_left: int | None) -> Add:
        return self.operator.cells.diagram(self._by_cell(action, self._tied, 0))

    def _by_cell(self, action: int, by_row: Floats | Mask, otherwise: float) -> Floats:
        rows, by_cell = self.choices.of(action), np.full(self.operator.cells.size, otherwise, dtype=float)
        by_cell[self.choices.cell[rows]] = by_row[rows]
        return by_cell

    @cached_property
    def _finite(self) -> Floats:
        return np.where(self.values > -np.inf, self.values, 0)[:-1]

    @cached_property
    def _advice(self) -> Ints:
        """Where the run is lost, the cheapest action."""
        choices, rewards = self.choices, given_rewards(self.operator, self.choices)
        cheapest = rewards >= greatest(choices.cell, rewards, len(self.rows))[choices.cell]
        first = first_rows(choices.cell, cheapest, len(self.rows))
        actions: Ints = np.append(choices.action, np.int32(0))[np.where(self.rows >= 0, self.rows, first)]
        return actions

    @cached_property
    def _rows(self) -> _RowValues:
        choices, model, rounding = self.choices, self.operator.dynamics.model, self.operator.rounding
        matrix, values = choices.matrix, self._finite
        q, risky = choices.reward + matrix @ values, matrix @ (~self.sure[:-1]).astype(float) > 0
        error = matrix @ (self.errors[:-1] + rounding.unit * np.abs(values))
        error += rounding.unit * np.abs(choices.reward) + 2 * rounding.of_reward(0)
        if model.by_probability:
            q = np.where(risky, q.clip(0, 1), 1)
        else:
            q[risky] = -np.inf
        if model.timing.giving_up is not None:
            rows = choices.of(model.timing.giving_up)
            q[rows], error[rows] = choices.reward[rows], 0
        own, cells = self.errors[self.operator.block], self.operator.cells.size
        contends = (q > -np.inf) & (q + error >= greatest(choices.cell, q - error, cells)[choices.cell])
        return _RowValues(
            q,
            error,
            greatest(choices.cell, q, cells),
            np.maximum(own, greatest(choices.cell[contends], error[contends], cells)),
        )

    @cached_property
    def _error_bounds(self) -> Floats:
        """By cell. A small probability has a small one."""
        scale = self.values[self.operator.block] if self.operator.dynamics.model.by_probability else 1
        return stated_error(self._rows.value_error, self.epsilon * scale)

    @cached_property
    def _tied(self) -> Mask:
        q, cell = self._rows.q, self.choices.cell
        tied: Mask = (q > -np.inf) & (q >= (self._rows.best - 2 * self._error_bounds)[cell])
        tied[self.rows[self.rows >= 0]] = True
        return tied
