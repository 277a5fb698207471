"""What a policy that is greedy in learned values can lose, from their Bellman residual and with no solve."""

import numpy as np

from .._diagrams import Add, Floats
from .._errors import InputError
from .._model.dynamics import Dynamics
from .._model.start import Where
from .._policies.greedy import GreedyInQ, GreedyInValues
from .._solving.ends import last_rewards
from .._solving.protocols import backed_up
from .._values.policy_values import PolicyValues
from .._values.state_list import StateList


def loss_bound(values: PolicyValues, where: Where) -> float:
    policy, dynamics = values.policy, values.dynamics
    if not isinstance(policy, GreedyInQ | GreedyInValues):
        raise InputError("a Bellman residual needs learned values: pass greedy(values=...) or greedy(q=...)")
    if dynamics.model.timing.mass(where.steps_left) == np.inf:
        raise InputError("a Bellman residual bounds the loss only with a discount or a horizon")
    if where.steps_left == 0:
        return 0.0
    start = dynamics.start_distribution() if where.state.one_of_several else dynamics.only(where.values)
    value, error = values.bounded(where)
    return max(_upper_bound(dynamics, policy, start, where.steps_left) - value + error, 0.0)


def _upper_bound(dynamics: Dynamics, policy: GreedyInQ | GreedyInValues, start: Add, steps_left: int | None) -> float:
    """On the optimal value, from learned values V: it is T V, plus the largest residual T V - V at each later step."""
    listing = StateList(dynamics, dynamics.reachable(1 - start.equals(0)), "a Bellman residual")
    timing = dynamics.model.timing
    operator, least = listing.operator, -np.inf if listing.operator.ends is None else 0.0
    here, varies = listing.at(start), policy.uses_steps_left
    last = last_rewards(operator)

    def learned(steps: int | None) -> Floats:
        return last if varies and steps == 0 else policy.values(listing.states, steps)

    def residual(backup: Floats, values: Floats) -> float:
        return max(float((backup - values).max()) + 2 * operator.rounding.of_backup(values), least)

    values = learned(0 if varies else None)
    backup = operator.by_block(backed_up(operator, values))
    if steps_left is None:
        excess = residual(backup, values) * timing.mass(None)
    elif not varies:
        excess = residual(backup, values) * timing.mass(steps_left - 1)
        excess += timing.discount ** (steps_left - 1) * residual(last, values)
    else:
        excess = 0.0
        for steps in range(1, steps_left):
            excess = residual(backup, values := learned(steps)) + timing.discount * excess
            backup = operator.by_block(backed_up(operator, values))
    return float(backup @ here) + timing.discount * excess + operator.rounding.of_backup(values)
