"""All the occupancy frequencies of one policy: which pass of `occupancy.py` to take, for what, and how precisely."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from .._diagrams import EPSILON, Add, Floats
from .._model.names import State
from .._rewards.components import Component, Components
from .chain import PolicyChain
from .occupancy import Tally, VisitCounter
from .protocols import DecisionRules
from .records import DEFAULT_EPSILON, Shares, Visits

_SMALL_TABLE = 1 << 16
_USUAL_ROUNDING = 64 * EPSILON
_TOLD_TO = 1e-4
"""Frequencies that are only told, and enter no proof, need no more than this share of the gap between the actions."""


def spare_error(policy: DecisionRules, error_bound: float) -> float:
    """What a policy's values and frequencies may add. Beside huge values, small ones have a far smaller bound."""
    sizes = policy.operator.rounding.sizes
    return min(error_bound, DEFAULT_EPSILON * (sizes.smallest / 100 if sizes.are_wide else 1)) / 8


class Frequencies:
    """Every scenario's frequency under one policy, so precise that their errors use little of `error_bound`."""

    def __init__(self, policy: DecisionRules, components: Components, error_bound: float) -> None:
        self._policy, self._components, self._spare = policy, components, spare_error(policy, error_bound)
        stakes = float((components.leaves - components.floors[components.owner]).sum())
        self._tolerance = min(self._spare / max(stakes, float(np.finfo(float).tiny)), 1e-8)
        mass = policy.operator.dynamics.model.timing.whole_mass
        wide = policy.operator.rounding.sizes.are_wide
        self._by_state = wide and _USUAL_ROUNDING * mass**2 > self._tolerance
        """Whether a huge reward needs each frequency to have its own error, which is 0 for what cannot happen."""
        self._counters = [VisitCounter(policy, *group, self._by_state) for group in _groups(policy, components)]

    @property
    def chains(self) -> list[PolicyChain]:
        return [counter.chain for counter in self._counters]

    def at(self, state: State, steps_left: int | None) -> Visits:
        """After every allowed action."""
        allowed = [a for a, where in enumerate(self._policy.operator.dynamics.allowed) if where.at(state)]
        parts = []
        for counter in self._counters:
            if _is_small(counter, 4 * self._policy.actions + 64):
                parts.append(counter.backward_frequencies(state, steps_left, self._tolerance))
            else:
                parts.append(counter.forward(state, steps_left, allowed, self._tolerance))
        return self._joined(parts, steps_left)

    def compared(
        self, state: State, steps_left: int | None, groups: Sequence[Sequence[int]], actions: list[int]
    ) -> tuple[Shares, Visits]:
        """The shares of some groups of components under every action, and the frequencies under just these.

        With many scenarios, that takes only a backward pass for each group and a forward one for each action.
        """
        components, group_of = self._components, np.empty(len(self._components.parts), dtype=np.intp)
        for g, group in enumerate(groups):
            group_of[list(group)] = g
        column, split_error = group_of[components.owner], self._split_error(steps_left)
        if self._by_state or all(
            _is_small(counter, counter.chain.transitions.cheap_columns) for counter in self._counters
        ):
            visits = self.at(state, steps_left)
            errors = (visits.frequency_error + 4 * EPSILON * visits.frequency) * np.abs(components.leaves)
            share, error = (_summed(x, column, len(groups)) for x in (visits.frequency * components.leaves, errors))
        else:
            (share, error), first = np.zeros((2, self._policy.actions, len(groups))), 0
            for counter in self._counters:
                ours, first = slice(first, first + counter.size), first + counter.size
                present, own_column = np.unique(column[ours], return_inverse=True)
                tally = Tally(tuple(own_column.tolist()), tuple(components.leaves[ours].tolist()))
                sums, errors = counter.backward(state, steps_left, tally, self._spare / len(groups))
                share[:, present] += sums
                error[:, present] += errors
            gap = np.abs(share[actions[:1]] - share[actions[1:]]).sum() / max(np.ptp(components.leaves), 1e-300)
            tolerance = max(_TOLD_TO * min(float(gap), 1), self._tolerance)
            parts = [counter.forward(state, steps_left, actions, tolerance) for counter in self._counters]
            visits = self._joined(parts, steps_left)
        pair = Visits(visits.frequency[actions], visits.frequency_error[actions], split_error)
        return Shares(share, error, split_error), pair

    def step_by_step(self, state: State, action: int, steps_left: int | None, count: int) -> Floats:
        """The probability of each scenario at each of the first `count` steps: steps by scenarios."""
        count = count if steps_left is None else min(count, steps_left + 1)
        steps = (counter.probabilities(state, [action], steps_left) for counter in self._counters)
        return np.hstack([np.empty((count, 0)), *(np.vstack(list(itertools.islice(each, count))) for each in steps)])

    def _split_error(self, steps_left: int | None) -> float:
        each_step = self._components.step_split_error
        return each_step and each_step * max((counter.mass(steps_left) for counter in self._counters), default=0)

    def _joined(self, parts: list[tuple[Floats, Floats]], steps_left: int | None) -> Visits:
        frequency, error = (
            np.hstack([np.empty((self._policy.actions, 0)), *(part[i] for part in parts)]) for i in (0, 1)
        )
        frequency[frequency <= error] = 0
        return Visits(frequency, 2 * error, self._split_error(steps_left))


def _is_small(counter: VisitCounter, columns: int) -> bool:
    """Whether to count for all states at once. Towards a goal, a run visits few of them."""
    columns = 0 if counter.chain.policy.operator.dynamics.model.timing.is_goal else columns
    return counter.free_scenarios <= columns or counter.free_scenarios * counter.chain.blocks.size <= _SMALL_TABLE


def _summed(by_scenario: Floats, column: NDArray[np.intp], columns: int) -> Floats:
    return np.array([np.bincount(column, row, columns) for row in by_scenario], dtype=float)


def _groups(policy: DecisionRules, components: Components) -> Iterator[tuple[list[Component], list[list[Add]]]]:
    """Components share a chain, unless telling all their scenarios apart at once would take far more blocks."""
    dynamics, blocks = policy.operator.dynamics, policy.operator.blocks
    manager, deciding = dynamics.manager, dynamics.deciding
    most = max(1 << 12, 16 * blocks.size) if deciding == manager.one else 4 * blocks.size
    every_state_is_few = policy.operator.states.total() <= 4 * max(most, 1 << 12)
    group: list[Component] = []
    numbers: list[list[Add]] = []
    joint = blocks
    for component in components.parts:
        ours = manager.transfer(component.scenario_numbers)
        ours = [numbers * deciding for numbers in ours] if component.source == "cost" else ours
        if not every_state_is_few:
            joint = joint.refined(list(set(ours)))[0]
            if joint.size > most and group:
                yield group, numbers
                group, numbers, joint = [], [], blocks.refined(list(set(ours)))[0]
        group.append(component)
        numbers.append(ours)
    if group:
        yield group, numbers
