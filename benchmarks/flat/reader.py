"""Copies a loaded model into plain data. This is the baseline's one look inside the package.

The public interface gives no single variable's CPT, and no single term of a reward or a cost.
"""

from functools import cache
from typing import Any

import factored_mse as fm

from .model import Function, Model, State


def read(mdp: fm.MDP) -> Model:
    """The model must have no goal, and some action must be allowed in each state that can be reached."""
    source = mdp._model
    if source.goal is not None:
        raise ValueError("the flat baseline does not solve goal problems")
    manager, arities = source.manager, [len(values) for values in mdp.variables.values()]

    @cache
    def copied(diagram: Any) -> Function:
        tested, children, leaves, (root,) = manager.list_nodes([diagram])
        return Function(tested, children, leaves, int(root))

    return Model(
        arities=arities * 2,
        order=[*manager.order, *(len(arities) + x for x in manager.order)],
        cpts=[list(map(copied, action)) for action in source.cpts],
        reward=[copied(term.diagram) for term in source.reward],
        costs=[tuple(copied(term.diagram) for term in terms) for terms in source.costs],
        allowed=[None if where == manager.one else copied(where) for where in source.allowed],
        discount=mdp.discount,
        horizon=mdp.horizon,
    )


def numbered(mdp: fm.MDP, state: dict[str, str]) -> State:
    return tuple(values.index(state[name]) for name, values in mdp.variables.items())
