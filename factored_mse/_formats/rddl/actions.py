"""The joint actions: assignments to the action fluents with at most max-nondef-actions of them off their default."""

import math
from collections.abc import Sequence

from ..._diagrams import Add, Manager
from ..._errors import LimitError
from ..._limits import MAX_ACTIONS, MAX_VARIABLES, counted, progress, require_within
from .pairs import MOST_NODES, Pairs
from .task import Fluent, Task

JointAction = dict[int, int]
"""The value of each action fluent that is not at its default, both by number."""

_FEW = 100


def joint_actions(task: Task) -> tuple[list[JointAction], bool]:
    """The smallest first, and then in declared order. Some may still turn out to be allowed nowhere.

    Where they are too many, only those that a reachable state allows are listed, and the second result is true.
    """
    progress("listing the joint actions")
    defaults, most = [task.given_value(fluent) for fluent in task.actions], task.lifted.max_allowed_actions
    if len(defaults) > MAX_VARIABLES and most == 1:  # too many for a diagram, but easily listed
        changes = [(i, v) for i, fluent in enumerate(task.actions) for v in range(len(task.values(fluent)))]
        singles = [{i: v} for i, v in changes if v != defaults[i]]
        require_within(len(singles) + 1, MAX_ACTIONS, "the number of actions")
        return [{}, *singles], False
    pairs = Pairs(task)
    candidates = pairs.within_concurrency
    # Many domains bound concurrency by constraints alone, so those are applied before counting.
    if pairs.count(candidates) > _FEW:
        candidates = math.prod(map(pairs.actions_of, pairs.conditions(task.action_constraints)), start=candidates)
    if narrowed := pairs.count(candidates) > MAX_ACTIONS:
        candidates = _allowed_when_reachable(pairs, candidates)
    rows = (candidates * pairs.one_state).states()[:, : len(defaults)].tolist()
    actions = [{i: v for i, v in enumerate(row) if v != defaults[i]} for row in rows]
    return sorted(actions, key=lambda action: (len(action), list(action.items()))), narrowed


def fluent_values(task: Task, manager: Manager, actions: Sequence[JointAction]) -> dict[Fluent, Add]:
    """Those of the state fluents, which are the first variables, and of the action fluents, by the selector."""
    known = {fluent: manager.table([x], task.numbers(fluent)) for x, fluent in enumerate(task.states)}
    for i, fluent in enumerate(task.actions):
        numbers, default = task.numbers(fluent), task.given_value(fluent)
        known[fluent] = manager.table([manager.selector], [numbers[a.get(i, default)] for a in actions])
    return known


def _allowed_when_reachable(pairs: Pairs, candidates: Add) -> Add:
    """Those of the joint actions that some state allows which the start can lead to."""
    conditions, allowed = [candidates, *pairs.conditions_for_a_step()], pairs.manager.zero
    reached = new = pairs.start
    while not new.is_zero:
        progress("finding the joint actions that reachable states allow")
        steps = math.prod(conditions, start=new)
        allowed |= pairs.actions_of(steps)
        if pairs.count(allowed) > MAX_ACTIONS or steps.size() > MOST_NODES:
            raise LimitError(
                f"{len(pairs.actions):,} action fluents, up to {pairs.most:,} at a time, make "
                f"{counted(pairs.count(candidates))} joint actions, past the limit of {MAX_ACTIONS:,}; "
                "lower max-nondef-actions"
            )
        new = pairs.successors(steps) * (1 - reached)
        reached |= new
    return allowed
