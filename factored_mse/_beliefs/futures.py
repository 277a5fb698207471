"""What comes of each first action at a belief, when a controller takes over after it. All of it is exact."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from .._diagrams import EPSILON, Floats, Mask
from .._limits import checkpoint, progress
from .._model.names import State
from .._rewards.components import Components
from .._solving.passage import Passage
from .._solving.protocols import Chain, DecisionRule
from .._solving.records import Shares, Visits
from .._solving.scenario_table import ScenarioTable
from .controller import Controller, Look
from .pomdp import Place

_KEPT_NUMBERS, _NUMBERS_AT_ONCE, _QUICK_STEP = 1 << 25, 1 << 22, 1 << 19


class Outset(NamedTuple):
    """A belief, and the plan that follows each first action there."""

    place: Place
    look: Look

    @property
    def actions(self) -> list[int]:
        return list(np.flatnonzero(self.look.q > -np.inf).tolist())


class ControllerChain:
    """A controller's chain, entered from a belief."""

    def __init__(self, controller: Controller, outset: Outset) -> None:
        self.controller, self.outset = controller, outset
        self.size, self.unit_rounding, self.actions = controller.size, controller.unit_rounding, len(outset.look.q)
        self.gives_up, self.giving_up = np.zeros(controller.size, dtype=bool), None

    def after_each(self, _: object, actions: Sequence[int]) -> Floats:
        place, look = self.outset
        return np.column_stack([self.controller.first_step(place, a, look.successors[a]) for a in actions])

    def expectations(self, _: object, columns: Floats) -> Floats:
        (place, look), expected = self.outset, np.zeros((self.actions, columns.shape[1]))
        for action in self.outset.actions:
            blocks, weights = self.controller.kernel.first_step(place, action, look.successors[action])
            expected[action] = np.einsum("b,bc", weights, columns[blocks])
        return expected

    def together(self, actions: Sequence[int]) -> list[Sequence[int]]:
        most = max(_NUMBERS_AT_ONCE // self.size, 2)
        return [actions[first : first + most] for first in range(0, len(actions), most)]

    def matrix(self, steps_left: int | None) -> Chain:
        """A node knows its own steps left."""
        return self.controller

    def beyond(self, first: Floats) -> tuple[Chain, np.ndarray]:
        return self.controller.reached_from(np.flatnonzero(first).astype(np.int32))


class ControllerPassage(Passage):
    def __init__(self, chain: ControllerChain, holds: Mask) -> None:
        """`holds` is by state."""
        super().__init__(chain, chain.controller.by_block([holds] * chain.actions, holds))
        self._is_quick = chain.controller.kernel.work < _QUICK_STEP

    def is_settled_within(self, state: State, actions: Sequence[int], steps: int) -> bool:
        """On a large controller, finding out would take many times as long as the rest of an answer."""
        return self._is_quick and super().is_settled_within(state, actions, steps)


class ScenarioCounter:
    """The frequencies of some components' scenarios, under one controller."""

    def __init__(self, controller: Controller, components: Components, tolerance: float) -> None:
        """On a large controller, `tolerance` must bound the error of its values."""
        progress("counting visits to scenarios")
        self._controller, self._components, self._tolerance = controller, components, tolerance
        self._discount, self._size = controller.pomdp.discount, len(components.leaves)
        classes, parts, first = controller.pomdp.classes, components.parts, components.first.tolist()
        tabulate = cache(lambda numbers: classes.tabulate(numbers).astype(np.int32))
        self._numbers = [list(map(tabulate, part.scenario_numbers)) for part in parts]
        """By component, action and state."""
        by_block = np.zeros((controller.size, len(parts) or 1), dtype=np.int32)
        # The last state pays no cost, so it is in one more scenario, which is dropped.
        scenarios, offsets = list[int](), list[int]()
        for c, (part, by_action) in enumerate(zip(parts, self._numbers, strict=True)):
            at_the_end = np.full_like(by_action[0], len(part.leaves)) if part.source == "cost" else by_action[0]
            by_block[:, c] = controller.by_block(by_action, at_the_end)
            offsets.append(len(scenarios))
            scenarios += [*range(first[c], first[c + 1]), self._size]
        columns, starts = (np.array([list(each)], dtype=np.int32) for each in (range(len(parts)), offsets))
        self._table = ScenarioTable(by_block, columns, starts, np.array(scenarios, dtype=np.int32), self._size + 1)
        self._futures: dict[bytes, tuple[Floats, Floats]] = {}

    def shares(self, outset: Outset, groups: Sequence[Sequence[int]], steps_left: int | None) -> Shares:
        components, group_of = self._components, np.empty(len(self._numbers), dtype=np.int32)
        for g, group in enumerate(groups):
            group_of[list(group)] = g
        column, split_error = group_of[components.owner], self._split_error(steps_left)
        if not self._controller.is_large or not groups:
            tolerance = self._tolerance / max(len(groups), 1)
            return Shares(*self._backward(outset, column, components.leaves, tolerance), split_error)
        # Shares sum to q, so the largest group needs no column.
        implied = int(np.bincount(column, np.abs(components.leaves)).argmax())
        others = np.where(column == implied, -1, column - (column > implied)).astype(np.int32)
        share, error = self._backward(outset, others, components.leaves, self._tolerance)
        rest = np.nan_to_num(outset.look.q, neginf=0) - share.sum(axis=1)
        bound = error.sum(axis=1) + self._tolerance + split_error
        return Shares(np.insert(share, implied, rest, axis=1), np.insert(error, implied, bound, axis=1), split_error)

    def frequencies(self, outset: Outset, steps_left: int | None) -> Visits:
        """After every allowed action."""
        components = self._components
        stakes = float((components.leaves - components.floors[components.owner]).sum())
        tolerance = min(self._tolerance / max(stakes, 1e-300), 1e-3 if self._controller.is_large else 1e-8)
        if self._size > 3 * len(outset.actions):
            some = self.after(outset, outset.actions, steps_left, tolerance)
            frequency, error = np.zeros((2, len(outset.look.q), self._size))
            frequency[outset.actions], error[outset.actions] = some.frequency, some.frequency_error
            return Visits(frequency, error, some.split_error)
        each = np.arange(self._size, dtype=np.int32)
        if self._size * self._controller.size <= _KEPT_NUMBERS:
            return self._visits(*self._backward(outset, each, np.ones(self._size), tolerance), steps_left)
        columns = ((each == scenario).astype(np.int32) - 1 for scenario in each)
        found = [self._backward(outset, column, np.ones(self._size), tolerance, keep=False) for column in columns]
        frequency, error = np.concatenate(found, axis=2)
        return self._visits(frequency, error, steps_left)

    def after(self, outset: Outset, actions: Sequence[int], steps_left: int | None, tolerance: float) -> Visits:
        """After just these."""
        frequency, chain = self._now(outset.place, actions), ControllerChain(self._controller, outset)
        error = np.zeros_like(frequency)
        for row, action in enumerate(actions):
            progress("counting visits to scenarios")
            visits, error[row] = self._controller.visits(chain.after_each(None, [action])[:, 0], tolerance)
            frequency[row] += self._discount * self._tally(visits[:, None])[0]
        return self._visits(frequency, error + 4 * EPSILON * frequency, steps_left)

    def probabilities(self, outset: Outset, actions: Sequence[int]) -> Iterator[Floats]:
        """At each step, the probability of each scenario after each of a few first actions."""
        yield self._now(outset.place, actions)
        distributions = ControllerChain(self._controller, outset).after_each(None, actions)
        while True:
            checkpoint()
            yield self._tally(distributions)
            distributions = self._controller.spread(distributions)

    def _backward(
        self, outset: Outset, column: np.ndarray, amount: Floats, tolerance: float, *, keep: bool = True
    ) -> tuple[Floats, Floats]:
        """By first action, the discounted total of each column, and its error. A scenario adds to one, or to -1."""
        controller, width = self._controller, int(column.max(initial=-1)) + 1
        sums, errors = np.zeros((2, len(outset.look.q), width))
        if not width:
            return sums, errors
        if (known := self._futures.get(key := column.tobytes() + amount.tobytes())) is None:
            progress("counting visits to scenarios")
            anything = DecisionRule.certain(np.zeros(controller.size, dtype=np.uint16))
            added = self._table.added(
                None, anything, np.append(column, np.int32(-1)), np.append(amount, 0), range(len(self._numbers))
            )
            known = controller.totals(added, tolerance)
            has_room = known[0].size + sum(kept.size for kept, _ in self._futures.values()) <= _KEPT_NUMBERS
            if keep:
                self._futures = (self._futures if has_room else {}) | {key: known}
        now = self._now(outset.place, outset.actions)
        sums[outset.actions] = [np.bincount(column + 1, row * amount, width + 1)[1:] for row in now]
        sums += self._discount * ControllerChain(controller, outset).expectations(None, known[0])
        sizes = np.abs(sums) + (np.bincount(column + 1, np.abs(amount), width + 1)[1:] if amount.min() < 0 else 0)
        return sums, known[1] + controller.unit_rounding * sizes

    def _now(self, place: Place, actions: Sequence[int]) -> Floats:
        states, now = self._controller.pomdp.numbers(place), np.zeros((len(actions), self._size))
        for row, action in zip(now, actions, strict=True):
            for first, by_action in zip(self._components.first.tolist(), self._numbers, strict=False):
                row += np.bincount(first + by_action[action][states], place.weights, self._size)
        return now

    def _tally(self, weights: Floats) -> Floats:
        return self._table.totals(weights, None)[:, :-1]

    def _visits(self, frequency: Floats, error: Floats, steps_left: int | None) -> Visits:
        return Visits(np.where(frequency <= error, 0, frequency), 2 * error, self._split_error(steps_left))

    def _split_error(self, steps_left: int | None) -> float:
        return self._components.step_split_error * self._components.model.timing.reward_mass(steps_left)
