"""Occupancy frequencies of scenarios (Khan, Poupart and Black, ICAPS 2009).

f(sc, a) is the expected discounted number of visits to scenario sc when a is taken first and a policy afterwards.
Backward, with a column for each scenario, F = visited now + discount * P F gives f at every state at once.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from .._diagrams import EPSILON, Add, Floats, Ints
from .._limits import progress, zeros
from .._rewards.components import Component, Components
from .chain import PolicyChain
from .fixed_point import backward
from .protocols import DecisionRule, Policy
from .records import DEFAULT_EPSILON, Shares, Visits

_SMALL = 1 << 21
"""A table of this many numbers is always worth keeping."""


class Frequencies:
    """Every scenario's frequency under one policy, so precise that their errors use little of `error_bound`."""

    def __init__(self, policy: Policy, components: Components, error_bound: float) -> None:
        stakes = float((components.leaves - components.floors[components.owner]).sum())
        tolerance = min(min(error_bound, DEFAULT_EPSILON) / 8 / max(stakes, float(np.finfo(float).tiny)), 1e-8)
        self._actions, self._components = policy.actions, components
        self._groups = [_Group(policy, *group, tolerance) for group in _groups(policy, components)]

    def at(self, state: Sequence[int], steps_left: int | None) -> Visits:
        parts = [group.at(state, steps_left) for group in self._groups]
        frequency = np.hstack([np.empty((self._actions, 0)), *(f for f, _ in parts)])
        error = np.broadcast_to(np.concatenate([np.empty(0), *(e for _, e in parts)]), frequency.shape)
        frequency[frequency <= error] = 0
        return Visits(frequency, 2 * error)

    def compared(
        self, state: Sequence[int], steps_left: int | None, groups: Sequence[Sequence[int]], actions: list[int]
    ) -> tuple[Shares, Visits]:
        visits, c = self.at(state, steps_left), self._components
        member = np.zeros((len(c.parts), len(groups)))
        for g, group in enumerate(groups):
            member[list(group), g] = 1
        stakes = member[c.owner] * c.leaves[:, None]
        errors = (visits.frequency_error + 4 * EPSILON * visits.frequency) @ np.abs(stakes)
        return Shares(visits.frequency @ stakes, errors, c.split_error(steps_left)), Visits(
            visits.frequency[actions], visits.frequency_error[actions]
        )

    def step_by_step(self, state: Sequence[int], action: int, steps_left: int | None, count: int) -> Floats:
        """The probability of each scenario at each of the first `count` steps: steps by scenarios."""
        count = count if steps_left is None else min(count, steps_left + 1)
        tables = [
            list(itertools.islice(group.probabilities(state, action, steps_left), count)) for group in self._groups
        ]
        return np.hstack([np.empty((count, 0)), *tables])


def _groups(policy: Policy, components: Components) -> Iterator[tuple[list[Component], list[list[Add]]]]:
    """Components share a chain, unless telling all their scenarios apart at once would take far more blocks."""
    manager, blocks = policy.operator.dynamics.manager, policy.operator.blocks
    most = max(1 << 12, 16 * blocks.size)
    every_state_is_few = policy.operator.states.total() <= 4 * most
    group: list[Component] = []
    numbers: list[list[Add]] = []
    joint = blocks
    for component in components.parts:
        ours = manager.transfer(component.scenario_numbers)
        if not every_state_is_few:
            joint = joint.refined(list(set(ours)))[0]
            if joint.size > most and group:
                yield group, numbers
                group, numbers, joint = [], [], blocks.refined(list(set(ours)))[0]
        group.append(component)
        numbers.append(ours)
    if group:
        yield group, numbers


