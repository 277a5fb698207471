"""What happens seldom, or lasts once it has happened, is told by its chance or by how soon it comes."""

from dataclasses import replace

from .._diagrams import Add
from .._errors import LimitError, TimeLimitError
from .._model.phrases import Event
from .._model.start import Where
from .._rewards.breakdown import Breakdown
from .._values.values import CountedValues
from .forecast import Chances, chances
from .quantity import Quantity, differ, relative
from .situations import Situation, Situations

SELDOM = 0.25
"""The share of the time."""
_ALL_BUT_SURE = 0.9
_FORGOTTEN = 20
"""After this many windows, the discount has left nothing that could be a reason."""
_ENOUGH = 0.25
"""The share of the difference in frequency that a chance or a time must account for."""


class Happenings:
    def __init__(
        self, values: CountedValues, where: Where, breakdown: Breakdown, sides: tuple[int, int], situations: Situations
    ) -> None:
        self._values, self._where, self._sides, self._situations = values, where, sides, situations
        self._phrases, self._manager = breakdown.phrases, breakdown.components.manager
        timing = breakdown.components.model.timing
        self._window, self._fading = timing.window(where.steps_left), 1 - timing.discount

    def of(self, situation: Situation, more: float, time: float, better: bool) -> Quantity | None:
        """It is `more` frequent after our action, relative to its frequency, and holds for at most so much `time`.

        A difference in the chance changes the frequency in proportion. Each step sooner adds the share that the
        discount would have taken, and for what lasts, one of the steps that are left.
        """
        if not more or (situation.cases is None and situation.members not in self._phrases.scenarios):
            return None
        where, window = self._where, self._window
        lasts, seldom = False, max(SELDOM * (window or 0), 1.5)
        if window is not None:
            passage = self._values.passage(where, situation.members, self._sides)
            follow = passage.lasting if time - 1 > seldom else passage.within
            if (course := follow(where.state.values, self._sides, where.steps_left, window)) is None:
                return None
            lasts, time = course.lasts, float(course.time.max())
        if not (lasts or time <= seldom) or not (found := self._chances(situation.members, window)):
            return None
        is_final = lasts or time <= 1.001 * max(found.chance.values())
        is_endless = is_final and window and where.steps_left is None
        if is_endless and passage.is_settled_within(where.state.values, self._sides, _FORGOTTEN * (window or 0)):
            found = self._chances(situation.members, None) or found
        (ours, theirs), (our_steps, their_steps) = found.chance.values(), found.steps_until.values()
        by_chance, by_time = relative(ours, theirs) / more, 0.0
        if is_final and our_steps and their_steps:
            left = 1 / (where.steps_left + 1 - (our_steps + their_steps) / 2) if lasts and where.steps_left else 0
            by_time = (their_steps - our_steps) * (self._fading + left) / more
        if (
            by_chance >= max(by_time, _ENOUGH)
            and differ(ours, theirs)
            and (is_final or min(ours, theirs) < _ALL_BUT_SURE)
        ):
            quantity = self._plainest(Quantity("chance", ours, theirs, better, situation, found.within))
            return replace(quantity, cause=self._cause(quantity)) if lasts and (more > 0) == better else quantity
        if by_time >= _ENOUGH and our_steps and their_steps and differ(our_steps, their_steps):
            return self._plainest(
                Quantity("steps_until", our_steps, their_steps, better, situation, found.within, (ours, theirs))
            )
        return None

    def _plainest(self, quantity: Quantity) -> Quantity:
        """With fewer tests, if that says much the same; and over the time that the domain names for the event."""
        assert quantity.situation is not None
        shorter = self._situations.still_to_come(quantity.situation)
        if shorter and (other := self._again(quantity, shorter, quantity.within)):
            is_alike = 0.7 < (other.ours - other.theirs) / (quantity.ours - quantity.theirs) < 1.4
            quantity = other if is_alike and abs(relative(other.ours, quantity.ours)) < 0.05 else quantity
        assert quantity.situation is not None
        named = self._phrases.event_for(quantity.situation.members)
        if quantity.kind == "chance" and named:
            return self._again(quantity, quantity.situation, self._where.at_most(named.within)) or quantity
        return quantity

    def _again(self, quantity: Quantity, situation: Situation, within: int | None) -> Quantity | None:
        """The same kind of quantity, if it leans the same way."""
        if not (found := self._chances(situation.members, within)):
            return None
        our_chance, their_chance = found.chance.values()
        ours, theirs = (found.chance if quantity.kind == "chance" else found.steps_until).values()
        if ours is None or theirs is None or (ours - theirs) * (quantity.ours - quantity.theirs) <= 0:
            return None
        chance = quantity.chance and (our_chance, their_chance)
        other = replace(quantity, ours=ours, theirs=theirs, situation=situation, within=found.within, chance=chance)
        return other if differ(ours, theirs) else None

    def _chances(self, members: Add, within: int | None) -> Chances | None:
        """None where that takes more than there is, so that something else is told."""
        try:
            return chances(self._values, self._where, Event("", "", members), self._sides, within)
        except TimeLimitError:
            raise
        except LimitError:
            return None

    def _cause(self, missed: Quantity) -> Quantity | None:
        """Something good is less likely after one action. Perhaps that is because it can put it out of reach."""
        assert missed.situation is not None
        gap, unluckier = missed.ours - missed.theirs, self._sides[missed.ours > missed.theirs]
        if abs(gap) < 0.01 or missed.within == 1:
            return None
        facts = self._values.out_of_reach(self._where, unluckier, missed.situation.members)
        if not facts or not (found := self._chances(members := self._manager.cube(facts), missed.within)):
            return None
        (ours, theirs), situation = found.chance.values(), Situation(members, [{x: (v,) for x, v in facts.items()}])
        is_most = (theirs - ours) / gap >= 0.5
        return Quantity("chance", ours, theirs, missed.better, situation, missed.within) if is_most else None
