"""A user's policy beside the optimal one, at one state."""

import math
from dataclasses import dataclass

from .._diagrams import Floats
from .._solving.records import PolicyOutcome
from .contrast import Contrast, contrast
from .evidence import Evidence


@dataclass(frozen=True)
class Comparison:
    evidence: Evidence
    """The optimal policy's."""
    outcome: PolicyOutcome
    frequency: Floats
    """Of each scenario, under the user's policy."""
    loss: float
    """0 where it is within its error."""
    min_loss: float
    max_loss: float
    contrast: Contrast


def compare(evidence: Evidence, outcome: PolicyOutcome) -> Comparison:
    decision, choice, visits = evidence.decision, outcome.choice, outcome.visits
    gap, error = decision.value - outcome.value, outcome.value_error + decision.accuracy.error_bound
    loss, frequency = decision.loss_of(outcome.value, outcome.value_error), choice @ visits.frequency
    compared = contrast(evidence, frequency, choice @ visits.frequency_error, loss, tied=loss in (0, math.inf))
    return Comparison(evidence, outcome, frequency, loss, max(0.0, gap - error), max(0.0, gap + error), compared)
