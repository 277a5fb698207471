"""A list of rules in the form that `evaluate` takes, where the first match decides whether or not it is allowed."""

import math

import numpy as np

from .._errors import LimitError
from .._explaining.rule_lists import Rule, RuleList, SpeltRule
from .._model.sets import Cube
from .workspace import Workspace

_MOST_ALTERNATIVES = 200


def spelt_out(workspace: Workspace, rules: RuleList) -> list[SpeltRule]:
    """The rules that can apply."""
    dynamics, manager = workspace.dynamics, workspace.dynamics.manager
    left = (workspace.home.states | workspace.reachable(dynamics.start)) * (1 - dynamics.dead_ends)
    spelt: list[SpeltRule] = []
    for box, action in rules.whole:
        tests = (manager.table([x], np.isin(range(manager.arities[x]), values)) for x, values in box.items())
        matched = math.prod(tests, start=left)
        if not (taken := matched * dynamics.allowed[action]).is_zero:
            cubes = [box] if taken == matched else [_both(box, cube) for cube in _precondition(workspace, action)]
            spelt.append(SpeltRule(Rule(box, action), [cube for cube in cubes if all(cube.values())]))
            left -= taken
    return [*spelt[:-1], SpeltRule(Rule({}, spelt[-1].rule.action if spelt else 0), [{}])]


def _precondition(workspace: Workspace, action: int) -> list[Cube]:
    model, sets = workspace.problem.model, workspace.problem.sets
    holds = math.prod((holds for holds, _ in model.preconditions[action]), start=model.manager.one)
    over = model.manager.tested(holds)
    cubes, complete = sets.cover(sets.of(model.manager, holds, over), over, _MOST_ALTERNATIVES)
    if not complete:
        raise LimitError(
            f"the precondition of {model.names.actions[action]} has over {_MOST_ALTERNATIVES} alternatives, "
            "which is too many for a rule"
        )
    return cubes


def _both(one: Cube, other: Cube) -> Cube:
    return one | other | {x: tuple(v for v in one[x] if v in other[x]) for x in one.keys() & other.keys()}
