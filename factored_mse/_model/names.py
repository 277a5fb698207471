"""The names of a model's variables, values and actions, and their numbers."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

from .._errors import InputError, quoted, suggestion

State = tuple[int, ...]
"""A value's number for each variable."""

NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def plain(value: Any) -> Any:
    """Python's own value for one of numpy's scalars, or for any array with no axes."""
    return value.item() if getattr(value, "shape", None) == () and hasattr(value, "item") else value


def spelt(value: object) -> str:
    """A value's name. Python's True, False and integers stand for true, false and their digits."""
    text = str(value)
    return text.lower() if not isinstance(value, str) and text in ("True", "False") else text


def printable(text: str) -> bool:
    """Like `str.isprintable`, but allowing the joiners that emoji and some scripts are written with."""
    return text.replace("\u200c", "").replace("\u200d", "").isprintable()


def matches(pattern: str, name: str) -> bool:
    """Only * is special."""
    return fnmatchcase(name, re.sub(r"([\[?])", r"[\1]", pattern))


class ActionFluent(NamedTuple):
    """An action fluent of RDDL, as its simulator spells it."""

    name: str
    objects: tuple[tuple[str, ...], ...]
    """For each parameter."""
    kind: str
    """bool, int, real or the name of a type."""
    values: tuple[bool | int | float | str, ...]
    """Those of the type, if it has a name."""
    default: bool | int | float | str | None
    is_used: bool = True
    """If not, no action sets it, and its value changes nothing."""


