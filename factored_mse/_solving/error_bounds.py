"""How far each value and Q can be off, and so which actions tie and which of them the policy takes.

One bound serves all states, unless some values are so large that doubles cannot hold them to epsilon.
"""

from dataclasses import replace
from functools import cached_property
from typing import Protocol

import numpy as np

from .._diagrams import Add, Floats, Integers, Ints
from .._limits import progress, zeros
from .._model.names import State
from .enclosure import Enclosure
from .ends import Ending
from .protocols import Blocks, Chain, DecisionRule, Operator, backed_up
from .records import Accuracy
from .rounding import outward
from .steps import Steps

HEADROOM = 64


class Errors(Protocol):
    """A `row` is that of the values that are backed up."""

    def at(self, state: State, row: int, q: Floats, actions: list[int], /) -> tuple[Floats, Accuracy]:
        """The error of each of these Qs, and the accuracy at their state."""

    def error_bounds(self, row: int, /) -> Floats | float:
        """In each cell."""

    def value_errors(self, row: int, /) -> Floats | float:
        """The same without headroom."""

    def greedy(self, row: int, /) -> Integers:
        """The policy's action in each cell. It is stricter than a tie, since small losses add up over the steps."""


def errors_of(operator: Operator, vectors: Steps, accuracy: Accuracy, epsilon: float) -> Errors:
    horizon, uniform = operator.dynamics.model.timing.horizon, _Uniform(operator, vectors, accuracy, epsilon)
    finished = accuracy.converged and horizon in (None, len(vectors) - 1)
    if finished and accuracy.error_bound > epsilon and operator.rounding.sizes.are_wide:
        return _ByState(uniform, epsilon)
    return uniform


def _policy_tolerance(error_bound: Floats | float, rounding: Floats | float, discount: float) -> Floats:
    return np.minimum(np.maximum((1 - discount) * error_bound, 2 * rounding), 2 * error_bound)


def step_tolerance(rounding: float, discount: float, epsilon: float) -> float:
    """The policy's, with a horizon. It depends on one backup's `rounding` alone, so that backup can apply it."""
    return max((1 - discount) * min(epsilon, HEADROOM * rounding), 2 * rounding)


class _Uniform:
    def __init__(self, operator: Operator, vectors: Steps, accuracy: Accuracy, epsilon: float) -> None:
        self.operator, self.vectors, self.accuracy, self._epsilon = operator, vectors, accuracy, epsilon

    def at(self, state: State, row: int, q: Floats, actions: list[int]) -> tuple[Floats, Accuracy]:
        return self.accuracy.value_error + self.operator.rounding.of_shortfall(q.max() - q), self.accuracy

    def error_bounds(self, row: int) -> float:
        return self.accuracy.error_bound

    def value_errors(self, row: int) -> float:
        return self.accuracy.value_error

    def greedy(self, row: int) -> Integers:
        if (noted := self.vectors.noted.get(row)) is not None:
            return noted
        values, bound, discount = self.vectors[row], self.accuracy.error_bound, self.operator.rounding.discount
        rounding = self.operator.rounding.of_backup(values)
        if self.operator.dynamics.model.timing.horizon is None:
            return self.operator.greedy(values, float(_policy_tolerance(bound, rounding, discount)))[1]
        return self.operator.greedy(values, min(step_tolerance(rounding, discount, self._epsilon), 2 * bound))[1]


