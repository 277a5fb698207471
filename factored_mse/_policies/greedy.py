"""Policies that are greedy in a learned Q or value function: the first declared of the best allowed actions."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._diagrams import Floats, Ints, Mask
from .._errors import InputError, quoted
from .._model.names import Names
from .calls import Batched, Memory, UserFunction, at_state, required_parameters
from .policy import Chosen, Policy
from .simulator import Simulator

_ROUNDING = 1e-13
"""Sums over next states that are this near, for their size, are equal."""


@dataclass(frozen=True, eq=False)
class Greedy:
    """What a user gave: one of the two."""

    q: Any
    values: Any


class _Table:
    """An array with an entry, or a row of them, for each state in row-major order."""

    def __init__(self, names: Names, given: Any, role: str, row: tuple[int, ...]) -> None:
        self._flag = len(names.arities) - len(names.observed)
        try:
            array = np.asarray(given, dtype=float)
        except (TypeError, ValueError):
            raise InputError(f"{role} must be a function or an array of numbers, not {quoted(given)}") from None
        if array.shape in ((names.states, *row), (*names.arities, *row)):
            self._flag = 0
        self._names, self._arities, self._role = names, names.arities[self._flag :], role
        if array.shape not in (shapes := ((math.prod(self._arities), *row), (*self._arities, *row))):
            raise InputError(f"{role} must have the shape {shapes[0]}, not {array.shape}")
        self._array = array.reshape(-1, *row)

    def at(self, states: Ints) -> Floats:
        if self._flag and states[:, 0].any():
            place = at_state(self._names, states[states[:, 0].argmax()], None)
            raise InputError(f"{self._role} covers only the states where ended = false, but a run goes on {place}")
        return np.asarray(self._array[np.ravel_multi_index(tuple(states.T[self._flag :]), self._arities)])


def _number(answer: Any) -> float:
    if not isinstance(answer, numbers.Real) and not (getattr(answer, "shape", None) == () and _is_numeric(answer)):
        raise InputError(f"expected a number, not {quoted(answer)}")
    return float(answer)


def _is_numeric(answer: Any) -> bool:
    return np.asarray(answer).dtype.kind in "biuf"


def _floats(array: Any, role: str) -> Floats:
    if not _is_numeric(array):
        raise InputError(f"{role} must give numbers, not {quoted(array.ravel()[:1].tolist()[0])}")
    return np.asarray(array, dtype=float)


def _first_best(q: Floats, allowed: Mask, slack: Any = 0.0) -> Ints:
    best = q.max(axis=1, where=allowed, initial=-np.inf)
    return np.asarray((allowed & (q >= (best - slack)[:, None])).argmax(axis=1), dtype=np.int32)


class GreedyInQ(Policy):
    def __init__(self, simulator: Simulator, q: Any, memory: int | None) -> None:
        super().__init__(simulator)
        self._memory, self._source = Memory(self.names, memory), None
        if isinstance(q, Batched):
            self._function = UserFunction(simulator, q.function, "q")
        elif callable(q):
            self._by_action, self.is_slow = len(required_parameters(q)[0]) > 1, True
            self._function = UserFunction(simulator, q, "q", 1 + self._by_action)
        else:
            self._source = _Table(self.names, q, "q", (len(self.names.actions),))
        self.uses_steps_left = self._source is None and self._function.uses_steps_left

    def _choose(self, states: Ints, steps_left: int | None) -> Chosen:
        if self.is_slow:
            return np.array(self._memory.recall(states, steps_left, lambda new: self._best(new, steps_left).tolist()))
        return self._best(states, steps_left)

    def values(self, states: Ints, steps_left: int | None) -> Floats:
        """The greatest learned Q; but the true value where no action is allowed."""
        values, allowed = self.simulator.end_values(states), self.simulator.allowed(states)
        if (able := allowed.any(axis=1)).any():
            q = self._q(states[able], steps_left if self.uses_steps_left else None, allowed[able])
            values[able] = q.max(axis=1, where=allowed[able], initial=-np.inf)
        for row in np.flatnonzero(~np.isfinite(values))[:1]:
            raise InputError(f"q has {values[row]} {at_state(self.names, states[row], steps_left)}")
        return values

    def _best(self, states: Ints, steps_left: int | None) -> Ints:
        q = self._q(states, steps_left, allowed := self.simulator.allowed(states))
        for row, action in np.argwhere(np.isnan(q) & allowed)[:1]:
            place = at_state(self.names, states[row], steps_left)
            raise InputError(f"q has no number for {self.names.actions[action]} {place}")
        return _first_best(q, allowed)

    def _q(self, states: Ints, steps_left: int | None, allowed: Mask) -> Floats:
        if self._source is not None:
            return self._source.at(states)
        if not self.is_slow:
            return _floats(self._function.all(states, steps_left, [allowed.shape]), "q")
        if not self._by_action:
            return np.array(self._function.each(states, steps_left, self._row))
        q = np.full(allowed.shape, np.nan)
        for action, name in enumerate(self.names.actions):
            able = states[allowed[:, action]]
            q[allowed[:, action], action] = self._function.each(able, steps_left, _number, [name] * len(able))
        return q

    def _row(self, answer: Any) -> Floats:
        row = np.full(len(self.names.actions), np.nan)
        if isinstance(answer, Mapping):
            # A solution gives None for an action that risks never reaching the goal.
            given = [-math.inf if q is None else _number(q) for q in answer.values()]
            row[[self.names.chosen_action(name) for name in answer]] = given
        elif hasattr(answer, "__len__") and getattr(answer, "ndim", 1) == 1 and len(answer) == len(row):
            row[:] = list(map(_number, answer))
        else:
            raise InputError(f"expected a mapping from actions to numbers, or {len(row)} numbers, not {quoted(answer)}")
        return row


class GreedyInValues(Policy):
    """It looks one step ahead on the model."""

    is_slow = True

    def __init__(self, simulator: Simulator, values: Any, memory: int | None) -> None:
        super().__init__(simulator)
        self._chosen, self._valued = (Memory(self.names, memory and memory // 2) for _ in range(2))
        self._is_batched, self._source = isinstance(values, Batched), None
        if self._is_batched or callable(values):
            self._function = UserFunction(simulator, values.function if self._is_batched else values, "values")
        else:
            self._source = _Table(self.names, values, "values", ())
        self.uses_steps_left = self._source is None and self._function.uses_steps_left

    def values(self, states: Ints, steps_left: int | None) -> Floats:
        """The learned values; but the true ones where a run has ended, or where they count steps and none is left."""
        values, going_on = self.simulator.end_values(states), ~self.simulator.ended(states)
        steps_left = steps_left if self.uses_steps_left else None
        if going_on.any():
            values[going_on] = self._learned(states if going_on.all() else states[going_on], steps_left)
        for row in np.flatnonzero(~np.isfinite(values))[:1]:
            raise InputError(f"values has {values[row]} {at_state(self.names, states[row], steps_left)}")
        return values

    def look_ahead(self, states: Ints, steps_left: int | None) -> Floats:
        """reward(s) - cost_a(s) + discount * E[values(s')] for each action, or -inf where it is not allowed."""
        q = np.full((len(states), len(self.names.actions)), -np.inf)
        later = None if steps_left is None else steps_left - 1
        for action, allowed in enumerate(self.simulator.allowed(states).T):
            able, expected = states[allowed], np.zeros(allowed.sum())
            for source, following, probability in self.simulator.outcomes(able, action):
                expected += np.bincount(source, probability * self.values(following, later), len(able))
            q[allowed, action] = self.simulator.reward(able, action) + self.simulator.timing.discount * expected
        return q

    def _learned(self, states: Ints, steps_left: int | None) -> Any:
        if self._source is not None:
            return self._source.at(states)
        if steps_left == 0:
            return self.simulator.reward(states)
        if self._is_batched:
            shapes = [(len(states),), (len(states), 1)]
            return _floats(self._function.all(states, steps_left, shapes), "values").ravel()
        return self._valued.recall(states, steps_left, lambda new: self._function.each(new, steps_left, _number))

    def _choose(self, states: Ints, steps_left: int | None) -> Chosen:
        def best(new: Ints) -> Any:
            q = self.look_ahead(new, steps_left)
            return _first_best(q, q > -np.inf, _ROUNDING * np.abs(np.nan_to_num(q.max(axis=1), neginf=0))).tolist()

        return np.array(self._chosen.recall(states, steps_left, best))
