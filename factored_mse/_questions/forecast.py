"""The question `forecast`: the chance of an event, and how soon it comes, after each action (docs/forecast.md)."""

from collections.abc import Sequence
from dataclasses import dataclass

from .._diagrams import Floats
from .._model.phrases import Event
from .._model.start import Where
from .._rewards.breakdown import Breakdown
from .._values.values import CountedValues
from .._values.verdict import Decision

SHOWN_STEPS = 20
"""Of a forecast for ever."""


@dataclass(frozen=True)
class Chances:
    event: Event
    within: int | None
    """None is for ever."""
    chance: dict[int, float]
    """By first action."""
    steps_until: dict[int, float | None]
    """The mean first step, given that it happens within the time. None where it cannot, or was not asked for."""


@dataclass(frozen=True)
class Prospects:
    decision: Decision
    breakdown: Breakdown
    chances: Chances
    by_step: dict[int, Floats]
    """By first action: the chance so far, after each step."""


def forecast(
    values: CountedValues,
    decision: Decision,
    breakdown: Breakdown,
    event: Event,
    within: int | None,
    first_actions: Sequence[int] | None = None,
) -> Prospects:
    """By default after every allowed action."""
    where, actions = decision.where, first_actions or sorted(decision.allowed)
    found, by_step = chances(values, where, event, actions, within), {}
    if actions:
        passage = values.passage(where, event.states, actions)
        first = passage.first_steps(where.state.values, actions, where.steps_left, found.within or SHOWN_STEPS)
        by_step = dict(zip(actions, first.cumsum(axis=1).clip(max=1), strict=True))
    return Prospects(decision, breakdown, found, by_step)


def chances(
    values: CountedValues, where: Where, event: Event, actions: Sequence[int], within: int | None, *, timed: bool = True
) -> Chances:
    """`within` defaults to the less of the event's own and the steps left. Unless `timed`, only `chance` is found."""
    within = within or where.at_most(event.within)
    if not actions:
        return Chances(event, within, {}, {})
    passage = values.passage(where, event.states, actions)
    if within is None:
        chance, weighted = passage.for_ever(where.state.values, actions, timed=timed)
    else:
        chance, weighted, *_ = passage.within(where.state.values, actions, where.steps_left, within)
    steps = [total / p if p and timed else None for total, p in zip(weighted.tolist(), chance.tolist(), strict=True)]
    return Chances(
        event, within, dict(zip(actions, chance.tolist(), strict=True)), dict(zip(actions, steps, strict=True))
    )
