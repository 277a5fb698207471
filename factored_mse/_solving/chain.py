"""The Markov chain that a policy makes of the model, on blocks of states that it cannot tell apart."""

import itertools
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from .._diagrams import EPSILON, Floats, Ints, Mask
from .._limits import checkpoint, zeros
from .._model.names import State
from .enclosure import Enclosure
from .ends import Ending, GivingUp, longest_run
from .fixed_point import backward, forward, until_the_end
from .goal.graph import Graph
from .protocols import Chain, DecisionRule, DecisionRules, Lumping

_FEW_STEPS, _MOST_EQUATIONS = 16, 1 << 26
_ACTIONS_AT_ONCE, _NUMBERS_AT_ONCE = 32, 1 << 22


def can_reach(chain: Chain, targets: Mask) -> Mask:
    """The blocks that have a chance of a target. Where the way is long, they are found on the chain's graph."""
    for steps in itertools.count():
        checkpoint()
        column = targets[:, None].astype(float)
        if not targets.any() or ((wider := chain.affine(column, 1.0, column)[:, 0] > 0) == targets).all():
            break
        if steps == _FEW_STEPS and (equations := chain.equations(_MOST_EQUATIONS)) is not None:
            rows = np.arange(size := equations[0].shape[0], dtype=np.int32)
            return Graph(rows, equations[0]).can_reach(np.pad(wider, (0, size - len(wider))), rows >= 0)[: len(wider)]
        targets = wider
    return targets


