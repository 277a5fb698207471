"""An environment's table: P[s][a] is a list of (probability, next state, reward, terminated)."""

import math
import numbers
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._diagrams import Floats, Mask
from ..._errors import InputError, ModelError, quoted
from ..._limits import MAX_ACTIONS, MAX_ARRAY_STATES, checkpoint, require_within
from ..._model.names import plain


class Table(NamedTuple):
    """The arrays have an entry for each outcome that can happen."""

    states: int
    actions: int
    state: NDArray[np.intp]
    action: NDArray[np.intp]
    probability: Floats
    target: NDArray[np.intp]
    reward: Floats
    terminated: Mask

    @property
    def terminal(self) -> Mask:
        """For each state, whether some outcome ends the episode there."""
        return np.bincount(self.target[self.terminated], minlength=self.states) > 0


def read_table(env: Any) -> Table:
    given = getattr(env, "P", None)
    if not isinstance(given, Mapping | Sequence) or not given:
        raise InputError(f"{type(env).__name__} has no transition table P, as FrozenLake, CliffWalking and Taxi have")
    require_within(states := len(given), MAX_ARRAY_STATES, "the number of states")
    by_state = [_numbered(row, f"P[{s}]", "action") for s, row in enumerate(_numbered(given, "P", "state"))]
    require_within(actions := max(map(len, by_state)), MAX_ACTIONS, "the number of actions")
    listed = list(_outcomes(by_state))
    if not listed:
        raise ModelError("P has no transitions")
    state, action, probability, target, reward, terminated = map(np.array, zip(*listed, strict=True))
    return Table(states, actions, state, action, probability, target, reward, terminated)


def _numbered(entries: object, place: str, what: str) -> Sequence[Any]:
    if isinstance(entries, Sequence):
        return entries
    if not isinstance(entries, Mapping):
        raise InputError(f"{place} must be a list or a dict, not {quoted(entries)}")
    if missing := set(range(len(entries))) - entries.keys():
        raise InputError(f"{place} lacks the {what} {min(missing)}: {what}s must be numbered from 0, with no gaps")
    return [entries[number] for number in range(len(entries))]


def _outcomes(by_state: Sequence[Sequence[Any]]) -> Iterator[tuple[int, int, float, int, float, bool]]:
    for s, by_action in enumerate(by_state):
        checkpoint()
        for a, outcomes in enumerate(by_action):
            if not isinstance(outcomes, Sequence):
                raise InputError(f"P[{s}][{a}] must be a list of outcomes, not {quoted(outcomes)}")
            for given in outcomes:
                outcome = tuple(map(plain, given)) if isinstance(given, tuple | list) else given
                if fault := _fault(outcome, len(by_state)):
                    raise ModelError(f"P[{s}][{a}] has the outcome {quoted(outcome)}, but {fault}")
                if outcome[0]:
                    yield s, a, float(outcome[0]), int(outcome[1]), float(outcome[2]), bool(outcome[3])


def _fault(outcome: Any, states: int) -> str | None:
    if not isinstance(outcome, Sequence) or len(outcome) != 4 or outcome[3] not in (False, True):
        return "an outcome must be (probability, next state, reward, terminated)"
    probability, target, reward, _ = outcome
    if not isinstance(probability, numbers.Real) or not 0 <= float(probability) < math.inf:
        return "the probability must be from 0 to 1"
    if not isinstance(target, numbers.Integral) or not 0 <= int(target) < states:
        return f"the next state must be from 0 to {states - 1}"
    if not isinstance(reward, numbers.Real) or not math.isfinite(reward):
        return "the reward must be a finite number"
    return None
