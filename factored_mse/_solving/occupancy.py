"""Occupancy frequencies of scenarios (Khan, Poupart and Black, ICAPS 2009).

f(sc, a) is the expected discounted number of visits to scenario sc, when a is taken first and a policy afterwards.
With P the policy's transitions, there are two ways to find it:

    backward   F = 1[sc] + discount * P F       gives one scenario's frequency at every state
    forward    d = P_a(s) + discount * P'd      gives every scenario's after one action, as 1[sc](s) + discount * d(sc)
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._diagrams import EPSILON, Add, Floats, Ints, Mask
from .._limits import progress, zeros
from .._model.names import State
from .._rewards.components import Component
from .chain import PolicyChain
from .protocols import Chain, DecisionRule, DecisionRules
from .scenario_table import ScenarioTable

_WORTH_KEEPING = 1 << 21
"""A table of this many numbers."""


class Tally(NamedTuple):
    """For each scenario, the column that a visit adds to (or -1 for none), and how much it adds."""

    column: tuple[int, ...]
    amount: tuple[float, ...]


class VisitCounter:
    """Results come by first action, with a bound on the error of each entry."""

    def __init__(self, policy: DecisionRules, parts: list[Component], numbers: list[list[Add]], by_state: bool) -> None:
        """`numbers[c][a]` gives the scenario of component c in each state, under action a.

        With `by_state`, errors are bounded for each state and scenario apart, at some cost.
        """
        self._by_state = by_state
        self._timing, self._actions = policy.operator.dynamics.model.timing, policy.actions
        sizes = np.array([len(part.leaves) for part in parts])
        lumping, self._table = ScenarioTable.of(policy, numbers, sizes.tolist())
        self.chain = PolicyChain(policy, lumping)
        self._by_action = [c for c, by_action in enumerate(numbers) if len(set(by_action)) > 1]
        """The components whose scenario depends on the action."""
        self._first, self.size = (np.cumsum(sizes) - sizes).astype(np.int32), int(sizes.sum())
        self._is_reward = np.repeat([part.source == "reward" for part in parts], sizes)
        # A component's frequencies sum to its mass, so one needs no column: the one whose error costs least.
        self._implied = self._first + [np.abs(part.leaves).argmin() for part in parts]
        self._implied = self._implied[:0] if by_state or policy.ends else self._implied
        self._counted = np.setdiff1d(np.arange(self.size), self._implied)
        self.free_scenarios = len(self._counted)
        self._futures: dict[tuple[Tally, float, int | None], tuple[Floats, Floats]] = {}

    # Backward

    def backward_frequencies(self, state: State, steps_left: int | None, tolerance: float) -> tuple[Floats, Floats]:
        future = self._future(self._visits, tolerance, steps_left and steps_left - 1)
        frequency, error = np.zeros((2, self._actions, self.size))
        frequency[:, self._counted], error[:, self._counted] = self._from_future(
            state, steps_left, self._visits, future
        )
        if not len(self._implied):
            return frequency, error
        masses = np.where(
            self._is_reward[self._first], self._timing.reward_mass(steps_left), self._timing.mass(steps_left)
        )
        frequency[:, self._implied] = masses - np.add.reduceat(frequency, self._first, axis=1)
        error[:, self._implied] = np.add.reduceat(error, self._first, axis=1) + 2 * EPSILON * masses
        return frequency, error

    def backward(self, state: State, steps_left: int | None, tally: Tally, tolerance: float) -> tuple[Floats, Floats]:
        """The expected discounted tally, from one state. With no horizon, only blocks that can follow take part."""
        if steps_left is not None:
            return self._from_future(state, steps_left, tally, self._future(tally, tolerance, steps_left - 1))
        following = self.chain.transitions.after(state, np.ones(self._actions))
        following[self.chain.blocks.block_of(state)] += not following.any()
        part, blocks = self.chain.beyond(following)
        sums, errors = self._without_horizon(tally, tolerance, part, blocks)
        future = zeros(self.chain.blocks.size, len(errors))
        future[blocks] = sums
        return self._from_future(state, None, tally, (future, errors))

    def _from_future(
        self, state: State, steps_left: int | None, tally: Tally, later: tuple[Floats, Floats]
    ) -> tuple[Floats, Floats]:
        """F = what is added now + discount * P F."""
        future, future_error = later
        here = np.full(self._actions, self.chain.blocks.block_of(state), dtype=np.int32)
        now = self._added(tally, here, DecisionRule.certain(np.arange(self._actions, dtype=np.int32)))
        if future_error.ndim > 1:
            future_error = self.chain.transitions.expectations(state, future_error)
        sums = now + self._timing.discount * self.chain.transitions.expectations(state, future)
        # Sums of positive terms have a relative error, so a tiny frequency with a horizon is as good as a large one.
        if min(tally.amount) >= 0:
            sizes = sums
        elif self._timing.is_goal:
            sizes = np.abs(now) + self.chain.transitions.expectations(state, np.abs(future))
        else:
            sizes = np.abs(now) + self._largest(tally) * self._timing.reward_mass(steps_left)
        return sums, self.chain.unit_rounding * ((steps_left or 0) + 1) * sizes + future_error

    def mass(self, steps_left: int | None) -> float:
        """A bound on the discounted number of states in a run."""
        return 1 + self.chain.longest if self._timing.is_goal else self._timing.reward_mass(steps_left)

    @cached_property
    def _visits(self) -> Tally:
        column = np.full(self.size, -1)
        column[self._counted] = np.arange(len(self._counted))
        return Tally(tuple(column.tolist()), (1.0,) * self.size)

    def _largest(self, tally: Tally) -> Floats:
        """The most that one step can add to each column."""
        column, sizes = np.array(tally.column)[self._first], np.maximum.reduceat(np.abs(tally.amount), self._first)
        return np.bincount(column[column >= 0], sizes[column >= 0]).astype(float)

    def _future(self, tally: Tally, tolerance: float, steps_left: int | None) -> tuple[Floats, Floats]:
        """F by block and column under the policy, and the error of stopping the iteration, by column or by both."""
        if (known := self._futures.get(key := (tally, tolerance, steps_left))) is None:
            if steps_left is None:
                every = np.arange(self.chain.blocks.size, dtype=np.int32)
                known = self._without_horizon(tally, tolerance, self.chain.step(None)[1], every)
            else:
                known = self._with_horizon(tally, tolerance, steps_left)
            if known[0].size * len(self._futures) > 8 * _WORTH_KEEPING:
                self._futures = {}
            self._futures[key] = known
        return known

    def _without_horizon(self, tally: Tally, tolerance: float, part: Chain, blocks: Ints) -> tuple[Floats, Floats]:
        progress("counting visits to scenarios")
        added = self._added(tally, blocks, self.chain.step(None)[0][blocks])
        sums, errors = self.chain.totals(part, added, tolerance)
        if self._by_state:
            sums, errors = self.chain.sharpened(part, added, 0, sums, errors, tolerance)
        return np.maximum(sums, 0) if self._by_state else sums, errors

    def _with_horizon(self, tally: Tally, tolerance: float, steps: int) -> tuple[Floats, Floats]:
        last = DecisionRule.certain(np.zeros(self.chain.blocks.size, dtype=np.uint8))
        if self.chain.policy.ends:
            last = DecisionRule(last.actions, np.where(self.chain.ended, self.chain.end_visits[0], 1.0)[:, None])
        rewards_only = Tally(tally.column, tuple(np.where(self._is_reward, tally.amount, 0).tolist()))
        future, last = self._added(rewards_only, None, last), self.chain.rule(1)
        added = self._added(tally, None, last)
        exact, follows_rule = np.zeros(future.shape[1]), not set(self._by_action).isdisjoint(self._counting(tally))
        for t in range(1, steps + 1):
            progress(f"counting visits to scenarios (step {t:,} of {steps:,})", t / steps)
            rule, step = self.chain.step(t)
            if rule is not last and (follows_rule or self.chain.policy.ends):
                if np.count_nonzero(differs := rule.differs_from(last)) > len(added) / 8:
                    del added
                    added = self._added(tally, None, rule)
                else:
                    changed = np.flatnonzero(differs).astype(np.int32)
                    added[changed] = self._added(tally, changed, rule[changed])
            future, last = step.affine(added, self._timing.discount, future), rule
            if future.size * steps <= _WORTH_KEEPING and steps <= 1000:
                self._futures[tally, tolerance, t] = future, exact
        return future, exact

    def _counting(self, tally: Tally) -> list[int]:
        """The components that add anything."""
        adds = (np.array(tally.column) >= 0) & (np.array(tally.amount) != 0)
        return list(np.flatnonzero(np.logical_or.reduceat(adds, self._first)).tolist())

    def _added(self, tally: Tally, blocks: Ints | None, rule: DecisionRule) -> Floats:
        """What one step adds to each column, in each of these blocks or in all. The rule is for just those."""
        column, amount = np.array(tally.column, dtype=np.int32), np.array(tally.amount, dtype=float)
        return self._table.added(blocks, rule, column, amount, self._counting(tally))

    # Forward

    def forward(
        self, state: State, steps_left: int | None, actions: list[int], tolerance: float
    ) -> tuple[Floats, Floats]:
        """The frequencies after these actions, and 0 after the others."""
        (frequency, error), discount = np.zeros((2, self._actions, self.size)), self._timing.discount
        frequency[actions] = self._now(state, actions)
        if steps_left is not None:
            for group in self.chain.together(actions):
                frequency[group] += self._later(state, group, steps_left)
            rounding = (self.chain.unit_rounding + EPSILON) * (steps_left + 1) + EPSILON * self.chain.blocks.size
            return frequency, frequency * rounding
        for action in actions:
            progress("counting visits to scenarios")
            visits, error[action] = self.chain.visits(first := self.chain.after(state, action), tolerance)
            if self._by_state:
                possible = np.bincount(self.chain.beyond(first)[1], minlength=len(first)).astype(float)
                error[action] *= self._tally(possible[:, None], None)[0] > 0
            frequency[action] += discount * self._tally(visits[:, None], None)[0]
        return frequency, error

    def probabilities(self, state: State, actions: Sequence[int], steps_left: int | None) -> Iterator[Floats]:
        """At each step, the probability of each scenario after each of a few first actions."""
        yield self._now(state, actions)
        steps = self.chain.distributions(self.chain.after_each(state, actions), steps_left and steps_left - 1)
        yield from (self._tally(distributions, left) for left, distributions in steps)

    def _now(self, state: State, actions: Sequence[int]) -> Floats:
        """For each action, 1 for the scenarios of this step."""
        here = np.full(len(actions), self.chain.blocks.block_of(state), dtype=np.int32)
        each = Tally(tuple(range(self.size)), (1.0,) * self.size)
        return self._added(each, here, DecisionRule.certain(np.array(actions, dtype=np.int32)))

    def _later(self, state: State, actions: Sequence[int], steps_left: int) -> Floats:
        """The frequencies from the second step on. A block's visits are tallied only when its choice changes."""
        frequency, visits = np.zeros((len(actions), self.size)), zeros(self.chain.blocks.size, len(actions))
        weight, last = 1.0, self.chain.rule(steps_left - 1)
        for left, distributions in self.chain.distributions(self.chain.after_each(state, actions), steps_left - 1):
            progress("counting visits to scenarios", 1 - (left or 0) / steps_left)
            weight *= self._timing.discount
            if left == 0:
                frequency += weight * self._tally(distributions, 0)
                break
            if (rule := self.chain.step(left)[0]) is not last and self._by_action:
                frequency, last = frequency + self._cashed(visits, last, rule.differs_from(last)), rule
            visits += distributions if weight == 1 else weight * distributions
        return frequency + self._table.totals(visits, last)

    def _cashed(self, visits: Floats, rule: DecisionRule, blocks: Mask) -> Floats:
        """Tallies the visits to at least these blocks, and sets those to 0."""
        if np.count_nonzero(blocks) > len(blocks) / 8:
            tally, visits[:] = self._table.totals(visits, rule), 0
            return tally
        some = np.flatnonzero(blocks).astype(np.int32)
        tally, visits[some] = self._table.totals(visits, rule[some], some), 0
        return tally

    def _tally(self, weights: Floats, steps_left: int | None) -> Floats:
        """Each scenario's share of each column of weights on the blocks. The last state pays no cost."""
        if steps_left != 0:
            return self._table.totals(weights, self.chain.rule(steps_left))
        rewards = np.flatnonzero(self._is_reward[self._first]).tolist()
        return self._table.totals(weights, self.chain.rule(0), components=rewards)
