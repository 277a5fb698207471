"""Textbook SPUDD (Hoey, St-Aubin, Hu and Boutilier, 1999) on the package's public diagrams, over all states."""

from functools import reduce

import factored_mse as fm

from .flat.iteration import remainder

_FORBIDDEN = -1e9
"""Leaves are finite, so this stands for minus infinity."""


def value(mdp: fm.MDP, state: dict[str, str]) -> float:
    """The optimal value at `state`. With a discount it stops by the flat baseline's rule, which is the quicker."""
    rewards = {action: mdp.reward_diagram(action) for action in mdp.actions}

    def backup(values: fm.Diagram) -> fm.Diagram:
        later = mdp.discount * values
        q = ((reward + mdp.expectation(later, action)).otherwise(_FORBIDDEN) for action, reward in rewards.items())
        return reduce(fm.Diagram.maximum, q)

    values = mdp.reward_diagram()
    if mdp.horizon is not None:
        for _ in range(mdp.horizon):
            values = backup(values)
        return float(values(state))
    while True:
        values, before = backup(values), values
        changes = (values - before).leaves
        if (rest := remainder(changes[0], changes[-1], mdp.discount)) is not None:
            return float(values(state)) + rest
