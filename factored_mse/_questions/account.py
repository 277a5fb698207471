"""An argument in an expert's terms: what goes better, what goes worse, and the chances of the named events."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from .._rewards.breakdown import Breakdown
from .._values.lookout import Lookout
from .._values.values import CountedValues
from .._values.verdict import Decision
from .forecast import Chances, chances
from .quantities import Quantities, in_all
from .quantity import Quantity
from .why import Argument, Weighing

_WORTH_A_SENTENCE = 0.1
"""The share of all the gains, for one that the argument does not need."""
_REAL_COST = 0.001
"""The share of all the gains."""


class Point(NamedTuple):
    """How one topic stands against one rival."""

    topic: int
    rival: int
    gain: float
    quantities: list[Quantity]
    is_mixed: bool
    """Whether some small part of it that goes the other way is not among those."""


@dataclass(frozen=True)
class Account:
    argument: Argument[Decision]
    parts: Breakdown
    """That in which the quantities' situations are scenarios."""
    points: list[Point]
    """Against the rival: the gains and then the costs, each the largest first."""
    further: list[Point]
    """The reasons that only other rivals call for."""
    events: list[Chances]
    lookout: Lookout | None

    def reason(self, topic: int) -> Point | None:
        return next((point for point in (*self.points, *self.further) if point.topic == topic and point.gain > 0), None)


def account(values: CountedValues, argument: Argument[Decision]) -> Account:
    decision, weighing, leader, rival = argument.verdict, argument.weighing, argument.leader, argument.rival
    parts, is_slow = argument.breakdown.in_parts, values.is_slow_to_follow(decision.where)
    named = () if is_slow else argument.breakdown.phrases.events.values()
    events = [chances(values, decision.where, event, argument.in_view, None, timed=False) for event in named]
    lookout = values.lookout(decision.where, decision.action, argument.other)
    if rival is None or rival == leader or parts.components.is_arrival:
        return Account(argument, parts, [], [], events, lookout)

    @cache
    def against(other: int) -> Quantities:
        return Quantities(values, decision, parts, (leader, other))

    def point(topic: int, other: int) -> Point:
        gain = float(weighing.gains[other, topic])
        if not is_slow:
            return Point(topic, other, gain, *against(other).of(topic, gain))
        whole, shares = argument.breakdown, argument.measured.shares
        assert shares is not None
        ours, theirs = shares.share[[leader, other], topic].tolist()
        amount = in_all(decision.where, whole.components, whole.topics[topic].components, (leader, other), ours, theirs)
        return Point(topic, other, gain, [amount], False)

    gains = weighing.gains[rival]
    whole = max(gains.clip(min=0).sum(), -gains.clip(max=0).sum())
    gaining = sorted(np.flatnonzero(gains > 0).tolist(), key=lambda t: -gains[t])
    told = [t for t in gaining if t in (gaining[0], *weighing.reasons) or gains[t] > _WORTH_A_SENTENCE * whole]
    told += [t for t in weighing.costs(rival) if -gains[t] > _REAL_COST * whole]
    further = [point(t, _rival_that_needs(t, weighing)) for t in weighing.reasons if gains[t] <= 0]
    return Account(argument, parts, [point(t, rival) for t in told], further, events, lookout)


def _rival_that_needs(reason: int, weighing: Weighing) -> int:
    """The best one that the other reasons would not beat."""

    def needs_it(rival: int) -> bool:
        gains = weighing.gains[rival]
        return bool(gains[[t for t in weighing.reasons if t != reason]].clip(min=0).sum() <= -gains.clip(max=0).sum())

    gaining = [rival for rival in weighing.rivals if weighing.gains[rival, reason] > 0]
    return next(filter(needs_it, gaining), gaining[0])
