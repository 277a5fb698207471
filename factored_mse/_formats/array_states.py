"""How the states of a model from arrays are named: in its start, in its goal, and in messages."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._diagrams import Manager
from .._errors import InputError, quoted
from .._limits import checkpoint
from .._model.conditions import states_where
from .._model.names import Names, plain
from .._model.start import completed


def described(names: Names, number: int) -> str:
    """For a message."""
    values = names.named(list(map(int, np.unravel_index(number, names.arities))))
    if names.variables == ("state",):
        return quoted(values["state"])
    return f"{number} ({', '.join(f'{name} = {value}' for name, value in values.items())})"


def is_one_state(given: object) -> bool:
    return isinstance(given := plain(given), Mapping | str | int) and not isinstance(given, bool)


def state_number(names: Names, given: Any, what: str) -> int:
    """From a mapping of variables to values, a name or an index."""
    if isinstance(given := plain(given), Mapping):
        return int(np.ravel_multi_index(completed(names, given, None).values, names.arities))
    if isinstance(given, str):
        if names.variables[1:]:
            raise InputError(f"with several variables, {what} must give the value of each, not {quoted(given)}")
        return names.value(0, given)
    states, in_range = () if names.variables[1:] else names.values[0], 0 <= given < names.states
    is_its_own_name = in_range and states[given : given + 1] == (str(given),)
    if not is_its_own_name and str(given) in states:
        raise InputError(
            f"{what} {given} is ambiguous: a number is an index, but it is also the name of the state at index "
            f"{states.index(str(given))}; pass the name as text, such as '{given}'"
        )
    if not in_range:
        raise InputError(f"{what} must be an index from 0 to {names.states - 1}, not {given}")
    return int(given)


def goal_mask(names: Names, manager: Manager, goal: Any) -> NDArray[np.bool_]:
    """For each state, whether it is in the goal: a condition, one state or several, or such a mask already."""
    if isinstance(goal, str) and (names.variables[1:] or (goal not in names.values[0] and _is_condition(goal))):
        return manager.to_table(states_where(names, manager, goal), range(manager.n)).ravel().astype(bool)
    if isinstance(goal, np.ndarray) and goal.dtype == bool and goal.shape in (names.arities, (names.states,)):
        return goal.flatten()
    several = isinstance(goal, Iterable) and getattr(goal, "ndim", 1) == 1 and not is_one_state(goal)
    members = list(goal) if several else [goal]
    if len(members) == names.states and all(isinstance(member, bool | np.bool_) for member in members):
        return np.array(members)
    if not all(map(is_one_state, members)):
        raise InputError(
            f"goal must be a condition, names or indices of states, or {names.states:,} booleans, not {quoted(goal)}"
        )
    if len(members) == names.states > 1 and all(member in (0, 1) for member in members):
        raise InputError("goal has a 0 or 1 for each state, but numbers are indices: pass np.array(goal, dtype=bool)")
    mask = np.zeros(names.states, dtype=bool)
    for member in members:
        checkpoint()
        mask[state_number(names, member, "goal")] = True
    return mask


def _is_condition(text: str) -> bool:
    """Every test has one of these signs, so text without them is a state's name, if perhaps a misspelt one."""
    return any(sign in text for sign in "=<>(")
