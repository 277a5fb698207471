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
from .records import DEFAULT_EPSILON, Accuracy, QValues, Shares, Visits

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
        self._last: tuple[object, Visits] | None = None

    @property
    def chains(self) -> list[PolicyChain]:
        return [counter.chain for counter in self._counters]

    def at(self, state: State, steps_left: int | None) -> Visits:
        """After every allowed action."""
        if (last := self._last) is None or last[0] != (state, steps_left):
            last = self._last = (state, steps_left), self._counted_at(state, steps_left)
        return last[1]

    def _counted_at(self, state: State, steps_left: int | None) -> Visits:
        allowed = [a for a, where in enumerate(self._policy.operator.dynamics.allowed) if where.at(state)]
        parts = []
        for counter in self._counters:
            if _is_small(counter, 4 * self._policy.actions + 64):
                parts.append(counter.backward_frequencies(state, steps_left, self._tolerance))
            else:
                parts.append(counter.forward(state, steps_left, allowed, self._tolerance))
        return self._joined(parts, steps_left)

    def shares(self, state: State, steps_left: int | None, groups: Sequence[Sequence[int]], found: QValues) -> Shares:
        """Of some groups of components, under every action. With many scenarios, a group takes only one column."""
        components, group_of = self._components, np.empty(len(self._components.parts), dtype=np.intp)
        for g, group in enumerate(groups):
            group_of[list(group)] = g
        column, split_error = group_of[components.owner], self._split_error(steps_left)
        if self._has_few_scenarios:
            visits = self.at(state, steps_left)
            errors = (visits.frequency_error + 4 * EPSILON * visits.frequency) * np.abs(components.leaves)
            share, error = (_summed(x, column, len(groups)) for x in (visits.frequency * components.leaves, errors))
            return Shares(share, error, split_error)
        # Shares sum to Q. Where that is as precise as they are, the largest group needs no column.
        implied = int(np.bincount(column, np.abs(components.leaves)).argmax())
        shortfall = None if split_error else self._shortfall(found.accuracy, steps_left)
        if shortfall is not None:
            column = np.where(column == implied, -1, column)
        (share, error), first = np.zeros((2, self._policy.actions, len(groups))), 0
        for counter in self._counters:
            ours, first = slice(first, first + counter.size), first + counter.size
            if (present := np.setdiff1d(column[ours], [-1])).size:
                own_column = np.where(column[ours] < 0, -1, present.searchsorted(column[ours]))
                tally = Tally(tuple(own_column.tolist()), tuple(components.leaves[ours].tolist()))
                sums, errors = counter.backward(state, steps_left, tally, self._spare / len(groups))
                share[:, present] += sums
                error[:, present] += errors
        for action, q in found.q.items() if shortfall is not None else ():
            rest, bound = q - share[action].sum(), error[action].sum() + found.q_error[action] + shortfall
            share[action, implied], error[action, implied] = (rest, bound) if abs(rest) > bound else (0, 2 * bound)
        return Shares(share, error, split_error)

    def _shortfall(self, accuracy: Accuracy, steps_left: int | None) -> float | None:
        """How much less than Q the policy may earn, by its margins at each step; or None, unless that is rounding."""
        rounding, timing = self._policy.operator.rounding, self._policy.operator.dynamics.model.timing
        is_exact = steps_left is not None and accuracy.iterations in (0, timing.horizon) and not accuracy.coarse
        if not is_exact or accuracy.soonest or rounding.sizes.are_wide:
            return None
        return 3 * accuracy.value_error + accuracy.error_bound * (rounding.discount < 1)

    def after(self, state: State, steps_left: int | None, actions: list[int], gap: float) -> Visits:
        """The frequencies after just these actions, precisely enough to tell apart shares that differ by `gap`."""
        if self._has_few_scenarios:
            visits = self.at(state, steps_left)
        else:
            scale = max(float(np.ptp(self._components.leaves)), 1e-300)
            tolerance = max(_TOLD_TO * min(gap / scale, 1), self._tolerance)
            parts = [counter.forward(state, steps_left, actions, tolerance) for counter in self._counters]
            visits = self._joined(parts, steps_left)
        return Visits(visits.frequency[actions], visits.frequency_error[actions], visits.split_error)

    def step_by_step(self, state: State, actions: Sequence[int], steps_left: int | None, count: int) -> Floats:
        """The probability of each scenario at each of the first `count` steps: by first action, step and scenario."""
        count = count if steps_left is None else min(count, steps_left + 1)
        steps = (counter.probabilities(state, actions, steps_left) for counter in self._counters)
        parts = (np.stack(list(itertools.islice(each, count)), axis=1) for each in steps)
        return np.concatenate([np.empty((len(actions), count, 0)), *parts], axis=2)

    @property
    def _has_few_scenarios(self) -> bool:
        """So few that all are counted, for all states, whatever is asked."""
        return self._by_state or all(_is_small(each, each.chain.transitions.cheap_columns) for each in self._counters)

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
