"""Which facts of a state decide the action there, and the nearest changes that would alter it."""

from typing import NamedTuple

from .._limits import progress
from .._model.facts import MOST_FACTS, Mostly, best_few, enough_facts, nearest_exceptions
from .._model.names import State
from .._values.values import Holding, ScopeKind


class Change(NamedTuple):
    """A state in which the action does not hold."""

    state: State
    variables: list[int]
    """Those that differ from the state asked about."""
    action: int
    forbidden: bool
    """Whether that is because the action is not allowed there."""
    tied: bool
    """Whether other actions are as good as `action` there."""


class Grounds(NamedTuple):
    kind: ScopeKind
    states: float
    because: tuple[int, ...]
    mostly: Mostly | None
    unless: list[Change]


def grounds(holding: Holding, state: State, action: int) -> Grounds:
    progress("finding the facts that decide the advice")
    dynamics, unless = holding.dynamics, []
    because = enough_facts(state, holding.exceptions)
    for other in nearest_exceptions(dynamics.manager, state, holding.examples, dynamics.allowed[action]):
        best, changed = holding.best_at(other), [x for x, value in enumerate(other) if value != state[x]]
        unless.append(Change(other, changed, best[0], not dynamics.allowed[action].at(other), len(best) > 1))
    mostly = best_few(because, state, holding.scope, holding.exceptions) if len(because) > MOST_FACTS else None
    return Grounds(holding.kind, dynamics.count(holding.scope), because, mostly, unless)