class PolicyChain:
    def __init__(self, policy: DecisionRules, lumping: Lumping, *, while_it_can_arrive: bool = True) -> None:
        self.policy, (transitions, self.policy_block) = policy, lumping
        self._timing = timing = policy.operator.dynamics.model.timing
        self.transitions = transitions if timing.giving_up is None else GivingUp(transitions, timing.giving_up)
        self.blocks, self.discount = self.transitions.blocks, timing.discount
        self.size, self.giving_up = self.blocks.size, timing.giving_up
        self.unit_rounding = EPSILON * (
            self.transitions.depth + 1 + max((int(r.actions.shape[1]) for r in policy.rules), default=1)
        )
        """A bound on the relative rounding error of one step."""
        numbers = self.policy_block
        self._has_its_blocks = len(numbers) == policy.blocks.size and (numbers[1:] > numbers[:-1]).all()
        self._last: tuple[DecisionRule, DecisionRule, Chain] | None = None
        self.end_visits = policy.operator.dynamics.model.end_visits
        self.ended = self.arrived = np.zeros(self.blocks.size, dtype=bool)
        if policy.ends:
            self.ended, self.arrived = (mask[policy.parent[self.policy_block]] for mask in policy.ends)
        self.stopped = self.ended
        """Where no action is allowed."""
        if timing.is_goal and while_it_can_arrive:
            self.ended, self._last = self.ended | ~self.can_reach(self.arrived | self.gives_up), None

    def rule(self, steps_left: int | None) -> DecisionRule:
        """The choices that earn a reward, on our blocks. Where the run has ended, see `end_visits`."""
        rule = self.policy.rule(steps_left)
        rule = rule if self._has_its_blocks else rule[self.policy_block]
        if not self.policy.ends:
            return rule
        probabilities = rule.probabilities * ~self.ended[:, None]
        probabilities[:, 0] += np.where(self.arrived, self.end_visits[0], self.ended * self.end_visits[1])
        return DecisionRule(rule.actions, probabilities)

    def moving(self, steps_left: int | None) -> DecisionRule:
        """The choices after which the run goes on."""
        rule = self.rule(steps_left)
        going = ~self.ended[:, None] & (rule.actions != self._timing.giving_up)
        return DecisionRule(rule.actions, rule.probabilities * going)

    @property
    def gives_up(self) -> Mask:
        rule = self.rule(None)
        blocks: Mask = ((rule.actions == self._timing.giving_up) & (rule.probabilities > 0)).any(axis=1)
        return blocks

    def step(self, steps_left: int | None) -> tuple[DecisionRule, Chain]:
        """The policy's rule on our blocks, and its transition matrix."""
        rule, last = self.policy.rule(steps_left), self._last
        if last is None or last[0] is not rule:
            checkpoint()
            ours = self.rule(steps_left)
            chain = self.transitions.following(moving := self.moving(steps_left) if self.policy.ends else ours)
            chain = Ending(chain, moving.probabilities.sum(axis=1) > 0) if self.policy.ends else chain
            last = self._last = rule, ours, chain
        return last[1:]

    def matrix(self, steps_left: int | None) -> Chain:
        return self.step(steps_left)[1]

    def expectations(self, state: State, columns: Floats) -> Floats:
        return self.transitions.expectations(state, columns)

    def after(self, state: State, action: int) -> Floats:
        return self.transitions.after(state, (np.arange(self.policy.actions) == action).astype(float))

    def after_each(self, state: State, actions: Sequence[int]) -> Floats:
        """A column for each action."""
        first = zeros(self.blocks.size, len(actions))
        for column, action in zip(first.T, actions, strict=True):
            column[:] = self.after(state, action)
        return first

    def together(self, actions: Sequence[int]) -> list[Sequence[int]]:
        """Groups of actions whose futures can be followed side by side, in a modest amount of memory."""
        most = min(max(_NUMBERS_AT_ONCE // self.blocks.size, 2), _ACTIONS_AT_ONCE)
        return [actions[first : first + most] for first in range(0, len(actions), most)]

    def distributions(self, first: Floats, steps_left: int | None) -> Iterator[tuple[int | None, Floats]]:
        """The steps left and the distribution at each step, from `first` to the horizon's last state, or for ever."""
        distribution = first
        del first
        while True:
            checkpoint()
            yield steps_left, distribution
            if steps_left == 0:
                return
            distribution = self.step(steps_left)[1].spread(distribution)
            steps_left = None if steps_left is None else steps_left - 1

    # Without a horizon

    @cached_property
    def longest(self) -> float:
        """A bound on the expected discounted number of states in a run."""
        return self._longest(self.step(None)[1], self.blocks.size)

    def _longest(self, part: Chain, blocks: int) -> float:
        return 1 / (1 - self.discount) if self.discount < 1 else longest_run(part, blocks, self.unit_rounding)

    def can_reach(self, targets: Mask) -> Mask:
        return can_reach(self.step(None)[1], targets)

    def beyond(self, first: Floats) -> tuple[Chain, Ints]:
        """The part of the chain that a distribution can lead to, and its blocks."""
        return self.step(None)[1].reached_from(np.flatnonzero(first).astype(np.int32))

    def totals(self, part: Chain, added: Floats, tolerance: float) -> tuple[Floats, Floats]:
        """x = added + discount * P x on the chain or a part of it, and a bound on each column's error."""
        if self.policy.ends:
            mass = self.longest if len(added) == self.blocks.size else self._longest(part, len(added))
            return until_the_end(part, self.discount, added, tolerance, self.unit_rounding, mass)
        return backward(part, self.discount, added, tolerance, self.unit_rounding)

    def sharpened(
        self, part: Chain, added: Floats, added_error: Floats | float, x: Floats, error: Floats, tolerance: float
    ) -> tuple[Floats, Floats]:
        """`totals`, with an error for each entry, so that a huge one does not blur the others."""
        unit = 2 * max(self.unit_rounding, self.policy.operator.rounding.unit)
        mass = self.longest if len(added) == self.blocks.size else self._longest(part, len(added))
        enclosure = Enclosure.of_chain(
            part, self.discount, added, unit, added_error, mass, leaks=bool(self.policy.ends)
        )
        return enclosure.sharpened(x, error, tolerance)

    def visits(self, first: Floats, tolerance: float) -> tuple[Floats, float]:
        """d = first + discount * P'd, and a bound on the sum of its errors."""
        visits = np.zeros(len(first))
        if not first.any():
            return visits, 0.0
        part, blocks = self.beyond(first)
        mass = self._longest(part, len(blocks))
        visits[blocks], error = forward(part, self.discount, first[blocks], tolerance, self.unit_rounding, mass)
        return visits, error
