"""`why` and `forecast` for a fitted plan: only what simulated runs establish, each with its interval."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from .._model.phrases import Event
from .._model.start import Where
from .._rewards.breakdown import Breakdown
from .._values.caveats import Caveat
from .._values.design import Figure, Figures
from .._values.planned import Compared, Earnings, EventCourse, PlanValues, Tracks
from .._values.simulated import SampledVerdict
from .account import Point
from .quantities import earned_now
from .quantity import Kind, Quantity
from .situations import Situations
from .why import NextValue, next_values

_CUTS, _MOST_CUTS = 3, 300
"""Of one component's scenarios into better and worse; and of all."""
_UNSETTLED_TOPICS, _WORTH_TELLING, _MOST_TESTS = 2, 0.3, 4


@dataclass(frozen=True)
class Circumstances:
    """What is told of a plan at one place, whatever the question."""

    where: Where
    breakdown: Breakdown
    allowed: list[int]
    seed: int
    confidence: float
    caveats: tuple[Caveat, ...]


@dataclass(frozen=True)
class PlanAdvice:
    standing: Circumstances
    earnings: Earnings
    verdict: SampledVerdict | None
    """On the plan's own action. None if there is no choice to make."""

    @property
    def action(self) -> int | None:
        """The plan's own, unless the runs show a better one."""
        return None if self.verdict is None else (*self.verdict.better, self.verdict.action)[0]


class Outlooks(NamedTuple):
    event: Event
    within: int
    courses: dict[int, EventCourse]
    """By first action."""


@dataclass(frozen=True)
class PlanForecast:
    standing: Circumstances
    outlooks: Outlooks
    episodes: int


@dataclass(frozen=True)
class PlanAccount:
    advice: PlanAdvice
    parts: Breakdown
    """That in which the quantities' situations are scenarios."""
    asked: int
    """How many allowed actions were asked about."""
    rival: int | None = None
    gain: Figures | None = None
    """Of the advice over the rival."""
    points: Sequence[Point] = ()
    """The gains and then the costs. One whose gain is 0 is established in its quantities, but not as a whole.

    One `is_mixed` if its quantity is a small part of it.
    """
    next_values: Sequence[NextValue] = ()
    events: Sequence[Outlooks] = ()


def standing(values: PlanValues, where: Where) -> Circumstances:
    allowed, caveats = values.allowed(where), values.caveats_at(where)
    return Circumstances(where, values.breakdown, allowed, values.design.seed, values.confidence, caveats)


def plan_advice(values: PlanValues, where: Where) -> PlanAdvice:
    found = standing(values, where)
    verdict = values.decide(where) if found.allowed else None
    return PlanAdvice(found, values.earnings(where), verdict)


def plan_forecast(values: PlanValues, where: Where, event: Event, within: int | None) -> PlanForecast:
    actions, span = values.first_actions(where), values.span(where, within or event.within)
    if not actions:
        return PlanForecast(standing(values, where), Outlooks(event, span, {}), 0)
    tracks = values.tracks(where, actions, {}, [(event.states, span)])
    return PlanForecast(standing(values, where), Outlooks(event, span, tracks.courses[0]), tracks.episodes)


def plan_account(values: PlanValues, advice: PlanAdvice, rivals: Sequence[int], events: Sequence[Event]) -> PlanAccount:
    """Against the best of the `rivals`, if there are any, with runs of their own."""
    parts, where, verdict = values.breakdown.in_parts, advice.standing.where, advice.verdict
    asked = set(rivals).intersection(advice.standing.allowed)
    if verdict is None or advice.action is None or not verdict.rivals or asked == {advice.action}:
        return PlanAccount(advice, parts, len(asked))
    if asked:
        best = values.decide(where, rivals, advice.action).rivals[0]
        rival, gain = best.action, best.gain
    else:
        rival, gain = _rival(verdict)
    sides = advice.action, rival
    situations, components = Situations(None, where, parts, sides), parts.components
    is_about_later = components.model.timing.discount > 0 and not components.is_arrival
    cuts = list(itertools.islice(_cuts(parts), _MOST_CUTS)) if is_about_later else []
    members = {
        situations.members(side): components.parts[cut.component].source == "reward"
        for cut in cuts
        for side in cut.sides
    }
    spans = [values.span(where, event.within, at_most=values.design.steps) for event in events]
    tracks = values.tracks(where, sides, members, [(event.states, k) for event, k in zip(events, spans, strict=True)])
    told = _Telling(where, parts, sides, situations, tracks, {f: i for i, f in enumerate(members)})
    points = [] if components.is_arrival else told.points(cuts, gain.topics)
    differing = next_values(verdict, values.breakdown, *sides)
    outlooks = list(map(Outlooks, events, spans, tracks.courses))
    return PlanAccount(advice, parts, len(asked), rival, gain, points, differing, outlooks)


