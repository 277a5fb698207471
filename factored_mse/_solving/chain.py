"""The Markov chain that a policy makes of the model, on blocks of states that it cannot tell apart."""

from collections.abc import Iterator

import numpy as np

from .._diagrams import EPSILON, Floats, Ints
from .._limits import checkpoint
from .fixed_point import forward
from .protocols import Chain, DecisionRule, Lumping, Policy


class PolicyChain:
    def __init__(self, policy: Policy, lumping: Lumping) -> None:
        self.policy, (self.transitions, self.policy_block) = policy, lumping
        self.blocks, self.discount = self.transitions.blocks, policy.operator.rounding.discount
        self.unit_rounding = EPSILON * (self.transitions.depth + 1 + int(policy.rules[0].actions.shape[1]))
        """A bound on the relative rounding error of one step."""
        self._last: tuple[DecisionRule, DecisionRule, Chain] | None = None

    def step(self, steps_left: int | None) -> tuple[DecisionRule, Chain]:
        """The policy's rule on our blocks, and its transition matrix."""
        rule, last = self.policy.rule(steps_left), self._last
        if last is None or last[0] is not rule:
            checkpoint()
            ours = rule[self.policy_block]
            last = self._last = rule, ours, self.transitions.following(ours)
        return last[1:]

    def distributions(self, first: Floats, steps_left: int | None) -> Iterator[tuple[int | None, Floats]]:
        """The steps left and the distribution at each step, from `first` to the horizon's last state, or for ever."""
        distribution = first
        while True:
            checkpoint()
            yield steps_left, distribution
            if steps_left == 0:
                return
            distribution = self.step(steps_left)[1].spread(distribution)
            steps_left = None if steps_left is None else steps_left - 1

    def beyond(self, first: Floats) -> tuple[Chain, Ints]:
        """Without a horizon: the part of the chain that a distribution can lead to, and its blocks."""
        return self.step(None)[1].reached_from(np.flatnonzero(first).astype(np.int32))

    def visits(self, first: Floats, tolerance: float) -> tuple[Floats, float]:
        """Without a horizon: d = first + discount * P'd, and a bound on the sum of its errors."""
        (part, blocks), visits = self.beyond(first), np.zeros(len(first))
        visits[blocks], error = forward(part, self.discount, first[blocks], tolerance, self.unit_rounding)
        return visits, error
