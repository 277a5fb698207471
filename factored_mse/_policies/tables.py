"""Policies that are known in every state: rules, arrays and diagrams."""

import math
import numbers
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._diagrams import Add, Forest, Ints, Listing, Manager
from .._errors import InputError, quoted
from .._model.conditions import states_where
from .._model.dynamics import Dynamics
from .._model.model import Model
from .._model.names import NUMBER, Names, plain
from .calls import at_state
from .policy import ChoiceDiagrams, Chosen, Policy
from .simulator import Simulator

OTHERWISE = "otherwise"
SUM_TOLERANCE = 1e-6
_AS_NAMES = "for names pass text, such as np.array(policy).astype(str)"


class TablePolicy(Policy):
    """Each action's probability is a diagram. They are kept as a listing, which other processes can take."""

    def __init__(self, simulator: Simulator, manager: Manager, probabilities: Sequence[Add]) -> None:
        super().__init__(simulator)
        self.listing: Listing = manager.list_nodes(probabilities)
        self._order, self._moved = manager.order, dict[Manager, list[Add]]()

    def everywhere(self, dynamics: Dynamics) -> list[Add]:
        if dynamics.manager not in self._moved:
            self._moved = {dynamics.manager: dynamics.manager.transfer(self._built()[1])}
        return self._moved[dynamics.manager]

    def _diagrams(self, dynamics: Dynamics, states: Add, steps_left: int | None) -> ChoiceDiagrams:
        names, manager = dynamics.model.names, dynamics.manager
        rule = {action: p * states for action, p in enumerate(self.everywhere(dynamics)[: len(names.actions)])}
        faults = {"gives no action": states * manager.sum(rule.values()).equals(0)}
        for action, p in rule.items():
            faults[f"takes the forbidden action {names.actions[action]}"] = p * (1 - dynamics.allowed[action])
        for fault, where in faults.items():
            if not where.is_zero:
                raise InputError(f"the policy {fault}{names.where(manager.witness(where))}")
        return rule

    def _choose(self, states: Ints, steps_left: int | None) -> Chosen:
        forest, certain = self._forest
        if not (covered := np.any(rows := forest.at(states), axis=1)).all():
            raise InputError(f"the policy gives no action {at_state(self.names, states[covered.argmin()], None)}")
        return rows[:, 0].astype(np.int32) - 1 if certain else rows

    @cached_property
    def _forest(self) -> tuple[Forest, bool]:
        """And whether no choice is random, so that one diagram gives 1 + the action's number."""
        manager, probabilities = self._built()
        if certain := {0, 1}.issuperset(self.listing.leaves.tolist()):
            probabilities = [manager.sum(p * number for number, p in enumerate(probabilities, 1))]
        return Forest(manager, [probabilities]), certain

    def _built(self) -> tuple[Manager, list[Add]]:
        manager = Manager(self.names.arities, order=self._order)
        return manager, manager.build_nodes(self.listing)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_moved": {}, "_forest": self._forest}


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
    """An array of numbers holds indices. Any other holds actions as a policy function gives them."""
    if array.dtype.kind in "UOT":
        entries = np.asarray(given, dtype=object).ravel().tolist()
        keys = [(type(plain(entry)), str(entry)) for entry in entries]
        found = {key: names.chosen_action(entry) for key, entry in dict(zip(keys, entries, strict=True)).items()}
        return np.array([found[key] for key in keys])
    last = len(names.actions) - 1
    named = {float(name): action for action, name in enumerate(names.actions) if NUMBER.fullmatch(name)}
    if array.dtype.kind not in "iuf" or not np.isin(array, range(-1, last + 1)).all():
        hint = f"; {_AS_NAMES}" if named else ""
        raise InputError(f"a policy array must hold the names of actions, or their numbers from 0 to {last}{hint}")
    used = [int(number) for number in np.unique(array) if number >= 0 or number in named]
    if all(number in named for number in used) and (differing := [n for n in used if named[n] != n]):
        number = differing[-1]
        read = quoted(names.actions[number]) if number >= 0 else "no action"
        other = quoted(names.actions[named[number]])
        raise InputError(
            f"the policy's numbers are ambiguous, since {number} is the index of {read} and the name of {other}: "
            f"{_AS_NAMES}, and for indices pass np.array(mdp.actions)[policy]"
        )
    return array


def from_array(model: Model, policy: object) -> list[Add]:
    """For each state, or each of Gymnasium's observations: an action's name or number (-1 for none), or a row."""
    names, manager, actions = model.names, model.manager, len(model.names.actions)
    try:
        array = np.asarray(policy.toarray() if hasattr(policy, "toarray") else policy)
    except ValueError as error:
        raise InputError(f"the policy is not an array: {error}") from None
    arities, has_rows = _layout(model, policy, array)
    variables = range(manager.n - len(arities), manager.n)
    if not has_rows:
        chosen = manager.table(variables, _action_numbers(names, policy, array))
        return [chosen.equals(action) for action in range(actions)]
    rows = array.reshape(-1, actions).astype(float)
    if (faulty := ~_are_probabilities(rows)).any():
        where = names.where(dict(zip(variables, map(int, np.unravel_index(faulty.argmax(), arities)), strict=True)))
        raise InputError(f"the policy's probabilities must be 0 or more and sum to 1, and do not{where}")
    return [manager.table(variables, column) for column in rows.T / rows.sum(axis=1)]


def _layout(model: Model, given: object, array: NDArray[Any]) -> tuple[tuple[int, ...], bool]:
    """The arities of the variables that the array is over, and whether it has a row of probabilities for each state."""
    names, actions = model.names, len(model.names.actions)
    flag_ends_runs = names.observed != names.arities and all(f.restrict(0, 1).is_zero for f in model.allowed)
    spaces = [names.arities, names.observed] if flag_ends_runs else [names.arities]
    fitting = [
        (arities, bool(row))
        for arities in spaces
        for row in ([(), (actions,)] if array.dtype.kind in "biuf" else [()])
        if array.shape in ((math.prod(arities), *row), (*arities, *row))
    ]
    if not fitting:
        states = math.prod(spaces[-1])
        raise InputError(
            f"a policy is a mapping of rules, or an array of shape ({states},) or ({states}, {actions}); "
            f"this {type(given).__name__} has shape {array.shape}"
        )
    # With two observations and two actions, a row for each observation has the shape of the states.
    if fitting == [(names.arities, False), (names.observed, True)] and _are_probabilities(array).all():
        if not np.isin(array, (0, 1)).all():
            return fitting[1]
        raise InputError(
            "the policy is ambiguous, since it may hold an action for each state or probabilities for each "
            "observation: for the first pass np.ravel(policy), and for the second np.argmax(policy, axis=-1)"
        )
    return fitting[0]


def _are_probabilities(rows: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray((rows >= 0).all(axis=-1) & (np.abs(rows.sum(axis=-1) - 1) <= SUM_TOLERANCE))
