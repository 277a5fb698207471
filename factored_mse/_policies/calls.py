"""Calling a user's function about states, so that whatever goes wrong names the state."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._diagrams import Ints
from .._errors import InputError, LimitError, quoted
from .._limits import checkpoint
from .._model.names import Names
from .simulator import Simulator

_T = TypeVar("_T")

_PORTION = 256
"""States between two looks at the clock."""
_BYTES_AN_ANSWER = 200
"""Beside the state itself."""


@dataclass(frozen=True)
class Batched:
    """Marks a function that takes a column of values for each variable."""

    function: Callable[..., Any]


def at_state(names: Names, state: Iterable[int], steps_left: int | None) -> str:
    facts = ", ".join(f"{variable} = {value}" for variable, value in names.named(list(state)).items())
    return f"at {facts}" + ("" if steps_left is None else f", with steps_left = {steps_left}")


def required_parameters(function: Callable[..., Any]) -> tuple[list[str], inspect.Parameter | None]:
    """Those that must be passed by position, apart from `steps_left`; and that one, if there is one."""
    try:
        parameters = dict(inspect.signature(function).parameters)
    except (TypeError, ValueError):  # some built-in functions have no signature
        return ["state"], None
    steps_left = parameters.pop("steps_left", None)
    by_position = [p for p in parameters.values() if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [p.name for place, p in enumerate(by_position) if p.default is p.empty or not place], steps_left


class UserFunction:
    """It takes `arguments` by position, the state first. A parameter named so, or one more, is `steps_left`."""

    def __init__(self, simulator: Simulator, function: Callable[..., Any], role: str, arguments: int = 1) -> None:
        self._names, self._function, self._role = simulator.names, function, role
        required, named = required_parameters(function)
        needs_steps = len(required) > arguments or (named is not None and named.default is named.empty)
        if len(required) > arguments + (named is None):
            raise InputError(f"{role} takes too many arguments: {', '.join(required)}")
        if needs_steps and simulator.timing.horizon is None:
            raise InputError(f"{role} takes the steps left as well as the state, but the model has no horizon")
        self.uses_steps_left = simulator.timing.horizon is not None and (needs_steps or named is not None)
        self._by_name = named is not None and named.kind is not named.POSITIONAL_ONLY
        self._values = np.array([value for values in self._names.values for value in values], dtype=object)
        self._first_values = np.cumsum([0, *self._names.arities[:-1]])
        self._columns = [_typed(values) for values in self._names.values]

    def each(
        self, states: Ints, steps_left: int | None, read: Callable[[Any], _T], actions: Sequence[str] | None = None
    ) -> list[_T]:
        """One call for each state, with its action if those are given. `read` raises InputError for a bad answer."""
        call, variables, answers = self._with(steps_left), self._names.variables, list[_T]()
        for first in range(0, len(states), _PORTION):
            checkpoint()
            for row, values in enumerate(
                self._values[states[first : first + _PORTION] + self._first_values].tolist(), first
            ):
                state = dict(zip(variables, values, strict=False))
                try:
                    answer = call(state) if actions is None else call(state, actions[row])
                except (LimitError, MemoryError):
                    raise
                except Exception as error:
                    raise self._raised(error, at_state(self._names, states[row], steps_left)) from error
                try:
                    answers.append(read(answer))
                except InputError as error:
                    place = at_state(self._names, states[row], steps_left)
                    raise InputError(f"{self._role}, {place}: {error}") from None
        return answers

    def all(self, states: Ints, steps_left: int | None, shapes: Sequence[tuple[int, ...]]) -> NDArray[Any]:
        """One call of a batched function, whose answer must have one of these shapes."""
        try:
            answer = self._on_columns(states, steps_left)
        except (LimitError, MemoryError):
            raise
        except Exception as error:
            place = at_state(self._names, self._culprit(states, steps_left), steps_left)
            raise self._raised(error, f"on a batch, such as {place}") from error
        if answer.shape not in shapes:
            raise InputError(
                f"{self._role} was asked about a batch of {len(states):,}, so it must give an array of shape "
                f"{' or '.join(map(str, shapes))}, not {answer.shape}"
            )
        return answer

    def _on_columns(self, states: Ints, steps_left: int | None) -> NDArray[Any]:
        columns = map(np.ndarray.take, self._columns, np.ascontiguousarray(states.T))
        return np.asarray(self._with(steps_left)(dict(zip(self._names.variables, columns, strict=True))))

    def _culprit(self, states: Ints, steps_left: int | None) -> Ints:
        """A state on which a batched function fails, by halving a batch on which it does."""
        while half := len(states) // 2:
            try:
                self._on_columns(states[:half], steps_left)
                states = states[half:]
            except Exception:
                states = states[:half]
        return np.asarray(states[0])

    def _with(self, steps_left: int | None) -> Callable[..., Any]:
        if not self.uses_steps_left:
            return self._function
        if self._by_name:
            return lambda *given: self._function(*given, steps_left=steps_left)
        return lambda *given: self._function(*given, steps_left)

    def _raised(self, error: Exception, place: str) -> InputError:
        return InputError(f"{self._role} raised {type(error).__name__}({quoted(str(error))}) {place}")


def _typed(values: Sequence[str]) -> NDArray[Any]:
    """A variable's values as a batched function sees them: as booleans or integers if they all are, else as text."""
    if {"true", "false"}.issuperset(values):
        return np.array([value == "true" for value in values])
    whole = all(len(v) < 19 and v.removeprefix("-").isdecimal() and str(int(v)) == v for v in values)
    return np.array([int(value) for value in values] if whole else values)


class Memory:
    """Answers by state and steps left. Past `size` bytes, if that is given, it forgets them all and starts again."""

    def __init__(self, names: Names, size: int | None) -> None:
        self._type = np.min_scalar_type(max(names.arities))
        self._width = len(names.variables) * self._type.itemsize
        self._most = np.inf if size is None else size // (self._width + _BYTES_AN_ANSWER)
        self._known: dict[int | None, dict[bytes, Any]] = {}
        self._count = 0

    def recall(self, states: Ints, steps_left: int | None, find: Callable[[Ints], Iterable[_T]]) -> list[_T]:
        """`find` is given the distinct states that are new."""
        if self._count > self._most:
            self._known, self._count = {}, 0
        known = self._known.setdefault(steps_left, {})
        keys = np.ascontiguousarray(states, self._type).view(f"V{self._width}").ravel().tolist()
        if new := {key: row for row, key in enumerate(keys) if key not in known}:
            known.update(zip(new, find(states[list(new.values())]), strict=True))
            self._count += len(new)
        return list(map(known.__getitem__, keys))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_known": {}, "_count": 0}
