"""Simulated runs, which find the states to fit on and tell which of two policies is the better."""

from typing import NamedTuple

import numpy as np

from .._diagrams import Floats, Ints, Keys, uniforms
from .._limits import checkpoint
from .policy import FittedPolicy

_FIRST_PLACE_OF_STRAYING = 1 << 61


class RunsMade(NamedTuple):
    states: Ints
    returns: Floats
    """By run, with most of its luck taken out."""
    products: float
    """The mean number of distributions that a decision compared."""


def visits(
    policy: FittedPolicy, starts: Ints, keys: Keys, straying: Floats, steps_left: int | None, steps: int
) -> RunsMade:
    """Each run takes a random action with its probability of `straying`, and otherwise the policy's.

    What a step's outcome adds to the fitted value, beyond its expectation, is luck with a mean of 0. It is subtracted.
    """
    simulator, discount = policy.simulator, policy.simulator.timing.discount
    states, run, returns = starts, np.arange(len(starts)), np.zeros(len(starts))
    seen, products, weights = list[Ints](), 0, np.zeros(policy.values.weights.shape[1])
    for step in range(steps + 1):
        checkpoint()
        seen.append(states)
        luck, left = uniforms(keys[run], _FIRST_PLACE_OF_STRAYING + step), steps_left and max(steps_left - step, 1)
        luck = np.divide(luck, straying[run], out=np.full(len(run), -1.0), where=luck < straying[run])
        before, weights = weights, policy.values.after(left)
        actions, q, here, compared = policy.lookahead.explored(states, weights, discount, before, luck)
        if step == steps:
            q = simulator.reward(states) * (steps == steps_left)
        has_ended = simulator.ended(states)
        returns[run] += discount**step * (np.where(has_ended, simulator.end_values(states), q) - here)
        products, going_on = products + compared, ~has_ended & (actions >= 0)
        if step == steps or not going_on.any():
            break
        run = run[going_on]
        states = simulator.successors(states[going_on], actions[going_on], keys[run], step)
    return RunsMade(found := np.vstack(seen), returns, products / len(found))
