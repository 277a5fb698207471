"""A user's policy, as the probability of each action in each state."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._diagrams import Add
from .._errors import InputError, quoted, warn
from .conditions import states_where
from .model import Model
from .names import NUMBER, Names, spelt

OTHERWISE = "otherwise"
SUM_TOLERANCE = 1e-6
_AS_NAMES = "for names pass text, such as np.array(policy).astype(str)"


def from_rules(model: Model, rules: Mapping[str, object]) -> list[Add]:
    """Each state follows the first rule whose condition it meets."""
    manager = model.manager
    probabilities, left = [manager.zero] * len(model.names.actions), manager.one
    for place, (condition, choice) in enumerate(rules.items(), 1):
        if not isinstance(condition, str):
            raise InputError(f"a rule's condition must be text, not {quoted(condition)}")
        if condition == OTHERWISE and place < len(rules):
            raise InputError(f'"{OTHERWISE}" must be the last rule: those after it would never apply')
        states = left * (manager.one if condition == OTHERWISE else states_where(model.names, manager, condition))
        for action, probability in _choice(model, condition, choice).items():
            probabilities[action] += states * probability
        left -= states
    return probabilities


def _choice(model: Model, condition: str, choice: object) -> dict[int, float]:
    shares = {choice: 1} if isinstance(choice, str) else choice
    if not isinstance(shares, Mapping) or not all(isinstance(p, numbers.Real) for p in shares.values()):
        raise InputError(f"the rule for {quoted(condition)} must give an action, or actions with their probabilities")
    total = math.fsum(shares.values()) if all(0 <= p <= 1 for p in shares.values()) else math.nan
    if not abs(total - 1) <= SUM_TOLERANCE:
        raise InputError(
            f"the probabilities for {quoted(condition)} must be from 0 to 1 and sum to 1: {quoted(shares)}"
        )
    return {model.names.action(action): float(p) / total for action, p in shares.items()}


def _action_numbers(names: Names, given: object, array: NDArray[Any]) -> NDArray[Any]:
    """An array of numbers holds indices, and any other holds names, even those that are written as numbers."""
    if array.dtype.kind in "UO":
        entries = np.asarray(given, dtype=object).ravel().tolist()
        distinct = {(type(entry), spelt(entry)): entry for entry in entries}
        by_name = {name: names.action(entry) for (_, name), entry in distinct.items()}
        return np.array([by_name[spelt(entry)] for entry in entries])
    last = len(names.actions) - 1
    named = {float(name): action for action, name in enumerate(names.actions) if NUMBER.fullmatch(name)}
    if array.dtype.kind not in "iuf" or not np.isin(array, range(-1, last + 1)).all():
        hint = f"; {_AS_NAMES}" if named else ""
        raise InputError(f"a policy array must hold the names of actions, or their numbers from 0 to {last}{hint}")
    used = [int(number) for number in np.unique(array) if number >= 0 or number in named]
    if all(number in named for number in used) and (differing := [n for n in used if named[n] != n]):
        number = differing[-1]
        read, other = quoted(names.actions[number]) if number >= 0 else "none", quoted(names.actions[named[number]])
        warn(
            f"the policy's numbers were read as indices, so {number} is the action {read}, not the one named {other}: "
            f"{_AS_NAMES}, and for indices pass np.array(mdp.actions)[policy]"
        )
    return array


def from_array(model: Model, policy: object) -> list[Add]:
    """For each state an action's name or number (-1 for none), or a row of probabilities."""
    names, actions = model.names, len(model.names.actions)
    try:
        array = np.asarray(policy.toarray() if hasattr(policy, "toarray") else policy)
    except ValueError as error:
        raise InputError(f"the policy is not an array: {error}") from None
    shapes = {(names.states,), names.arities}
    if array.shape in shapes:
        chosen = model.manager.table(range(len(names.variables)), _action_numbers(names, policy, array))
        return [chosen.equals(action) for action in range(actions)]
    if array.shape[:-1] not in shapes or array.shape[-1:] != (actions,) or array.dtype.kind not in "biuf":
        raise InputError(
            f"a policy is a mapping of rules, or an array of shape ({names.states},) or ({names.states}, {actions}); "
            f"this {type(policy).__name__} has shape {array.shape}"
        )
    rows = array.reshape(-1, actions).astype(float)
    faulty = ~((rows >= 0).all(axis=1) & (np.abs(rows.sum(axis=1) - 1) <= SUM_TOLERANCE))
    if faulty.any():
        state = np.unravel_index(faulty.argmax(), names.arities)
        where = names.where({x: int(value) for x, value in enumerate(state)})
        raise InputError(f"the policy's probabilities must be 0 or more and sum to 1, and do not{where}")
    return [model.manager.table(range(len(names.variables)), column) for column in rows.T / rows.sum(axis=1)]
