"""Where a user's policy leads, found by asking it only about the states that it reaches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Protocol

import numpy as np

from .._diagrams import Add, Ranking
from .._errors import InputError
from .._limits import progress, require_within, reserving
from .._model.asked_policy import AskedPolicy
from .._model.dynamics import Dynamics
from .._solving.evaluation import Rule

MAX_ASKED_STATES = 5_000_000


class Source(Protocol):
    """A policy, as its rule on any set of states."""

    @property
    def varies(self) -> bool:
        """With the steps left."""

    def rule(self, states: Add, steps_left: int | None, /) -> Rule:
        """It is 0 outside the states, in none of which the run has ended. Raises InputError unless it is sound."""


class Tabulated:
    varies = False

    def __init__(self, dynamics: Dynamics, probabilities: Sequence[Add]) -> None:
        self._dynamics, self.whole = dynamics, dynamics.manager.transfer(probabilities)

    def rule(self, states: Add, steps_left: int | None) -> Rule:
        dynamics, names = self._dynamics, self._dynamics.model.names
        rule = {action: within for action, p in enumerate(self.whole) if not (within := p * states).is_zero}
        faults = {"gives no action": states * dynamics.manager.sum(rule.values()).equals(0)}
        for action, p in rule.items():
            faults[f"takes the forbidden action {names.actions[action]}"] = p * (1 - dynamics.allowed[action])
        for fault, where in faults.items():
            if not where.is_zero:
                raise InputError(f"the policy {fault}{names.where(dynamics.manager.witness(where))}")
        return rule


class Asked:
    """It knows nothing of giving up, which it is taken to do at a dead end."""

    def __init__(self, dynamics: Dynamics, policy: AskedPolicy) -> None:
        self._dynamics, self._policy, self.varies = dynamics, policy, policy.uses_steps_left

    def rule(self, states: Add, steps_left: int | None) -> Rule:
        dynamics, rule = self._dynamics, dict[int, Add]()
        if (giving_up := dynamics.model.objective.giving_up) is not None:
            rule[giving_up] = states * (1 - reduce(or_, dynamics.allowed[:giving_up]))
            states -= rule[giving_up]
        what = "the number of states to ask the policy about"
        require_within(count := dynamics.count(states), MAX_ASKED_STATES, what)
        with reserving(int(count) * 16 * dynamics.manager.n):
            chosen, ranking = self._policy.choices(states.states(), steps_left), Ranking(states)
        if chosen.ndim == 1:
            rule |= {int(a): ranking.diagram((chosen == a).astype(float)) for a in np.unique(chosen)}
        else:
            rule |= {a: ranking.diagram(np.ascontiguousarray(p)) for a, p in enumerate(chosen.T) if p.any()}
        return {action: p for action, p in sorted(rule.items()) if not p.is_zero}


@dataclass(frozen=True)
class Explored:
    states: Add
    taken_in: list[Add]
    """For each action. These choices never leave the states."""
    rules: list[Rule]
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

    def rule(self, steps_left: int | None) -> Rule:
        if not self.varies or steps_left is None:
            return self.rules[0]
        return self.rules[steps_left - 1] if steps_left <= len(self.rules) else {}


def explore(dynamics: Dynamics, source: Source, start: Add, steps_left: int | None, first: Sequence[int]) -> Explored:
    """`first` lists other actions that may be taken at the start."""
    manager, objective = dynamics.manager, dynamics.model.objective
    going_on = 1 - dynamics.dead_ends if objective.ends else manager.one
    taken_in = [start if action in first else manager.zero for action in range(len(dynamics.allowed))]
    if steps_left is None and isinstance(source, Tabulated):
        own = ((1 - p.equals(0)) * allowed for p, allowed in zip(source.whole, dynamics.allowed, strict=True))
        states = dynamics.reachable(start, taken_in := list(map(or_, taken_in, own)))
        rule = source.rule(states * going_on, None)
        return Explored(states, [where * states for where in taken_in], [rule], [], None, False)
    states, layers, rules = start, [start], list[Rule]()
    while len(rules) < (math.inf if steps_left is None else steps_left) and not layers[-1].is_zero:
        progress(f"following the policy ({states.total():,.6g} states so far)")
        rule = source.rule(layers[-1] * going_on, None if steps_left is None else steps_left - len(rules))
        taken = {action: 1 - p.equals(0) for action, p in rule.items()} | dict.fromkeys(() if rules else first, start)
        following = reduce(or_, (dynamics.image(*choice) for choice in taken.items()), manager.zero)
        for action, where in taken.items():
            taken_in[action] |= where
        rules.append(rule)
        layers.append(following if source.varies else following * (1 - states))
        states |= following
    if source.varies and steps_left:
        return Explored(states, taken_in, [{}] * (steps_left - len(rules)) + rules[::-1], layers, steps_left, True)
    actions = sorted({action for rule in rules for action in rule})
    whole = {action: manager.sum(rule[action] for rule in rules if action in rule) for action in actions}
    return Explored(states, taken_in, [whole], layers, steps_left, False)
