"""What a topic's gain or loss consists of, as quantities that an expert would ask for, each under two actions.

The shares prove which action is better. A quantity is only chosen to tell a share, so it must lean the same way.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from .._diagrams import Floats
from .._errors import MemoryLimitError
from .._model.start import Where
from .._rewards.breakdown import Breakdown
from .._rewards.components import GIVING_UP, Components
from .._rewards.topics import stem
from .._values.values import CountedValues
from .._values.verdict import Decision
from .contrast import Difference, differences
from .happenings import SELDOM, Happenings
from .quantity import Quantity, differ, relative
from .situations import Situation, Situations

_MOST_OF_IT, _MOST_STRANDS, _WORTH_TELLING = 0.6, 3, 0.2
_AN_OFFSET, _NEGLIGIBLE = 0.05, 0.001
"""Shares of what speaks for the topic's gain."""


class _Strand(NamedTuple):
    """A part of a topic's gain that one quantity may tell."""

    worth: float
    quantity: Callable[[], Quantity | None]


class _Level(NamedTuple):
    """The scenarios in which a component is at least so good, or at least so bad."""

    scenarios: range
    worth: float
    """The difference in their frequency, times the step up or down to them."""


class Quantities:
    """Of one action against another."""

    def __init__(self, values: CountedValues, decision: Decision, breakdown: Breakdown, sides: tuple[int, int]) -> None:
        visits = values.compared(decision, breakdown.components, sides)
        self._values, self._where, self._breakdown, self._sides = values, decision.where, breakdown, sides
        self._components, self._frequency = breakdown.components, visits.frequency
        self._situations = Situations(values, decision.where, breakdown, sides)
        (ours, theirs), error = visits.frequency, visits.frequency_error.sum(axis=0)
        self._bases, self._differences = differences(self._components, ours, theirs, error)
        self._change = np.where(np.abs(ours - theirs) > error, ours - theirs, 0)
        timing = self._components.model.timing
        self._window, self._fading = timing.window(self._where.steps_left), 1 - timing.discount
        self._happenings = Happenings(values, decision.where, breakdown, sides, self._situations)

    def of(self, topic: int, gain: float) -> tuple[list[Quantity], bool]:
        """Those that tell most of the gain, or of the loss; and then the largest that go the other way.

        Also gives whether something that goes the other way is left untold.
        """
        members = list(self._breakdown.topics[topic].components)
        try:
            whole = self._as_a_whole(members, gain, cancels=self._breakdown.topics[topic].cancels)
            return ([whole], False) if whole else self._by_strands(members, np.sign(gain))
        except MemoryLimitError:
            return [self._in_all(members)], True

    def _by_strands(self, members: list[int], sign: float) -> tuple[list[Quantity], bool]:
        strands = sorted(self._strands(members), key=lambda strand: -sign * strand.worth)
        to_tell, told, found = sum(max(sign * strand.worth, 0) for strand in strands), 0.0, list[Quantity]()
        for worth, quantity in strands[:_MOST_STRANDS]:
            if told < _MOST_OF_IT * to_tell and sign * worth > _WORTH_TELLING * told and (each := quantity()):
                found, told = [*found, each], told + sign * worth
        adverse = [strand for strand in strands[::-1] if -sign * strand.worth > _NEGLIGIBLE * to_tell]
        if told < to_tell / 2 or not found:
            return [self._in_all(members), *(each for each in found[:1] if each.kind != "in_all")], bool(adverse)
        offsets = [
            each for worth, quantity in adverse[:2] if abs(worth) > _AN_OFFSET * to_tell and (each := quantity())
        ]
        return found + offsets, len(offsets) < len(adverse)

    def _as_a_whole(self, members: list[int], gain: float, *, cancels: bool) -> Quantity | None:
        """The length of the run, if nearly all steps earn the same; or an amount that has a unit, or no true parts."""
        components = self._components
        if not components.fixed_mass:
            own = [self._scenarios(c) for c in members]
            paid = self._frequency.sum(axis=0) * (components.leaves != 0)
            usual = sum(components.leaves[span[paid[span].argmax()]] for span in own)
            by_length = usual * self._change[own[0]].sum()
            if abs(by_length - gain) < 0.1 * abs(gain) and (length := self._run_length(members[0], gain, usual)):
                return length
        is_paid = all(components.parts[c].tests_action for c in members) and not self._giving_up(members, gain)
        if is_paid and self._breakdown.phrases.units.value and components.fixed_mass:
            whole, now = self._in_all(members), self._now(members, gain)
            return now if now and np.allclose([now.ours, now.theirs], [whole.ours, whole.theirs]) else whole
        return self._now(members, gain) or self._in_all(members) if cancels else None

    def _strands(self, members: list[int]) -> Iterator[_Strand]:
        components = self._components
        by_length = sum(self._bases[c] * self._change[self._scenarios(c)].sum() for c in members)
        if by_length and not components.fixed_mass:
            yield _Strand(by_length, partial(self._run_length, members[0], by_length, self._bases[members].sum()))
        paid = {c for c in members if components.parts[c].tests_action}
        if chosen := [d for d in self._differences if components.owner[d.scenario] in paid]:
            yield _Strand(sum(d.difference for d in chosen), partial(self._choices, chosen))
        kinds: dict[object, list[int]] = {}
        for c in (c for c in members if c not in paid):
            stems = sorted(stem(components.model.names.variables[x]) for x in components.parts[c].variables)
            leaves = components.parts[c].leaves
            kinds.setdefault((*leaves, *stems) if len(leaves) == 2 else c, []).append(c)
        for family in kinds.values():
            levels = [level for c in family for level in self._levels(c) if level.worth]
            for alike in [levels] if family[1:] and levels else [[level] for level in levels]:
                yield _Strand(sum(level.worth for level in alike), partial(self._states, alike, family))

    def _scenarios(self, component: int) -> range:
        return range(*self._components.first[component : component + 2])

    def _levels(self, component: int) -> Iterator[_Level]:
        """From its base outwards. Their worths add up to its gain, apart from what the length of the run makes."""
        own, leaves, base = self._scenarios(component), self._components.leaves, self._bases[component]
        visited = [s for s in own if self._frequency[:, s].any()]
        for outwards in [s for s in visited if leaves[s] > base], [s for s in visited[::-1] if leaves[s] < base]:
            beyond, steps = self._change[outwards[::-1]].cumsum()[::-1], np.diff(leaves[outwards], prepend=base)
            for s, change, step in zip(outwards, beyond.tolist(), steps.tolist(), strict=True):
                yield _Level(range(s, own.stop) if step > 0 else range(own.start, s + 1), change * step)

    # Amounts

    def _in_all(self, members: list[int]) -> Quantity:
        ours, theirs = (self._frequency @ (self._components.leaves * np.isin(self._components.owner, members))).tolist()
        return in_all(self._where, self._components, members, self._sides, ours, theirs)

    def _now(self, members: list[int], worth: float) -> Quantity | None:
        """What the two actions themselves earn, if that is about the whole difference."""
        ours, theirs = earned_now(self._where, self._components, members, self._sides)
        return Quantity("now", ours, theirs, worth > 0) if _is_about(ours - theirs, worth) else None

    # Choices, and the length of the run

    def _giving_up(self, members: list[int], worth: float) -> Quantity | None:
        """Its chance; or if it is one of the two actions, its cost."""
        for scenario in (s for c in members for s in self._scenarios(c)[:2]):
            if self._components.ending(scenario) == GIVING_UP:
                ours, theirs = self._frequency[:, scenario].tolist()
                is_a_side = not set(self._sides).issubset(self._components.earning_actions)
                cost = replace(self._in_all(members), now=None)
                return cost if is_a_side else Quantity("giving_up", ours, theirs, worth > 0)
        return None

    def _choices(self, found: list[Difference]) -> Quantity | None:
        components, worth = self._components, sum(d.difference for d in found)
        members = sorted({int(components.owner[d.scenario]) for d in found})
        if plain := self._giving_up(members, worth) or self._now(members, worth):
            return plain
        top = max(found, key=lambda d: d.difference * worth)
        own, one = self._scenarios(components.owner[top.scenario]), range(top.scenario, top.scenario + 1)
        is_free = not components.leaves[top.scenario] and top.scenario in (own[0], own[-1])
        paying = self._situations.outside(one) if is_free else self._situations.of(one)
        if _is_about(top.difference, worth) and paying.cases and (counted := self._time_in(paying, worth)):
            return counted
        ends_well = not components.fixed_mass and self._fading and components.leaves[top.scenario] > 0
        return (self._run_length(members[0], worth, -1) if ends_well else None) or self._in_all(members)

    def _run_length(self, component: int, worth: float, each_step: float) -> Quantity | None:
        ours, theirs = self._time(self._scenarios(component), from_now=True)
        leans = (ours - theirs) * each_step * worth > 0 and differ(ours, theirs)
        return Quantity("run_length", ours, theirs, worth > 0, within=self._window) if leans else None

    # States

    def _states(self, alike: list[_Level], family: list[int]) -> Quantity | None:
        """One level; or the same one of several objects."""
        situations, worth = self._situations, sum(level.worth for level in alike)
        top = max(alike, key=lambda level: level.worth * worth)
        is_alone = sum(abs(level.worth) for level in alike) < 1.15 * abs(top.worth)
        sides = [situations.of(top.scenarios)]
        if self._components.fixed_mass:
            sides.append(situations.outside(top.scenarios))
        if any(map(situations.is_beside_the_point, sides)):
            return None
        for side in sides if is_alone else ():
            time = self._visits(side) if self._window is None else max(self._time(side.scenarios))
            if not situations.holds_now(side) and (
                found := self._happenings.of(side, self._more(side), time, worth > 0)
            ):
                return found

        def effort(side: Situation) -> tuple[object, ...]:
            is_rare = self._visits(side) < SELDOM * sum(map(self._visits, sides))
            return situations.effort(side), not is_rare, situations.denials(side)

        one = self._time_in(side := min(sides, key=effort), worth)
        if one is None or is_alone:
            return one
        place = self._components.locate(side.scenarios[0])[1]
        ours, theirs = self._time([int(self._components.first[c]) + place for c in family])
        return (
            replace(one, family=(len(family), ours, theirs)) if (ours - theirs) * (one.ours - one.theirs) > 0 else None
        )

    def _visits(self, situation: Situation) -> float:
        return float(self._frequency[:, situation.scenarios].sum(axis=1).max())

    def _more(self, situation: Situation) -> float:
        """By how much it is more frequent after our action, for its size."""
        ours, theirs = self._frequency[:, situation.scenarios].sum(axis=1).tolist()
        return relative(ours, theirs)

    def _time_in(self, situation: Situation, worth: float) -> Quantity | None:
        ours, theirs = self._time(situation.scenarios)
        if (ours - theirs) * self._more(situation) <= 0 or not differ(ours, theirs):
            return None
        if self._fading and abs(ours - theirs) < _WORTH_TELLING * abs(self._change[list(situation.scenarios)].sum()):
            return None  # the difference comes after the window
        return Quantity("steps_in", ours, theirs, worth > 0, situation, self._window)

    def _time(self, scenarios: Sequence[int], *, from_now: bool = False) -> tuple[float, float]:
        """The expected steps in them, within the window. A reward counts the states after each step, not this one."""
        columns, components = list(scenarios), self._components
        is_reward = components.parts[components.owner[columns[0]]].source == "reward" and self._window is not None
        if self._fading or (is_reward and from_now):
            steps = self._by_step[:, 1:] if is_reward and not from_now else self._by_step[:, : self._window]
            ours, theirs = steps[:, :, columns].sum(axis=(1, 2)).tolist()
            return ours, theirs
        scenarios_now = (components.parts[components.owner[s]].diagram.equals(components.leaves[s]) for s in columns)
        here = sum(map(self._where.mean, scenarios_now)) if is_reward else 0
        ours, theirs = (self._frequency[:, columns].sum(axis=1) - here).round(12).clip(min=0).tolist()
        return ours, theirs

    @cached_property
    def _by_step(self) -> Floats:
        """By side, step and scenario."""
        steps = (self._window or 0) + 1
        return self._values.step_by_step(self._where, self._components, self._sides, steps)


def in_all(
    where: Where, components: Components, members: Sequence[int], sides: tuple[int, int], ours: float, theirs: float
) -> Quantity:
    """The two shares of some components, with the part that the actions themselves earn."""
    now = earned_now(where, components, members, sides)
    return Quantity("in_all", ours, theirs, ours > theirs, now=now if now[0] != now[1] else None)


def earned_now(
    where: Where, components: Components, members: Sequence[int], sides: tuple[int, int]
) -> tuple[float, float]:
    ours, theirs = (sum(where.mean(components.parts[c].diagram, action) for c in members) for action in sides)
    return round(ours, 12), round(theirs, 12)


def _is_about(part: float, whole: float) -> bool:
    return whole != 0 and 0.7 <= part / whole <= 1.4
