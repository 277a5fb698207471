"""The distribution of each variable one step after a state."""

import numpy as np

from .._diagrams import Add, Floats
from .model import Model
from .names import State


def differing_marginals(model: Model, state: State, one: int, other: int) -> dict[int, tuple[Floats, Floats]]:
    """Under each of two actions, for the variables that the two may move differently."""
    n, found = model.manager.n, dict[int, tuple[Floats, Floats]]()
    orders = model.dependencies.summing_orders(range(n))
    for x in reversed(orders[one]):  # parents first
        parents = (p - n for p in model.dependencies.parents[one][x] if p >= n)
        if model.cpts[one][x] != model.cpts[other][x] or any(p in found for p in parents):
            found[x] = _marginal(model, state, one, x, orders[one]), _marginal(model, state, other, x, orders[other])
    return found


def _marginal(model: Model, state: State, action: int, x: int, children_first: list[int]) -> Floats:
    n = model.manager.n

    def table(y: int) -> Add:
        cpt = model.cpts[action][y]
        for parent in model.dependencies.parents[action][y]:
            cpt = cpt.restrict(parent, state[parent]) if parent < n else cpt
        return cpt

    joint = table(x)
    tested = joint.support()
    for y in children_first:
        if y != x and n + y in tested:
            joint = joint.sum_product(table(y), n + y)
            tested = joint.support()
    return np.asarray(model.manager.to_table(joint, [n + x]))
