"""Sets of states and actions in the fewest terms, for telling what two futures differ in."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._diagrams import Add
from .._model.facts import enough_facts
from .._model.sets import Cube
from .._model.start import Where
from .._rewards.breakdown import Breakdown
from .._values.values import CountedValues

_MOST_CASES, _MOST_TESTS, _LIKELY = 2, 3, 0.25


class Situation(NamedTuple):
    members: Add
    """Over the states and the selector, in the manager of the components."""
    cases: list[Cube] | None
    """Alternatives that say the same in all the states that can follow. None if that takes too many."""
    scenarios: range = range(0)
    """Those that it is made of, which are all of one component."""
    is_wider: bool = False
    """Whether it holds in some other states too."""


class Situations:
    """As seen from one place, after either of two actions."""

    def __init__(self, values: CountedValues | None, where: Where, breakdown: Breakdown, sides: Sequence[int]) -> None:
        """The `values` tell which states can follow, if that is known."""
        self._values, self._where, self._breakdown, self._sides = values, where, breakdown, sides
        self._components, self._manager = breakdown.components, breakdown.components.manager
        self._certain = where.certain

    def of(self, scenarios: range) -> Situation:
        return self._told(self.members(scenarios), scenarios)

    def members(self, scenarios: range) -> Add:
        """Of some neighbouring scenarios of one component."""
        diagram: Add = self._components.parts[self._components.owner[scenarios[0]]].diagram
        least, most = (float(self._components.leaves[scenarios[end]]) + diagram * 0 for end in (0, -1))
        return (1 - diagram.below(least)) * (1 - most.below(diagram))

    def outside(self, scenarios: range) -> Situation:
        """Of the others, if those are the component's best or worst."""
        first, end = self._components.first[self._components.owner[scenarios[0]] :][:2].tolist()
        return self.of(range(scenarios.stop, end) if scenarios.start == first else range(first, scenarios.start))

    def still_to_come(self, situation: Situation) -> Situation | None:
        """Without the tests that this state passes already, if it has one case and there are some."""
        if situation.members in self._breakdown.phrases.scenarios or not situation.cases or situation.cases[1:]:
            return None
        case, manager = situation.cases[0], self._manager
        rest = {x: values for x, values in case.items() if self._certain.get(x) not in values}
        tests = (manager.table([x], np.isin(range(manager.arities[x]), values)) for x, values in rest.items())
        members = math.prod(tests, start=manager.one)
        return Situation(members, [rest], situation.scenarios, True) if rest and members != situation.members else None

    def effort(self, situation: Situation) -> tuple[float, int]:
        """What it takes to read: its tests; and of those, the ones that the domain has no words for."""
        phrases = self._breakdown.phrases
        if situation.members in phrases.scenarios:
            return 1, 0
        if situation.cases is None:
            return np.inf, 0
        tests = [test for case in situation.cases for test in case.items() if test[0] != self._manager.selector]
        arities = self._manager.arities
        length = sum(min(len(values), arities[x] - len(values)) for x, values in tests) + len(situation.cases) - 1
        return length, sum(not phrases.has_words_for(x, values, arities[x]) for x, values in tests)

    def denials(self, situation: Situation) -> int:
        """Its tests that something is false."""
        values = self._components.model.names.values
        tests = (test for case in situation.cases or () for test in case.items() if test[0] < len(values))
        return sum(values[x][chosen[0]] in ("false", "no") for x, chosen in tests)

    def is_beside_the_point(self, situation: Situation) -> bool:
        """Whether it is of a named reward, but now comes down to just what another reward tests.

        Death ends the cost of frailty, but a lower chance of death does not tell that frailty costs more.
        """
        parts = self._components.parts
        own, tested = parts[self._components.owner[situation.scenarios[0]]], set[int]().union(*situation.cases or ())
        others = (part for part in parts if part is not own and tested == set(part.variables))
        return own.named and bool(tested) and tested < set(own.variables) and any(others)

    def holds_now(self, situation: Situation) -> bool:
        """At a belief, whether that is likely."""
        return self._where.mean(situation.members) >= _LIKELY

    def _told(self, members: Add, scenarios: range) -> Situation:
        """What can no longer change is left out, and so is a test on the action that all of them pass."""
        state, model, narrowed = self._certain, self._components.model, members
        for x in state.keys() & members.support():
            if model.moves.is_settled(x, state[x]):
                narrowed = narrowed.restrict(x, state[x])
        cubes, complete = self._breakdown.scenarios.cover_of(narrowed, _MOST_CASES + 1)
        every = self._manager.selector, self._components.earning_actions
        cases = [dict(test for test in cube.items() if test != every) for cube in cubes]
        found = cases if complete and len(cases) <= _MOST_CASES else None
        is_long = found is None or sum(map(len, cases)) > _MOST_TESTS
        if is_long and members not in self._breakdown.phrases.scenarios:
            found = self._among_the_reached(narrowed) or found
        return Situation(members, found, scenarios)

    def _among_the_reached(self, members: Add) -> list[Cube] | None:
        if self._manager.selector in members.support() or self._values is None or self._reached is None:
            return None
        dynamics, cases = self._values.dynamics, list[Cube]()
        (inside,) = dynamics.manager.transfer([members])
        left, outside = inside * self._reached, (1 - inside) * self._reached
        unread = set(range(dynamics.manager.n)) - set(inside.support())
        for x in unread:
            left, outside = left.max_over(x), outside.max_over(x)
        while not left.is_zero and len(cases) < _MOST_CASES:
            example = tuple(left.draw(np.zeros((1, dynamics.manager.n)))[0].tolist())
            facts = {x: example[x] for x in enough_facts(example, outside)}
            cases.append({x: (value,) for x, value in facts.items()})
            left *= 1 - dynamics.manager.cube(facts)
        return cases if left.is_zero and all(cases) else None

    @cached_property
    def _reached(self) -> Add | None:
        return None if self._values is None else self._values.reached(self._where, self._sides)
