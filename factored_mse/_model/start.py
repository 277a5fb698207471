"""The start distribution, and the state that a question is about."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .._diagrams import Add
from .._errors import InputError
from .model import Model
from .names import Names, State

_EQUAL = 1 - 1e-12


def start_states(model: Model) -> Add:
    """The states that can be started in: all of them, if the model has no start."""
    return math.prod((1 - factor.equals(0) for factor in reversed(model.start or ())), start=model.manager.one)


@dataclass(frozen=True)
class ChosenState:
    values: State
    filled_in: tuple[int, ...] = ()
    """The variables that the start supplied."""
    among_equals: tuple[int, ...] = ()
    """Those of them for which another value was as likely."""
    unnamed: bool = False
    """Whether no state was asked about, so that the likeliest start stands for the start distribution."""
    one_of_several: bool = False
    """Whether, besides, the start is random."""
    picked: bool = False
    """Whether the model has no start, so that what is `filled_in` was picked to make the choice matter."""


def likeliest_start(model: Model) -> ChosenState | None:
    """The likeliest start state; among equals, the one with the first declared values."""
    if model.start is None:
        return None
    arities = model.names.arities
    values = [0] * len(arities)
    options = list(arities)
    for factor in model.start:
        likeliest = 1 - factor.below(_EQUAL * factor.leaves()[-1])
        for x in likeliest.support():
            possible = model.manager.possible_values(likeliest, x)
            values[x], options[x] = possible[0], len(possible)
            likeliest = likeliest.restrict(x, values[x])
    every, several = range(len(arities)), start_states(model).total() > 1
    return ChosenState(tuple(values), tuple(every), tuple(x for x in every if options[x] > 1), True, several)


def completed(names: Names, given: Mapping[str, object] | None, start: ChosenState | None) -> ChosenState:
    """The state with the given values, and the start's for the other variables."""
    if given is None and start is not None:
        return start
    assignment = names.assignment({} if given is None else given)
    missing = tuple(x for x in range(len(names.variables)) if x not in assignment)
    if not missing:
        return ChosenState(tuple(assignment[x] for x in range(len(assignment))))
    if start is None:
        lacking = ", ".join(names.variables[x] for x in missing)
        raise InputError(
            f"the model has no start, so the state must give every variable; it lacks {lacking}; "
            "`why` can pick them for you"
        )
    values = tuple(assignment.get(x, default) for x, default in enumerate(start.values))
    return ChosenState(values, missing, tuple(x for x in start.among_equals if x not in assignment))


class Where(NamedTuple):
    """What a question is about: a state, and with a horizon, the steps left."""

    state: ChosenState
    steps_left: int | None

    @property
    def values(self) -> State:
        return self.state.values

    def at_most(self, steps: int | None) -> int | None:
        """So many steps, or those that are left if they are fewer. None is no limit."""
        return min(steps, self.steps_left) if steps and self.steps_left else steps or self.steps_left

    @staticmethod
    def at(values: State, steps_left: int | None) -> "Where":
        return Where(ChosenState(values), steps_left)
