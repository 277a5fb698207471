"""The occupancy diagram: the expected discounted number of visits to each state, forward from one."""

from collections.abc import Sequence

import numpy as np

from .._diagrams import Add
from .chain import Chain
from .policy import Policy

_TOLERANCE = 1e-11


def occupancy(policy: Policy, state: Sequence[int], first_action: int | None, steps_left: int | None) -> Add:
    """Counts step 0 and, with a horizon, the last state, as the reward does."""
    start = policy.bellman.dynamics.manager.cube(dict(enumerate(state)))
    if steps_left == 0:
        return start
    chain, choice = Chain.visited(policy, state, first_action), policy.choice(state, steps_left)
    if first_action is not None:
        choice = (np.arange(len(choice)) == first_action).astype(float)
    first = chain.after(state, choice)
    if steps_left is None:
        later, _ = chain.visits(first, _TOLERANCE)
    else:
        later = np.zeros(chain.size)
        for t, (_, distribution) in enumerate(chain.distributions(first, steps_left - 1)):
            later += chain.discount**t * distribution
    return start + chain.backup.blocks.diagram(chain.discount * later)
