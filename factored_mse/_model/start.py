"""The start distribution, and the state that a question is about."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .._diagrams import Add, Floats
from .._errors import InputError
from .belief import Posterior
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
    """What a question is about: a state or a belief, and with a horizon, the steps left."""

    state: ChosenState
    """At a belief it has no values."""
    steps_left: int | None
    belief: Posterior | None = None

    @property
    def values(self) -> State:
        assert self.belief is None
        return self.state.values

    @property
    def certain(self) -> dict[int, int]:
        """The values that are known."""
        return self.belief.certain if self.belief else dict(enumerate(self.values))

    def mean(self, f: Add, action: int = 0) -> float:
        """Of a function of the state and perhaps the action, from any manager."""
        if self.belief is None:
            return f.at([*self.values, *self.values, action])
        return self.belief.mean(
            f.restrict(selector, action) if (selector := self.belief.dynamics.manager.selector) in f.support() else f
        )

    def differing_marginals(self, model: Model, one: int, other: int) -> dict[int, tuple[Floats, Floats]]:
        """The next value's distribution under each of two actions, for the variables that they may move differently."""
        if self.belief is None:
            return model.moves.differing_marginals(self.values, one, other)
        return dict(enumerate(zip(self.belief.next_marginals(one), self.belief.next_marginals(other), strict=True)))

    def at_most(self, steps: int | None) -> int | None:
        """So many steps, or those that are left if they are fewer. None is no limit."""
        return min(steps, self.steps_left) if steps and self.steps_left else steps or self.steps_left

    @staticmethod
    def at(values: State, steps_left: int | None) -> "Where":
        return Where(ChosenState(values), steps_left)

    @staticmethod
    def believing(belief: Posterior, steps_left: int | None, *, unnamed: bool = False) -> "Where":
        return Where(
            ChosenState((), unnamed=unnamed, one_of_several=unnamed and bool(belief.assumed)), steps_left, belief
        )
