"""The occupancy diagram: the expected discounted number of visits to each state, forward from one."""

import numpy as np

from .._diagrams import Add
from .._model.names import State
from .chain import PolicyChain
from .protocols import Policy

_TOLERANCE = 1e-11


def occupancy(policy: Policy, state: State, first_action: int | None, steps_left: int | None) -> Add:
    """Counts step 0 and, with a horizon, the last state, as the reward does. The state where a run ends counts once."""
    start = policy.operator.dynamics.only(state)
    if steps_left == 0 or policy.operator.dynamics.dead_ends.at(state):
        return start
    chain = PolicyChain(policy, policy.operator.visited(policy, start, first_action))
    choice = policy.choice(state, steps_left)
    if first_action is not None:
        choice = (np.arange(len(choice)) == first_action).astype(float)
    first = chain.transitions.after(state, choice)
    if steps_left is None:
        later, _ = chain.visits(first, _TOLERANCE)
    else:
        later = np.zeros(chain.blocks.size)
        for t, (_, distribution) in enumerate(chain.distributions(first, steps_left - 1)):
            later += chain.discount**t * distribution
    return start + chain.blocks.diagram(chain.discount * later)
