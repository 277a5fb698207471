"""The states next to one: those that differ in one variable, and those that an action is likely to lead to."""

from typing import NamedTuple

import numpy as np

from .._model.names import State
from .._model.start import Where
from .._policies.simulator import keys_of
from .._values.problem import Problem
from .._values.values import Holding

_MOST_VALUES, _SHOWN_OUTCOMES = 500, 8

Fact = tuple[int, int]


class Alternatives(NamedTuple):
    """By a variable and another value for it, with all else as it is."""

    actions: dict[Fact, int]
    """The policy's, wherever the one at hand no longer holds."""
    impossible: list[Fact]
    """Those that no run can meet."""


def alternatives(holding: Holding, state: State) -> Alternatives:
    """Variables with very many values are left out."""
    arities = holding.dynamics.model.names.arities
    facts = [(x, v) for x, arity in enumerate(arities) if arity <= _MOST_VALUES for v in range(arity) if v != state[x]]
    if not facts:
        return Alternatives({}, [])
    states, (variables, values) = np.array([state] * len(facts), np.int32), np.transpose(facts)
    states[np.arange(len(facts)), variables] = values
    changed, outside = holding.examples.at_each(states) > 0, holding.scope.at_each(states) == 0
    actions = {facts[i]: holding.action_at(tuple(states[i].tolist())) for i in np.flatnonzero(changed)}
    return Alternatives(
        {fact: a for fact, a in actions.items() if a is not None},
        [facts[i] for i in np.flatnonzero(outside)] if holding.kind == "reachable" else [],
    )


class NextStates(NamedTuple):
    where: Where
    action: int
    likeliest: list[tuple[State, float]]
    """With their probabilities. There are none after giving up."""
    drawn: State | None


def next_states(problem: Problem, where: Where, action: int, seed: int) -> NextStates:
    simulator, here, taken = problem.simulator, np.array([where.values], np.int32), np.array([action], np.int32)
    if simulator.quits(taken)[0]:
        return NextStates(where, action, [], None)
    _, states, chances = simulator.moves.likeliest(here, action)
    best = np.argsort(-chances, kind="stable")[:_SHOWN_OUTCOMES]
    drawn = simulator.successors(here, taken, keys_of(seed, 0, 1), 0)[0]
    return NextStates(
        where, action, [(tuple(states[i].tolist()), float(chances[i])) for i in best], tuple(drawn.tolist())
    )
