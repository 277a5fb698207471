"""All the states that some can lead to, as rows of an array, with a Bellman operator over them."""

import numpy as np

from .._diagrams import Add, Floats, Partition
from .._engines import engine_for_a_policy
from .._limits import held_by, progress, require_within
from .._model.dynamics import Dynamics
from .._model.greedy import GreedyInQ, GreedyInValues
from .._solving.ending import last_rewards
from .._solving.protocols import backed_up

MAX_LISTED_STATES = 5_000_000


class Listing:
    """Each block of `operator` is one state, whose row in `states` has the same number."""

    def __init__(self, dynamics: Dynamics, start: Add, purpose: str) -> None:
        reached = dynamics.reachable(start)
        require_within(count := dynamics.count(reached), MAX_LISTED_STATES, f"for {purpose}, the number of states")
        progress("listing the states")
        held_by(self, 8 * int(count) * dynamics.manager.n)
        labels = Partition(reached, 1).single_states()[0].labels
        self.dynamics, self.operator = dynamics, engine_for_a_policy(dynamics, labels, single_states=True).operator
        _, block, table = self.operator.blocks.refined([labels])
        self.states = np.empty((len(block), dynamics.manager.n), dtype=np.int32)
        self.states[block] = reached.states()[table[:, 0].astype(np.intp) - 1]

    def at(self, function: Add) -> Floats:
        return function.at_each(self.states)


def upper_bound(dynamics: Dynamics, policy: GreedyInQ | GreedyInValues, start: Add, steps_left: int | None) -> float:
    """On the optimal value, from learned values V: it is T V, plus the largest residual T V - V at each later step."""
    listing, objective = Listing(dynamics, 1 - start.equals(0), "a Bellman residual"), dynamics.model.objective
    operator, least = listing.operator, 0.0 if objective.ends else -np.inf
    here, varies = listing.at(start), policy.uses_steps_left
    last = last_rewards(operator)

    def learned(steps: int | None) -> Floats:
        return last if varies and steps == 0 else policy.values(listing.states, steps)

    def residual(backup: Floats, values: Floats) -> float:
        return max(float((backup - values).max()) + 2 * operator.rounding.of_backup(values), least)

    values = learned(0 if varies else None)
    backup = operator.by_block(backed_up(operator, values))
    if steps_left is None:
        excess = residual(backup, values) * objective.mass(None)
    elif not varies:
        excess = residual(backup, values) * objective.mass(steps_left - 1)
        excess += objective.discount ** (steps_left - 1) * residual(last, values)
    else:
        excess = 0.0
        for steps in range(1, steps_left):
            excess = residual(backup, values := learned(steps)) + objective.discount * excess
            backup = operator.by_block(backed_up(operator, values))
    return float(backup @ here) + objective.discount * excess + operator.rounding.of_backup(values)
