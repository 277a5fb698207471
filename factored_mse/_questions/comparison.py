"""A user's policy beside the optimal one, at one state."""

import math
from dataclasses import dataclass, replace

from .._diagrams import Floats
from .._errors import LimitError, TimeLimitError
from .._model.start import Where
from .._rewards.breakdown import Breakdown
from .._solving.records import Outlook
from .._values.exact import Bounded
from .._values.optimum import Optimum
from .._values.policy_values import PolicyValues
from .contrast import Contrast, contrast
from .evidence import Evidence
from .losses import loss, losses
from .mistakes import Loss


@dataclass(frozen=True)
class Comparison:
    evidence: Evidence
    """The optimal policy's."""
    choice: Floats
    """The probability with which the user's policy takes each action."""
    own: Bounded
    outlook: Outlook | None
    frequency: Floats
    """Of each scenario, under the user's policy."""
    loss: float
    """0 where it is within its error."""
    min_loss: float
    max_loss: float
    contrast: Contrast
    groups: list[Loss]
    extra_cost: float
    """Where its choice is as likely to arrive as the advice, how much more that first step makes it cost."""


def compare(values: PolicyValues, optimum: Optimum, where: Where, breakdown: Breakdown) -> Comparison:
    best, here = optimum.decide(where), Where.at(where.values, where.steps_left)
    choice = values.followed(here, any_action=False).choice(where.values, where.steps_left)
    visits = values.frequencies(here, breakdown.components, any_action=False)
    own, lost, caveats, groups = values.bounded(here), loss(values, optimum, here), (*best.caveats, *values.notes), []
    try:
        groups = losses(told := values.at(here), told.optimum, here, breakdown).groups if lost else []
    except TimeLimitError:
        raise
    except LimitError as error:
        caveats += (f"Where the loss is could not be found: {error}.",)
    evidence, frequency = Evidence.of(optimum, replace(best, caveats=caveats), breakdown), choice @ visits.frequency
    gap, margin = best.value - own.value, own.error + best.accuracy.error_bound
    compared = contrast(evidence, frequency, choice @ visits.frequency_error, lost, tied=lost in (0, math.inf))
    outlook = values.outlook(here) if best.outlook else None
    extras = (p * optimum.setbacks(best, [], a).extra_costs.get(a, 0) for a, p in enumerate(choice.tolist()) if p)
    extra = max(sum(extras), 0.0) if best.outlook else 0.0
    least, most = max(0.0, gap - margin), max(0.0, gap + margin)
    return Comparison(evidence, choice, own, outlook, frequency, lost, least, most, compared, groups, extra)