class _ByState:
    def __init__(self, uniform: _Uniform, epsilon: float) -> None:
        self._uniform, self._operator, self._vectors = uniform, uniform.operator, uniform.vectors
        self._rounding, self._accuracy, self._epsilon = uniform.operator.rounding, uniform.accuracy, epsilon
        self._last: tuple[int, Floats] | None = None

    def at(self, state: State, row: int, q: Floats, actions: list[int]) -> tuple[Floats, Accuracy]:
        operator, unit, cell = self._operator, self._rounding.unit, self._operator.cells.block_of(state)
        future_error = (self._errors[row] + unit * np.abs(self._vectors[row]))[:, None]
        q_error = self._rounding.discount * operator.transitions.expectations(state, future_error)[actions, 0]
        q_error += unit * np.abs(q) + self._cancelled[cell]
        value_error = self.value_errors(row)[cell]
        accuracy = replace(self._accuracy, value_error=float(value_error), error_bound=float(self._stated(value_error)))
        return np.minimum(q_error, self._uniform.at(state, row, q, actions)[0]), accuracy

    def error_bounds(self, row: int) -> Floats:
        return self._stated(self.value_errors(row))

    def greedy(self, row: int) -> Ints:
        operator, values = self._operator, self._vectors[row]
        best = backed_up(operator, values)
        rounding = self._rounded_outward(values, 1) - best
        enough = best - _policy_tolerance(self.error_bounds(row), rounding, self._rounding.discount)
        actions = np.zeros(len(best), dtype=np.int32)
        for action in reversed(range(len(operator.dynamics.allowed))):
            actions[operator.q_of(action, values) >= enough] = action
        return actions

    def _stated(self, value_error: Floats) -> Floats:
        timing = self._operator.dynamics.model.timing
        headroom = HEADROOM if timing.horizon is not None else 3 / (1 - timing.discount)
        return np.maximum(value_error, np.clip(headroom * value_error, self._aim / 100, self._epsilon))

    @property
    def _aim(self) -> float:
        return self._epsilon * self._rounding.sizes.smallest

    def value_errors(self, row: int) -> Floats:
        """Of the backup of a row, in each cell."""
        if (last := self._last) is None or last[0] != row:
            values = self._vectors[row]
            errors = self._distance(values, self._errors[row], backed_up(self._operator, values))
            last = self._last = row, np.minimum(errors, self._accuracy.value_error)
        return last[1]

    @cached_property
    def _errors(self) -> Floats:
        """Of `vectors`."""
        operator, vectors, rounding = self._operator, self._vectors, self._rounding
        progress("bounding the error of each value")
        errors = zeros(len(vectors), operator.blocks.size)
        if self._operator.dynamics.model.timing.horizon is None:
            mass, leaks = self._operator.dynamics.model.timing.mass(None), operator.ends is not None
            enclosure = Enclosure(self._outermost, self._greedy_chain, rounding.discount, rounding.unit, mass, leaks)
            lower, upper = enclosure.around(column := vectors.kept.T, self._aim * (1 - rounding.discount) / 300)
            errors[:] = np.maximum(upper - column, column - lower).T
            return errors
        errors[0] = rounding.unit * np.abs(vectors[0]) + self._largest(self._cancelled)
        for t in range(1, len(vectors)):
            errors[t] = self._largest(self._distance(vectors[t - 1], errors[t - 1], vectors[t][operator.block]))
        return errors

    def _distance(self, values: Floats, errors: Floats, by_cell: Floats) -> Floats:
        """How far the exact backup of anything within `errors` of `values` can be from `by_cell`."""
        lower, upper = self._rounded_outward(values - errors, -1), self._rounded_outward(values + errors, 1)
        return np.maximum(upper - by_cell, by_cell - lower)

    def _rounded_outward(self, values: Floats, k: int) -> Floats:
        unit = k * self._rounding.unit
        return outward(backed_up(self._operator, outward(values, unit)), unit) + k * self._cancelled

    def _outermost(self, column: Floats, k: int) -> Floats:
        side = 1 if k > 0 else -1
        return side * self._largest(side * self._rounded_outward(column[:, 0], k))[:, None]

    def _greedy_chain(self, column: Floats) -> Chain:
        actions = self._operator.by_block(self._operator.greedy(column[:, 0], 0.0)[1])
        chain, ends = self._operator.transitions.following(DecisionRule.certain(actions)), self._operator.ends
        return chain if ends is None else Ending(chain, ~ends.ended)

    def _largest(self, by_cell: Floats) -> Floats:
        by_block = np.full(self._operator.blocks.size, -np.inf)
        np.maximum.at(by_block, self._operator.block, by_cell)
        return by_block

    @cached_property
    def _cancelled(self) -> Floats:
        return cancelled(
            self._operator, self._operator.cells, self._aim / 100 / self._operator.dynamics.model.timing.whole_mass
        )


def cancelled(operator: Operator, blocks: Blocks, tolerance: float) -> Floats:
    """In each block, the rounding of reward and cost terms that cancel. The largest serves all if it is tolerable."""
    rounding, by_block = operator.rounding, np.zeros(blocks.size)
    if (largest := rounding.of_reward(0)) * operator.dynamics.model.timing.whole_mass <= tolerance:
        return by_block + largest
    _, block, cancelling = blocks.refined([_cancelling(operator)])
    np.maximum.at(by_block, block, largest * cancelling[:, 0] / rounding.sizes.cancelling)
    return by_block


def _cancelling(operator: Operator) -> Add:
    """`RewardSizes.cancelling`, state by state."""
    manager, model, most = operator.dynamics.manager, operator.dynamics.model, operator.dynamics.manager.zero
    moved = {term: f * operator.states for term, f in zip(model.terms, manager.transfer(model.terms), strict=True)}
    for costs in dict.fromkeys(model.costs):
        terms = [*(moved[term.diagram] for term in model.reward), *(-moved[term.diagram] for term in costs)]
        gains, losses = (manager.sum((side * term).maximum(0) for term in terms) for side in (1, -1))
        most = most.maximum(gains.minimum(losses))
    return most
