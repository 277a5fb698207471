"""The engines' reductions and shortcuts, switched off or forced on. Most are otherwise kept for large models."""

import math

import numpy as np

from factored_mse._engines import ENGINES
from factored_mse._engines.dense import DenseEngine, DensePlan
from factored_mse._engines.dense.axes import Group
from factored_mse._engines.explicit import visited
from factored_mse._model import dynamics
from factored_mse._model.distinct import DistinctActions
from factored_mse._solving import fixed_point, frequencies, passage, scenario_table
from factored_mse._solving.goal import policy_iteration


def _unreduced_dense(dynamics, labels):
    states, arcs = labels.minimum(1), dynamics.model.dependencies.same_step_arcs
    if any(arc[::-1] in arcs for arc in arcs) or len(arcs) > 2:  # they may need to share an axis
        return DenseEngine(dynamics, labels, DensePlan(dynamics, states, merge=False))
    arities = dynamics.model.names.arities
    groups = [Group.of([x], np.arange(arities[x], dtype=np.int32)[:, None]) for x in dynamics.manager.order]
    return DenseEngine(dynamics, labels, DensePlan(dynamics, states, groups, merge=False))


def _every_action(model):
    return DistinctActions(list(range(len(model.costs))), np.arange(len(model.costs), dtype=np.int32))


def _sizes_from_which_shortcuts_pay(patch, size):
    patch.setattr(visited, "FEWEST", size)
    patch.setattr(dynamics, "_WORTH_A_SEARCH", size)
    patch.setattr(fixed_point, "SWEPT_FROM", size)
    patch.setattr(passage, "_MANY_BLOCKS", size)
    patch.setattr(scenario_table, "_WORTH_PACKING", size)
    patch.setattr(policy_iteration, "MANY_ROWS", size)


def off(patch):
    """No axes are joined, no values or actions are merged, and no shortcut is taken."""
    patch.setitem(ENGINES, "dense", _unreduced_dense)
    patch.setattr(DistinctActions, "of", _every_action)
    _sizes_from_which_shortcuts_pay(patch, math.inf)


def on_blocks(patch):
    """What a large model gets if its policy visits most states."""
    _sizes_from_which_shortcuts_pay(patch, 0)
    patch.setattr(visited, "FEWEST", math.inf)
    patch.setattr(dynamics, "_LIST_LIKE", math.inf)
    patch.setattr(frequencies, "_is_small", lambda *_: False)


def on_visited(patch):
    """And if it visits few."""
    on_blocks(patch)
    patch.setattr(visited, "FEWEST", 0)
    listed = visited._listed
    patch.setattr(visited, "_listed", lambda policy, state, steps_left, _: listed(policy, state, steps_left, 1e7))


MODES = {"off": off, "on-blocks": on_blocks, "on-visited": on_visited}
