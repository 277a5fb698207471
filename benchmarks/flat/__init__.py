"""The flat baseline: value iteration over listed states, in plain Python, numpy and scipy.

It shares no solving code with the package. Only `reader` touches the package, to copy a model's tables.
"""

from collections.abc import Callable
from functools import partial

from . import search, sparse, tensor
from .iteration import Listed, q_values
from .model import Floats, Model, State

METHODS = ("sparse", "tensor", "search", "sparse over all states")


def solver(model: Model, method: str) -> Callable[[State, bool], Floats]:
    """A function from a state, and whether to solve all states, to each action's Q there (-inf if it is forbidden).

    This call only changes the tables' format. All work on states is left to the function.
    """
    listing: Callable[[State, bool], Listed]
    if method == "search":
        listing = partial(search.listed, search.Trees(model))
    else:
        listing = partial(tensor.listed if method == "tensor" else sparse.listed, model)

    def solve(state: State, all_states: bool) -> Floats:
        return q_values(listing(state, all_states or method.endswith("all states")), model.discount, model.horizon)

    return solve
