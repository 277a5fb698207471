"""A list of rules in the form that `evaluate` takes, where the first match decides whether or not it is allowed."""

import math

import numpy as np

from .._errors import LimitError
from .._model.sets import Cube
from .._values.optimum import Optimum
from .rule_lists import BoxRule, RuleList, SpeltRule

_MOST_ALTERNATIVES = 200


def spelt_out(optimum: Optimum, rules: RuleList) -> list[SpeltRule]:
    """The rules that can apply."""
    dynamics, manager = optimum.dynamics, optimum.dynamics.manager
    left = (optimum.home.states | optimum.from_start()[1]) * (1 - dynamics.dead_ends)
    spelt: list[SpeltRule] = []
    for box, action in rules.whole:
        tests = (manager.table([x], np.isin(range(manager.arities[x]), values)) for x, values in box.items())
        matched = math.prod(tests, start=left)
        if not (taken := matched * dynamics.allowed[action]).is_zero:
            cubes = [box] if taken == matched else [_both(box, cube) for cube in _precondition(optimum, action)]
            spelt.append(SpeltRule(BoxRule(box, action), [cube for cube in cubes if all(cube.values())]))
            left -= taken
    return [*spelt[:-1], SpeltRule(BoxRule({}, spelt[-1].rule.action if spelt else 0), [{}])]


def _precondition(optimum: Optimum, action: int) -> list[Cube]:
    model, sets = optimum.problem.model, optimum.problem.sets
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