class _Group:
    def __init__(self, policy: Policy, parts: list[Component], numbers: list[list[Add]], tolerance: float) -> None:
        self.objective, self.tolerance = policy.operator.dynamics.model.objective, tolerance
        function = {f: i for i, f in enumerate(dict.fromkeys(f for by_action in numbers for f in by_action))}
        lumping, table = policy.operator.lumped(policy, list(function))
        self.chain, self._table = PolicyChain(policy, lumping), table.astype(np.int32)
        self._function = np.array([[function[f] for f in by_action] for by_action in numbers]).T
        sizes = np.array([len(part.leaves) for part in parts])
        self._first, self.size = np.cumsum(sizes) - sizes, int(sizes.sum())
        self._is_reward = np.array([part.source == "reward" for part in parts])
        self._part = np.repeat(np.arange(len(parts)), sizes)
        # A component's frequencies sum to its mass, so one needs no column: the one whose error costs least.
        self._implied = self._first + [np.abs(part.leaves).argmin() for part in parts]
        self._counted = np.setdiff1d(np.arange(self.size), self._implied)
        self._column = np.full(self.size, -1)
        self._column[self._counted] = np.arange(len(self._counted))
        self._futures: dict[int | None, tuple[Floats, Floats]] = {}

    def scenarios(self, blocks: Ints, actions: Ints) -> Ints:
        """The scenario that each component is in, for each pair of a block and an action."""
        scenarios: Ints = self._table[blocks[:, None], self._function[actions]] + self._first
        return scenarios

    def at(self, state: Sequence[int], steps_left: int | None) -> tuple[Floats, Floats]:
        actions, columns = len(self._function), len(self._counted)
        if columns > 4 * actions + 64 and columns * self.chain.blocks.size > _SMALL // 32:
            return self.forward(state, steps_left)
        future, future_error = self._future(None if steps_left is None else steps_left - 1)
        frequency, every = np.zeros((actions, self.size)), np.arange(actions, dtype=np.int32)
        frequency[:, self._counted] = self.objective.discount * self.chain.transitions.expectations(state, future)
        here = np.full(actions, self.chain.blocks.block_of(state))
        frequency[every[:, None], self.scenarios(here, every)] += 1
        frequency[:, self._implied] = 0
        # Sums of positive terms have a relative error, so a tiny frequency with a horizon is as good as a large one.
        error = self.chain.unit_rounding * ((steps_left or 0) + 1) * frequency.max(axis=0)
        error[self._counted] += future_error
        masses = np.where(self._is_reward, self.objective.reward_mass(steps_left), self.objective.mass(steps_left))
        frequency[:, self._implied] = masses - np.add.reduceat(frequency, self._first, axis=1)
        error[self._implied] = np.add.reduceat(error, self._first) + 2 * EPSILON * masses
        return frequency, error

    # Backward

    def _future(self, steps_left: int | None) -> tuple[Floats, Floats]:
        """F by block and column under the policy, and for each column, the error of stopping the iteration."""
        if (known := self._futures.get(steps_left)) is None:
            known = self._without_horizon() if steps_left is None else self._with_horizon(steps_left)
            if known[0].size * len(self._futures) > 8 * _SMALL:
                self._futures = {}
            self._futures[steps_left] = known
        return known

    def _without_horizon(self) -> tuple[Floats, Floats]:
        progress("counting visits to scenarios")
        rule, step = self.chain.step(None)
        visited = self._visited(rule, np.arange(self.chain.blocks.size, dtype=np.int32))
        return backward(step, self.objective.discount, visited, self.tolerance, self.chain.unit_rounding)

    def _with_horizon(self, steps: int) -> tuple[Floats, Floats]:
        last, exact = (
            DecisionRule.certain(np.zeros(self.chain.blocks.size, dtype=np.int32)),
            np.zeros(len(self._counted)),
        )
        visited = self._visited(last, np.arange(self.chain.blocks.size, dtype=np.int32))
        future = visited * self._is_reward[self._part[self._counted]]  # the last state pays no cost
        for t in range(1, steps + 1):
            progress(f"counting visits to scenarios (step {t:,} of {steps:,})", t / steps)
            rule, step = self.chain.step(t)
            if rule is not last:
                changed = np.flatnonzero((rule.actions != last.actions).any(axis=1) | (t == 1)).astype(np.int32)
                visited[changed], last = self._visited(rule, changed), rule
            future = step.affine(visited, self.objective.discount, future)
            if future.size * steps <= _SMALL and steps <= 1000:
                self._futures[t] = future, exact
        return future, exact

    def _visited(self, rule: DecisionRule, blocks: Ints) -> Floats:
        """The probability of being in each column's scenario now, in each of these blocks."""
        visited = zeros(len(blocks), len(self._counted))
        for actions, probabilities in zip(rule.actions[blocks].T, rule.probabilities[blocks].T, strict=True):
            for columns in self._column[self.scenarios(blocks, actions)].T:
                rows = np.flatnonzero(columns >= 0)
                visited[rows, columns[rows]] += probabilities[rows]
        return visited

    # Forward

    def forward(self, state: Sequence[int], steps_left: int | None) -> tuple[Floats, Floats]:
        """The same as `at`, by one pass for each first action: cheaper when there are very many scenarios."""
        chain, discount = self.chain, self.objective.discount
        frequency, error = np.zeros((len(self._function), self.size)), 0.0
        for action, row in enumerate(frequency):
            if not chain.policy.operator.dynamics.allowed[action].at(state):
                continue
            steps = self.probabilities(state, action, steps_left)
            if steps_left is None:
                visits, missed = chain.visits(
                    chain.transitions.after(state, np.eye(len(frequency))[action]), self.tolerance
                )
                row += next(steps) + discount * self._tally(visits, None)
                error = max(error, missed)
            else:
                row += sum(discount**t * now for t, now in enumerate(steps))
                error = chain.unit_rounding * self.objective.reward_mass(steps_left) * (steps_left + 1)
        return frequency, np.full(self.size, error)

    def probabilities(self, state: Sequence[int], action: int, steps_left: int | None) -> Iterator[Floats]:
        """The probability of each scenario at each step."""
        now, block = np.zeros(self.size), self.chain.blocks.block_of(state)
        now[self.scenarios(np.array([block]), np.array([action]))] = 1
        yield now
        first = self.chain.transitions.after(state, (np.arange(len(self._function)) == action).astype(float))
        for left, distribution in self.chain.distributions(first, steps_left and steps_left - 1):
            yield self._tally(distribution, left)

    def _tally(self, weights: Floats, steps_left: int | None) -> Floats:
        """Each scenario's share of the weights on the blocks."""
        blocks = np.flatnonzero(weights).astype(np.int32)
        rule = self.chain.policy.rule(steps_left)[self.chain.policy_block[blocks]]
        tally = np.zeros(self.size)
        for actions, probabilities in zip(rule.actions.T, rule.probabilities.T, strict=True):
            shares = np.repeat(weights[blocks] * probabilities, len(self._first))
            tally += np.bincount(self.scenarios(blocks, actions).ravel(), shares, self.size)
        return tally * self._is_reward[self._part] if steps_left == 0 else tally
