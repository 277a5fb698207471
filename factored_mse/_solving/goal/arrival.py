"""How surely and how soon a policy arrives, and what it earns on the way."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..._diagrams import Add, Floats, Mask
from ..._limits import progress
from ..._model.names import State
from ..chain import PolicyChain
from ..error_bounds import cancelled
from ..protocols import DecisionRules
from ..records import Outlook

_TOLERANCE = 1e-11


class Arrival:
    def __init__(self, policy: DecisionRules, functions: Sequence[Add] = ()) -> None:
        """`table` holds the functions' values in each block of `chain`."""
        progress("following the policy")
        lumping, self.table = policy.operator.lumped(policy, functions)
        self.chain, self._by_probability = PolicyChain(policy, lumping), policy.operator.dynamics.model.by_probability
        self._outlooks: dict[int, Floats] = {}

    def outlooks(self, steps_left: int | None) -> Floats:
        """By block: the probability of arriving, the expected steps, and a number that is 0 where arrival is sure."""
        chain = self.chain
        if steps_left is None:
            now = np.column_stack([chain.arrived, chain.moving(None).probabilities.sum(axis=1)])
            return np.column_stack(
                [chain.totals(chain.step(None)[1], now, _TOLERANCE)[0], self._may_fail | self._may_give_up]
            )
        if steps_left not in self._outlooks:
            now = np.column_stack([chain.arrived, ~chain.ended, chain.ended & ~chain.arrived]).astype(float)
            later = np.column_stack([chain.arrived, np.zeros(len(now)), ~chain.arrived])
            for t in range(1, steps_left + 1):
                later = chain.step(t)[1].affine(now, 1.0, later)
                later[:, 2] = later[:, 2] > 0
            self._outlooks = {steps_left: later}
        return self._outlooks[steps_left]

    def mean_outlook(self, steps_left: int | None) -> Outlook:
        """Over the model's start."""
        dynamics, blocks = self.chain.policy.operator.dynamics, self.chain.blocks
        probability, steps, risk = (dynamics.start_mean(blocks.diagram(f)) for f in self.outlooks(steps_left).T)
        return Outlook(min(probability, 1.0) if risk else 1.0, steps, not risk)

    def outlook(self, state: State, steps_left: int | None = None, first_action: int | None = None) -> Outlook:
        chain = self.chain
        if steps_left is not None:
            probability, steps, risk = self.outlooks(steps_left)[chain.blocks.block_of(state)].tolist()
            return Outlook(min(probability, 1.0) if risk else 1.0, steps, not risk)
        if first_action is None:
            first = np.bincount([chain.blocks.block_of(state)], minlength=chain.blocks.size).astype(float)
        else:
            first = self.chain.after(state, first_action)
        visits = chain.visits(first, _TOLERANCE)[0] if first.any() else first
        sure = bool(first.any() and not (self._may_fail | self._may_give_up)[first > 0].any())
        steps = float(visits @ chain.moving(None).probabilities.sum(axis=1)) + (first_action is not None)
        return Outlook(1.0 if sure else min(float(visits @ chain.arrived), 1.0), steps, sure)

    def losing(self, state: State, action: int) -> Floats:
        """The probability that the run is lost or given up in each block, after this first action."""
        losing: Floats = self.chain.visits(self.chain.after(state, action), _TOLERANCE)[0] * self._lost
        return losing

    def lost(self) -> Add:
        return self.chain.blocks.diagram(self._lost)

    def at_risk(self) -> Add:
        """The states from which the run may be lost or given up."""
        return self.chain.blocks.diagram(self._may_fail | self._may_give_up)

    def values(self, tolerance: float) -> tuple[Floats, Floats]:
        """By block, and their errors. Cost has no value, -inf, where the run may neither arrive nor be given up."""
        chain, operator = self.chain, self.chain.policy.operator
        rule, step = chain.step(None)
        earned, reward_error = chain.arrived.astype(float), np.zeros(chain.blocks.size)
        if not self._by_probability:
            taken = operator.rewards(chain.policy.parent[chain.policy_block][:, None], rule.actions)
            taken = np.where((rule.probabilities > 0) & ~self._may_fail[:, None], taken, 0) * rule.probabilities
            earned = taken.sum(axis=1)
            reward_error = operator.rounding.unit * np.abs(taken).sum(axis=1) + cancelled(
                operator, chain.blocks, tolerance
            )
        column, error = chain.totals(step, earned[:, None], tolerance)
        error = np.full(column.shape, error[0] + reward_error.max() * chain.longest)
        if error[0, 0] > 2 * tolerance and operator.rounding.sizes.are_wide:
            column, error = chain.sharpened(step, earned[:, None], reward_error[:, None], column, error, tolerance)
        if self._by_probability:
            return column[:, 0].clip(0, 1), error[:, 0]
        return np.where(self._may_fail, -np.inf, column[:, 0]), error[:, 0]

    @property
    def _lost(self) -> Mask:
        lost: Mask = (self.chain.ended & ~self.chain.arrived) | self.chain.gives_up
        return lost

    @cached_property
    def _may_fail(self) -> Mask:
        return self.chain.can_reach(self.chain.ended & ~self.chain.arrived)

    @cached_property
    def _may_give_up(self) -> Mask:
        return self.chain.can_reach(self.chain.gives_up)
