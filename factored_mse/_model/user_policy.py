"""A user's policy, as the probability of each action in each state."""

import math
import numbers
from collections.abc import Mapping

import numpy as np

from .._diagrams import Add
from .._errors import InputError, quoted
from .conditions import states_where
from .model import Model

OTHERWISE = "otherwise"
_SUM_TOLERANCE = 1e-6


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
    if not abs(total - 1) <= _SUM_TOLERANCE:
        raise InputError(
            f"the probabilities for {quoted(condition)} must be from 0 to 1 and sum to 1: {quoted(shares)}"
        )
    return {model.names.action(action): float(p) / total for action, p in shares.items()}


def from_array(model: Model, policy: object) -> list[Add]:
    """For each state an action's name or number (-1 for none), or a row of probabilities."""
    names, actions = model.names, len(model.names.actions)
    try:
        array = np.asarray(policy.toarray() if hasattr(policy, "toarray") else policy)
    except ValueError as error:
        raise InputError(f"the policy is not an array: {error}") from None
    shapes = {(names.states,), names.arities}
    if array.shape in shapes:
        if array.dtype.kind in "UO":
            array = np.array([names.action(action) for action in array.ravel().tolist()])
        if array.dtype.kind not in "iuf" or not np.isin(array, range(-1, actions)).all():
            raise InputError(f"a policy array must hold the names of actions, or their numbers from 0 to {actions - 1}")
        chosen = model.manager.table(range(len(names.variables)), array)
        return [chosen.equals(action) for action in range(actions)]
    if array.shape[:-1] not in shapes or array.shape[-1:] != (actions,) or array.dtype.kind not in "biuf":
        raise InputError(
            f"a policy is a mapping of rules, or an array of shape ({names.states},) or ({names.states}, {actions}); "
            f"this {type(policy).__name__} has shape {array.shape}"
        )
    rows = array.reshape(-1, actions).astype(float)
    faulty = ~((rows >= 0).all(axis=1) & (np.abs(rows.sum(axis=1) - 1) <= _SUM_TOLERANCE))
    if faulty.any():
        state = np.unravel_index(faulty.argmax(), names.arities)
        where = names.where({x: int(value) for x, value in enumerate(state)})
        raise InputError(f"the policy's probabilities must be 0 or more and sum to 1, and do not{where}")
    return [model.manager.table(range(len(names.variables)), column) for column in rows.T / rows.sum(axis=1)]
