"""The weight of a topic at which the advice changes, bracketed by solving on both sides of it."""

import math
from collections.abc import Callable
from typing import NamedTuple

from .._limits import progress
from .._rewards.topics import reweighted
from .._values.optimum import Optimum
from .._values.verdict import Decision
from .why import Argument

LEAST_WEIGHT, GREATEST_WEIGHT = 0.001, 1000.0
_PROBES = (2.0, 5.0, 20.0, 100.0, GREATEST_WEIGHT)
_COSTS_TRIED = 2


class TippingPoint(NamedTuple):
    """Both weights were solved. They are None if no weight that was tried changes the advice."""

    topic: int
    holds_at: float | None
    weight: float | None
    action: int | None


def tipping_points(optimum: Optimum, argument: Argument[Decision]) -> list[TippingPoint]:
    """For the reasons, and for the largest costs. Each weight takes a solve from the state."""
    weighing = argument.weighing
    if argument.rival is None or len(argument.breakdown.topics) < 2:
        return []
    topics = dict.fromkeys([*weighing.reasons, *weighing.costs(argument.rival)[:_COSTS_TRIED]])
    return [tipping_point(optimum, argument, topic) for topic in topics]


def tipping_point(optimum: Optimum, argument: Argument[Decision], topic: int) -> TippingPoint:
    """Weights have three significant digits. The policy changes with them, so shares only suggest where to look."""
    breakdown, name = argument.breakdown, argument.breakdown.topics[topic].name
    decision, gains = argument.verdict, argument.weighing.gains[:, topic]
    advice, decisions = decision.action, {1.0: decision.found}

    def holds(weight: float) -> bool:
        if weight not in decisions:
            progress(f"solving with {name} at weight {weight:g}")
            model = reweighted(breakdown.components, breakdown.topics, {name: weight})
            decisions[weight] = optimum.q_values_in(model, decision.where)
        return advice in decisions[weight].tied

    def lead(weight: float) -> float:
        q = decisions[weight].q
        return q[advice] - max(q[action] for action in q if action != advice)

    # If the policy stayed as it is, rival b would draw level at this weight.
    level = [1 - (decision.q[advice] - decision.q[b]) / gains[b] for b in decision.q if gains[b]]
    guesses = [_rounded(w * (1.02 if w > 1 else 0.98)) for w in level if LEAST_WEIGHT < w < GREATEST_WEIGHT / 1.02]
    first = sorted(guesses, key=lambda weight: abs(math.log(weight)))[:1]
    upward = sorted({*_PROBES, *(weight for weight in first if weight > 1)})
    downward = sorted({*(1 / w for w in _PROBES), *(weight for weight in first if weight < 1)}, reverse=True)
    for probes in (upward, downward) if first and first[0] > 1 else (downward, upward):
        near = 1.0
        for far in probes:
            if not holds(far):
                near, far = _narrowed(near, far, holds, lead)
                return TippingPoint(topic, near, far, decisions[far].tied[0])
            near = far
    return TippingPoint(topic, None, None, None)


def _narrowed(
    near: float, far: float, holds: Callable[[float], bool], lead: Callable[[float], float]
) -> tuple[float, float]:
    """Until no weight lies between. The lead is piecewise linear, so every other step interpolates."""
    interpolating = True
    while (middle := _rounded((near + far) / 2)) not in (near, far):
        if interpolating:
            ahead = max(lead(near), 0)
            crossing = _rounded(near + (far - near) * ahead / (ahead - lead(far)))
            middle = crossing if crossing not in (near, far) else _beside(crossing, toward=middle)
        near, far = (middle, far) if holds(middle) else (near, middle)
        interpolating = not interpolating
    return near, far


def _rounded(weight: float) -> float:
    return float(f"{weight:.3g}")


def _beside(weight: float, toward: float) -> float:
    step = 10.0 ** (math.floor(math.log10(weight * (1.0001 if toward > weight else 0.9999))) - 2)
    return _rounded(weight + math.copysign(step, toward - weight))