@dataclass(frozen=True)
class Names:
    variables: tuple[str, ...]
    values: tuple[tuple[str, ...], ...]
    actions: tuple[str, ...]
    integers: frozenset[int] = field(default=frozenset(), compare=False)
    """The variables whose author gave their values as integers, so that no number for them can mean an index."""
    action_fluents: tuple[ActionFluent, ...] = field(default=(), compare=False)
    """What the actions are made of, if the model is from RDDL."""

    @cached_property
    def arities(self) -> tuple[int, ...]:
        return tuple(len(values) for values in self.values)

    @cached_property
    def states(self) -> int:
        return math.prod(self.arities)

    @cached_property
    def _variable_numbers(self) -> dict[str, int]:
        return _numbered(self.variables)

    @cached_property
    def _value_numbers(self) -> list[dict[str, int]]:
        return [_numbered(values) for values in self.values]

    @cached_property
    def _action_numbers(self) -> dict[str, int]:
        return _numbered(self.actions)

    @cached_property
    def _joint_actions(self) -> dict[tuple[str, ...], str | None]:
        """By their parts. None where two are made of the same."""
        joint: dict[tuple[str, ...], str | None] = {}
        for action in self.actions:
            if " + " in action:
                joint[_parts(action)] = None if _parts(action) in joint else action
        return joint

    def numbers(self, variable: int) -> list[float] | None:
        """The variable's values as numbers, if they all are."""
        return self._as_numbers[variable]

    @cached_property
    def _as_numbers(self) -> list[list[float] | None]:
        return [list(map(float, values)) if all(map(NUMBER.fullmatch, values)) else None for values in self.values]

    def variable(self, name: str) -> int:
        return _look_up(self._variable_numbers, name, "there is no variable")

    def value(self, variable: int, name: object) -> int:
        """As a model's own rules and phrases give it."""
        return _look_up(self._value_numbers[variable], name, f"{self.variables[variable]} has no value", sure=True)

    def action(self, name: object) -> int:
        """The parts of a joint action, such as a + b, may come in any order."""
        if isinstance(name, str) and name not in self._action_numbers:
            name = self._joint_actions.get(_parts(name)) or name
        return _look_up(self._action_numbers, name, "there is no action")

    def actions_like(self, given: object) -> tuple[int, ...]:
        """From a name, a pattern in which * stands for any text, or a list of those. A name is never a pattern."""
        found: list[int] = []
        for name in given if isinstance(given, list | tuple | set | frozenset) else [given]:
            if not isinstance(name, str) or "*" not in name or name in self._action_numbers:
                found.append(self.action(name))
            elif matching := [a for a, action in enumerate(self.actions) if matches(name, action)]:
                found += matching
            else:
                raise InputError(f"no action matches {quoted(name)}{suggestion(name, self._action_numbers)}")
        if not found:
            raise InputError("the list of actions is empty")
        return tuple(sorted(set(found)))

    def chosen_action(self, choice: object) -> int:
        """As a policy gives it. Learners give indices, so an integer that is no name is one, unless the two overlap."""
        choice = plain(choice)
        if isinstance(choice, str) or (isinstance(choice, Integral) and spelt(choice) in self._action_numbers):
            return self.action(choice)
        if isinstance(choice, bool) or not isinstance(choice, Integral):
            raise InputError(f"expected an action's name or index, or probabilities for actions, not {quoted(choice)}")
        if self.misleading_actions:
            raise InputError(
                f"no action is named {choice}, and since the name {quoted(self.actions[self.misleading_actions[0]])} "
                "is another action's index, give names, as text: for an index i, mdp.actions[i]"
            )
        if not 0 <= int(choice) < len(self.actions):
            raise InputError(f"an action's index is from 0 to {len(self.actions) - 1}, not {choice}")
        return int(choice)

    @cached_property
    def misleading_actions(self) -> list[int]:
        """Those whose name is the index of another."""
        named = (self._action_numbers.get(str(index), index) for index in range(len(self.actions)))
        return [action for index, action in enumerate(named) if action != index]

    @cached_property
    def observed(self) -> tuple[int, ...]:
        """The arities without `ended`, the flag that a model from Gymnasium may have before the observation."""
        flagged = self.variables[0] == "ended" and self.values[0] == ("false", "true")
        return self.arities[1:] if flagged and self.arities[1:] else self.arities

    def assignment(self, named: Mapping[str, object]) -> dict[int, int]:
        if not isinstance(named, Mapping):
            raise InputError(f"a state is a mapping from variables to values, not {quoted(named)}")
        assignment = {}
        for variable, value in named.items():
            x = self.variable(variable)
            complaint = f"{self.variables[x]} has no value"
            assignment[x] = _look_up(self._value_numbers[x], value, complaint, sure=x in self.integers)
        return assignment

    def named(self, state: Sequence[int]) -> dict[str, str]:
        return {name: values[v] for name, values, v in zip(self.variables, self.values, state, strict=True)}

    def of_diagram_variable(self, variable: int) -> str:
        """`x` for a current variable of the diagrams, and `x'` for a next-step one."""
        step, x = divmod(variable, len(self.variables))
        return self.variables[x] + "'" * step

    def where(self, assignment: Mapping[int, int]) -> str:
        """The end of a message that names a place in a table, such as " where x = a, y' = b"."""
        tests = [
            f"{self.of_diagram_variable(variable)} = {self.values[variable % len(self.variables)][value]}"
            for variable, value in assignment.items()
        ]
        return " where " + ", ".join(tests) if tests else ""


def _parts(action: str) -> tuple[str, ...]:
    return tuple(sorted("".join(action.split()).split("+")))


def _numbered(names: Sequence[str]) -> dict[str, int]:
    return {name: number for number, name in enumerate(names)}


def _look_up(numbers: Mapping[str, int], name: object, complaint: str, *, sure: bool = False) -> int:
    """An integer is a name. Unless that is `sure` to be meant, it is refused where it is another's index too."""
    name = name if isinstance(name, str | int) else plain(name)
    number = numbers.get(name if isinstance(name, str) else spelt(name))
    if number is None:
        raise InputError(f"{complaint} {quoted(name)}{suggestion(name, numbers)}")
    if not (sure or isinstance(name, str | bool)) and isinstance(name, Integral):
        index = int(name)
        if index != number and 0 <= index < len(numbers):
            raise InputError(
                f"the number {index} is ambiguous, since it is both a name and an index: "
                f"write '{index}' for that name, or {quoted(list(numbers)[index])} for the one at index {index}"
            )
    return number
