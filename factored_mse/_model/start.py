"""The start distribution, and the state that a question is about."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import networkx as nx

from .._diagrams import Add, Manager
from .._errors import InputError, ModelError
from .checks import require_current
from .model import Model
from .names import Names, State

_EQUAL = 1 - 1e-12


def factored(names: Names, manager: Manager, factors: Sequence[Add]) -> tuple[Add, ...]:
    """Multiply the factors that share variables. The others stay apart, since their product can be vast."""
    sharing = nx.Graph()
    sharing.add_nodes_from(range(len(factors)))
    for i, factor in enumerate(factors):
        require_current(names, factor, "the start")
        sharing.add_edges_from((i, -1 - x) for x in factor.support())
    groups = (sorted(i for i in group if i >= 0) for group in nx.connected_components(sharing))
    products = tuple(math.prod((factors[i] for i in group), start=manager.one) for group in groups)
    for product in products:
        if not (negative := product.below(0)).is_zero:
            raise ModelError(f"the start has a negative probability{names.where(manager.witness(negative))}")
        if product.is_zero:
            raise ModelError("the start gives every state probability zero")
    return products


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
            possible = [v for v in range(arities[x]) if not likeliest.restrict(x, v).is_zero]
            values[x], options[x] = possible[0], len(possible)
            likeliest = likeliest.restrict(x, values[x])
    every = range(len(arities))
    return ChosenState(tuple(values), tuple(every), tuple(x for x in every if options[x] > 1))


def completed(names: Names, given: Mapping[str, object] | None, start: ChosenState | None) -> ChosenState:
    """The state with the given values, and the start's for the other variables."""
    assignment = names.assignment({} if given is None else given)
    missing = tuple(x for x in range(len(names.variables)) if x not in assignment)
    if not missing:
        return ChosenState(tuple(assignment[x] for x in range(len(assignment))))
    if start is None:
        lacking = ", ".join(names.variables[x] for x in missing)
        raise InputError(f"the model has no start, so the state must give every variable; it lacks {lacking}")
    values = tuple(assignment.get(x, default) for x, default in enumerate(start.values))
    return ChosenState(values, missing, tuple(x for x in start.among_equals if x not in assignment))
