"""Policies that are a user's functions: of one state, or of a batch."""

import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .._diagrams import Ints
from .._errors import InputError, quoted
from .._model.names import plain
from .calls import Batched, Memory, UserFunction, at_state
from .policy import Chosen, Policy
from .simulator import Simulator
from .tables import SUM_TOLERANCE


class FunctionPolicy(Policy):
    """A function of one state, which gives an action, or probabilities as a mapping or in declared order."""

    is_slow = True

    def __init__(self, simulator: Simulator, function: Callable[..., Any], memory: int | None) -> None:
        super().__init__(simulator)
        self._function = UserFunction(simulator, function, "the policy")
        self._memory, self.uses_steps_left = Memory(self.names, memory), self._function.uses_steps_left
        self._numbers = {name: number for number, name in enumerate(self.names.actions)}

    def _choose(self, states: Ints, steps_left: int | None) -> Chosen:
        answers = self._memory.recall(states, steps_left, lambda new: self._function.each(new, steps_left, self._read))
        if dict not in set(map(type, answers)):
            return np.array(answers, np.int32)
        rows = np.zeros((len(states), len(self.names.actions)))
        for row, answer in zip(rows, answers, strict=True):
            for action, probability in answer.items() if isinstance(answer, dict) else [(answer, 1)]:
                row[action] = probability
        return rows

    def _read(self, answer: Any) -> int | dict[int, float]:
        if isinstance(answer, str) and answer in self._numbers:
            return self._numbers[answer]
        if not isinstance(answer, Mapping):
            if not (isinstance(answer, list | tuple) or getattr(answer, "ndim", 0) == 1):
                return self.names.chosen_action(answer)
            if len(answer) == 1 and len(self._numbers) > 1:  # as a learner answers for a batch of one
                return self.names.chosen_action(answer[0])
            if len(answer) != (count := self.simulator.timing.giving_up or len(self._numbers)):
                raise InputError(f"expected {count} probabilities, one for each action: {quoted(answer)}")
            answer = dict(zip(self._numbers, map(plain, answer), strict=False))
        shares = list(map(plain, answer.values()))
        sound = all(isinstance(p, numbers.Real) and float(p) >= 0 for p in shares)
        if not sound or not abs((total := math.fsum(shares)) - 1) <= SUM_TOLERANCE:
            raise InputError(f"probabilities must be 0 or more and sum to 1, unlike {quoted(answer)}")
        found: dict[int, float] = {}
        for name, probability in zip(answer, shares, strict=True):
            action = self.names.chosen_action(name)
            found[action] = found.get(action, 0.0) + float(probability) / total
        return found


class BatchedPolicy(Policy):
    """A function of columns, which gives names, indices, or rows of probabilities."""

    def __init__(self, simulator: Simulator, function: Batched) -> None:
        super().__init__(simulator)
        self._function = UserFunction(simulator, function.function, "the policy")
        self.uses_steps_left = self._function.uses_steps_left

    def _choose(self, states: Ints, steps_left: int | None) -> Chosen:
        actions, count = self.names.actions, len(states)
        given = self._function.all(states, steps_left, [(count,), (count, len(actions))])

        def refuse(faulty: Any, complaint: str) -> None:
            if np.any(faulty):
                row = int(np.argmax(faulty))
                place, answer = at_state(self.names, states[row], steps_left), quoted(given[row : row + 1].tolist()[0])
                raise InputError(f"the policy gave {answer} {place}: {complaint}")

        if given.ndim == 2:
            rows = given.astype(float) if given.dtype.kind in "biuf" else np.full(given.shape, np.nan)
            sound = (rows >= 0).all(axis=1) & (np.abs(rows.sum(axis=1) - 1) <= SUM_TOLERANCE)
            refuse(~sound, "probabilities must be 0 or more and sum to 1; for scores, use greedy(q=batched(...))")
            return np.asarray(rows / rows.sum(axis=1, keepdims=True))
        if given.dtype.kind in "iu":
            refuse((given < 0) | (given >= len(actions)), f"an action's index is from 0 to {len(actions) - 1}")
            misleading = [int(actions[action]) for action in self.names.misleading_actions]
            refuse(np.isin(given, misleading), _INDEX_OR_NAME)
            return given.astype(np.int32)
        refuse(given.dtype.kind not in "UOT", "expected the names of actions, or their indices as integers")
        entries = given.tolist()
        keys, known = [(type(entry), str(entry)) for entry in entries], dict[tuple[type, str], int]()
        for key, entry in dict(zip(keys, entries, strict=True)).items():
            try:
                known[key] = self.names.chosen_action(entry)
            except InputError as error:
                refuse([other == key for other in keys], str(error))
        return np.fromiter(map(known.__getitem__, keys), np.int32, count)


_INDEX_OR_NAME = (
    "that is ambiguous, since it is one action's index and another's name: "
    "for names return answer.astype(str), and for indices np.array(mdp.actions)[answer]"
)