def _rival(verdict: SampledVerdict) -> tuple[int, Figures]:
    """The plan's own action, if that is beaten. Or else the closest that is shown to be worse, or else nearly so."""
    if verdict.better:
        return verdict.action, verdict.rivals[0].gain.negated()
    rival = next((each for each in verdict.rivals if each.verdict), None)
    rival = rival or max(verdict.rivals, key=lambda each: each.gain.total.low + each.gain.total.value)
    return rival.action, rival.gain


class _Cut(NamedTuple):
    """A component's worse scenarios, and its better ones."""

    component: int
    sides: tuple[range, range]
    step: float
    """Between them."""


def _cuts(parts: Breakdown) -> Iterator[_Cut]:
    """At a component's widest steps; and among equal ones, nearest to its middle."""
    components = parts.components
    for c, part in enumerate(components.parts):
        (first, end), steps = components.first[c : c + 2].tolist(), np.diff(part.leaves)
        widths = (steps / steps.max(initial=1e-300)).round(6)
        for k in np.lexsort((np.abs(np.arange(len(steps)) - len(steps) // 2), -widths))[:_CUTS].tolist():
            yield _Cut(c, (range(first, first + k + 1), range(first + k + 1, end)), float(steps[k]))


@dataclass(frozen=True)
class _Telling:
    where: Where
    parts: Breakdown
    sides: tuple[int, int]
    situations: Situations
    tracks: Tracks
    column: dict[object, int]

    def points(self, cuts: list[_Cut], gains: list[Figure]) -> list[Point]:
        """Each topic whose gain is established; and a few of the others, if something in them is."""
        settled, others = list[tuple[float, Point]](), list[tuple[float, Point]]()
        for t, (topic, gain) in enumerate(zip(self.parts.topics, gains, strict=True)):
            found = [each for cut in cuts if cut.component in topic.components and (each := self._quantity(cut))]
            found = [each for each in found if gain.sign or not self._is_a_choice(each[1])]
            found.sort(key=lambda each: -abs(each[0]))
            now = earned_now(self.where, self.parts.components, topic.components, self.sides)
            at_once = now[0] - now[1]
            worth = gain.value if gain.sign else max([at_once, *(own for own, _ in found[:1])], key=abs)
            chosen = [each for each in found if each[0] * worth > 0][:1]
            is_part = bool(chosen) and abs(chosen[0][0]) < abs(worth) / 2
            if at_once * worth > 0 and abs(at_once) >= 0.7 * abs(worth):
                chosen, is_part = [(at_once, Quantity("now", *now, at_once > 0))], False
            elif chosen and not is_part:
                chosen += [each for each in found if -each[0] / chosen[0][0] > _WORTH_TELLING][:1]
            if gain.sign or chosen:
                point = Point(t, self.sides[1], worth * abs(gain.sign), [quantity for _, quantity in chosen], is_part)
                (settled if gain.sign else others).append((worth, point))
        told = settled + sorted(others, key=lambda each: -abs(each[0]))[:_UNSETTLED_TOPICS]
        return [point for _, point in sorted(told, key=lambda each: (each[0] < 0, -abs(each[0])))]

    def _is_a_choice(self, quantity: Quantity) -> bool:
        """That an action is taken less often after another was taken instead is seldom news."""
        assert quantity.situation is not None
        return self.parts.components.manager.selector in quantity.situation.members.support()

    def _quantity(self, cut: _Cut) -> tuple[float, Quantity] | None:
        """On the side that is plainest to tell, with about what it is worth. None unless that is established."""
        components, found = self.parts.components, list[tuple[tuple[object, ...], float, Quantity]]()
        for scenarios, reward in zip(cut.sides, (-cut.step, cut.step), strict=True):
            column = self.column[members := self.situations.members(scenarios)]
            time, chance = self.tracks.time[column], self.tracks.chance[column]
            is_chosen = components.parts[cut.component].tests_action
            by_chance = not is_chosen and not self.where.mean(members) and _accounts_for(chance, time)
            # Where runs end, more time on a side is a gain or a loss only if that side itself earns or costs.
            pays = components.fixed_mass or (components.leaves[scenarios] * reward > 0).all()
            if not pays or not (by_chance or time.difference.sign):
                continue
            situation, worth = self.situations.of(scenarios), reward * time.difference.value
            effort = self.situations.effort(situation)
            if effort[0] <= _MOST_TESTS - 2 * is_chosen and not self.situations.is_beside_the_point(situation):
                kind, (ours, theirs, difference) = ("chance", chance) if by_chance else ("steps_in", time)
                quantity = Quantity(
                    cast(Kind, kind), ours, theirs, worth > 0, situation, self.tracks.window, interval=difference[1:]
                )
                found.append(((effort, not by_chance, self.situations.denials(situation)), worth, quantity))
        return min(found, key=lambda each: each[0])[1:] if found else None


def _accounts_for(chance: Compared, time: Compared) -> bool:
    """Whether the difference in a situation's chance is established, and makes half of that in its time."""
    each_time = (time.ours + time.theirs) / (chance.ours + chance.theirs or 1)
    leans_alike = chance.difference.sign * time.difference.value > 0
    return leans_alike and abs(chance.difference.value) * each_time >= abs(time.difference.value) / 2
