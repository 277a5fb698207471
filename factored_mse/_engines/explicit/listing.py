"""The states of a diagram in its own order, and their choices, both listed by the kernel."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..._diagrams import Add, Floats, Ints, Ranking
from ..._limits import checkpoint, current_threads, held_by, require_within, zeros
from ..._model.dynamics import Dynamics
from ..._model.model import Term
from ..._solving.choices import Choices


class RankedStates:
    def __init__(self, dynamics: Dynamics, states: Add) -> None:
        require_within(dynamics.count(states), 2**31 - 1, "for the explicit engine, the number of states to list")
        self.dynamics, self.states, self.ranking = dynamics, states, Ranking(states)
        self.size = self.ranking.size

    def block_of(self, state: Sequence[int]) -> int:
        return self.ranking.number(state)

    def diagram(self, values: ArrayLike) -> Add:
        return self.ranking.diagram(np.ascontiguousarray(values, dtype=np.float64))

    def refined(self, functions: Sequence[Add]) -> tuple["RankedStates", Ints, Floats]:
        table = zeros(self.size, len(functions))
        for i, function in enumerate(functions):
            table[:, i] = self.ranking.tabulate(function)
        return self, np.arange(self.size, dtype=np.int32), table

    def total(self, terms: Sequence[Term]) -> Floats:
        """The sum of some terms in each state."""
        diagrams = self.dynamics.manager.transfer([term.diagram for term in terms])
        return sum(map(self.ranking.tabulate, diagrams), zeros(self.size))


def listed_choices(states: RankedStates) -> Choices:
    from scipy.sparse import csr_array

    dynamics, given = states.dynamics, []
    model, manager, distinct = dynamics.model, dynamics.manager, dynamics.distinct
    orders, same = model.dependencies.summing_orders(manager.order[::-1]), list(map(manager.same, range(manager.n)))
    for action, cpts in zip(distinct.actions, dynamics.distinct_cpts, strict=True):
        checkpoint()
        where, cost = states.states * dynamics.allowed[action], manager.zero
        for term in manager.transfer([term.diagram for term in model.costs[action]]):
            cost += term * where
        given.append((where, -cost, [(x, cpts[x]) for x in reversed(orders[action]) if cpts[x] != same[x]]))
    counts, state, reward, *rows = states.ranking.moves(given, current_threads())
    if model.reward:
        reward += states.total(model.reward)[state]
    actions, matrix = np.array(distinct.actions, dtype=np.int32), csr_array(tuple(rows), (len(state), states.size))
    choices = Choices(state, actions.repeat(counts), reward, matrix, actions[distinct.number])
    held_by(choices, 24 * len(state))  # with what a backup makes of them
    return choices
