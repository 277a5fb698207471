"""The joint actions: assignments to the action fluents with at most max-nondef-actions of them off their default."""

import math

from ..._diagrams import Add, Manager
from ..._errors import LimitError
from ..._limits import MAX_ACTIONS, MAX_VARIABLES, progress, require_within
from .expressions import Compiler
from .task import Task

JointAction = dict[int, int]
"""The value of each action fluent that is not at its default, both by number."""

_FEW = 100


def joint_actions(task: Task) -> list[JointAction]:
    """The smallest first, and then in declared order. Some may still turn out to be allowed nowhere."""
    progress("listing the joint actions")
    fluents, most = [*task.actions, *task.states], task.lifted.max_allowed_actions
    defaults = [task.given_value(fluent) for fluent in task.actions]
    if len(defaults) > MAX_VARIABLES and most == 1:  # too many for a diagram, but easily listed
        changes = [(i, v) for i, fluent in enumerate(task.actions) for v in range(len(task.values(fluent)))]
        singles = [{i: v} for i, v in changes if v != defaults[i]]
        require_within(len(singles) + 1, MAX_ACTIONS, "the number of actions")
        return [{}, *singles]
    require_within(len(defaults), MAX_VARIABLES, "with max-nondef-actions above 1, the number of ground action-fluents")
    manager = Manager([len(task.values(fluent)) for fluent in fluents])
    changed = manager.zero
    for i in reversed(range(len(defaults))):
        changed = (changed + (1 - manager.indicator(i, defaults[i]))).minimum(min(most, len(defaults)) + 1)
    candidates = changed.below(min(most, len(defaults)) + 1)
    one_state = manager.cube(dict.fromkeys(range(len(defaults), len(fluents)), 0))

    # Many domains bound concurrency by constraints alone, so those are applied before counting.
    if (candidates * one_state).total() > _FEW:
        known = {fluent: manager.table([i], task.numbers(fluent)) for i, fluent in enumerate(fluents)}
        candidates = math.prod(_necessary_conditions(Compiler(task, manager, known, {})), start=candidates)
    if (count := (candidates * one_state).total()) > MAX_ACTIONS:
        raise LimitError(
            f"{len(defaults):,} action fluents, up to {min(most, len(defaults)):,} at a time, make {count:,.6g} joint "
            f"actions, past the limit of {MAX_ACTIONS:,}; lower max-nondef-actions"
        )
    rows = (candidates * one_state).states()[:, : len(defaults)].tolist()
    actions = [{i: v for i, v in enumerate(row) if v != defaults[i]} for row in rows]
    return sorted(actions, key=lambda action: (len(action), list(action.items())))


def _necessary_conditions(compiler: Compiler) -> list[Add]:
    """For each constraint, the joint actions that meet it in some state."""
    task, faults, conditions = compiler.task, compiler.arithmetic.faults, []
    for subject, constraint in task.action_constraints:
        for expr, binding in compiler.conjuncts(constraint, {}):
            with compiler.compiling(subject):
                holds = compiler.condition(expr, binding)
            while faults:
                holds |= faults.pop().where
            for variable in reversed(holds.support()):
                if variable >= len(task.actions):
                    holds = holds.max_over(variable)
            conditions.append(holds)
    return conditions
