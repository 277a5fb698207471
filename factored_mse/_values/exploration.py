"""Where a user's policy leads, found by asking it only about the states that it reaches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

from .._diagrams import Add
from .._limits import progress
from .._model.dynamics import Dynamics
from .._policies.policy import ChoiceDiagrams, Policy


@dataclass(frozen=True)
class Explored:
    states: Add
    taken_in: list[Add]
    """For each action. These choices never leave the states."""
    rules: list[ChoiceDiagrams]
    """The rule for t steps left is at t - 1; or there is one for all."""
    layers: list[Add]
    """With a horizon, the states after 0, 1, 2, ... steps: or for one rule, those that are met no sooner."""
    steps_left: int | None
    varies: bool

    def valued(self, steps_left: int | None) -> Add:
        """The states from which all that follows is known."""
        if self.steps_left is None or steps_left is None:
            return self.states
        depth, nothing = self.steps_left - steps_left, 0 * self.states
        if self.varies:
            return self.layers[depth] if 0 <= depth < len(self.layers) else nothing
        return self.states if self.layers[-1].is_zero and depth >= 0 else sum(self.layers[: max(depth + 1, 0)], nothing)

    def rule(self, steps_left: int | None) -> ChoiceDiagrams:
        if not self.varies or steps_left is None:
            return self.rules[0]
        return self.rules[steps_left - 1] if steps_left <= len(self.rules) else {}


def explore(dynamics: Dynamics, policy: Policy, start: Add, steps_left: int | None, first: Sequence[int]) -> Explored:
    """`first` lists other actions that may be taken at the start."""
    manager, timing = dynamics.manager, dynamics.model.timing
    going_on = 1 - dynamics.dead_ends if timing.ends else manager.one
    taken_in = [start if action in first else manager.zero for action in range(len(dynamics.allowed))]
    if steps_left is None and (known := policy.everywhere(dynamics)):
        own = ((1 - p.equals(0)) * allowed for p, allowed in zip(known, dynamics.allowed, strict=False))
        states = dynamics.reachable(start, taken_in := list(map(or_, taken_in, [*own, manager.zero])))
        rule = policy.diagrams(dynamics, states * going_on, None)
        taken_in = [(where | 1 - rule.get(a, manager.zero).equals(0)) * states for a, where in enumerate(taken_in)]
        return Explored(states, taken_in, [rule], [], None, False)
    states, layers, rules = start, [start], list[ChoiceDiagrams]()
    while len(rules) < (math.inf if steps_left is None else steps_left) and not layers[-1].is_zero:
        progress(f"following the policy ({states.total():,.6g} states so far)")
        rule = policy.diagrams(dynamics, layers[-1] * going_on, None if steps_left is None else steps_left - len(rules))
        taken = {action: 1 - p.equals(0) for action, p in rule.items()} | dict.fromkeys(() if rules else first, start)
        following = reduce(or_, (dynamics.image(*choice) for choice in taken.items()), manager.zero)
        for action, where in taken.items():
            taken_in[action] |= where
        rules.append(rule)
        layers.append(following if policy.uses_steps_left else following * (1 - states))
        states |= following
    if policy.uses_steps_left and steps_left:
        return Explored(states, taken_in, [{}] * (steps_left - len(rules)) + rules[::-1], layers, steps_left, True)
    actions = sorted({action for rule in rules for action in rule})
    whole = {action: manager.sum(rule[action] for rule in rules if action in rule) for action in actions}
    return Explored(states, taken_in, [whole], layers, steps_left, False)
