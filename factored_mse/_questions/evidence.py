"""The decision at one state, and the frequencies that bear on it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from .._diagrams import EPSILON, Floats
from .._rewards.breakdown import Breakdown
from .._rewards.components import Components
from .._values.values import CountedValues
from .._values.verdict import Decision

Direction = Literal["high", "low"]


class Standing(NamedTuple):
    """How the recommended action's frequency of a scenario compares with the other actions'."""

    template: int
    direction: Direction | None
    all_equal: bool


@dataclass(frozen=True)
class Evidence:
    decision: Decision
    breakdown: Breakdown
    frequency: Floats
    """By first action and scenario."""
    frequency_error: Floats
    """A bound on the error of each."""
    split_error: float

    @staticmethod
    def of(values: CountedValues, decision: Decision, breakdown: Breakdown) -> "Evidence":
        visits = values.frequencies(decision.where, breakdown.components)
        return Evidence(decision, breakdown, visits.frequency, visits.frequency_error, visits.split_error)

    @property
    def components(self) -> Components:
        return self.breakdown.components

    @cached_property
    def masses(self) -> Floats:
        decision = self.decision
        return decision.problem.objective.masses(
            self.components, self.frequency[decision.action], decision.where.steps_left
        )

    def sum_error(self, stakes: Floats, frequency: Floats, frequency_error: Floats) -> float:
        """What a sum of stake * frequency may be off by, as a part of a value."""
        return float(np.abs(stakes) @ (frequency_error + 4 * EPSILON * frequency)) + self.split_error

    @cached_property
    def usual_leaves(self) -> Floats:
        """For each component, the leaf that the advice meets most. Only a known mass allows summing around it."""
        if not self.components.fixed_mass:
            return np.zeros(len(self.components.parts))
        first, frequency = self.components.first, self.frequency[self.decision.action]
        return self.components.leaves[[i + frequency[i:j].argmax() for i, j in pairwise(first.tolist())]]

    @cached_property
    def scenario_error(self) -> Floats:
        """For each scenario, the largest error of its frequency under an allowed action."""
        errors: Floats = self.frequency_error[list(self.decision.q)].max(axis=0)
        return errors

    @cached_property
    def rivals(self) -> list[int]:
        return [action for action in self.decision.q if action != self.decision.action]

    @cached_property
    def advised(self) -> list[float]:
        """The recommended action's frequencies."""
        return list(self.frequency[self.decision.action].tolist())

    @cached_property
    def rival_ranges(self) -> list[tuple[float, float]]:
        """For each scenario, the least and the greatest frequency under the other actions."""
        others = self.frequency[self.rivals or [self.decision.action]]
        return list(zip(others.min(axis=0).tolist(), others.max(axis=0).tolist(), strict=True))

    def standing(self, scenario: int, *, avoided: bool) -> Standing:
        (least, greatest), tolerance = self.rival_ranges[scenario], 2 * float(self.scenario_error[scenario])
        above, below = self.advised[scenario] - greatest, least - self.advised[scenario]
        if above > tolerance or below > tolerance:
            return Standing(1, "high" if above > tolerance else "low", False)
        if above >= -tolerance and below >= -tolerance:
            return Standing(2, "low" if avoided else "high", True)
        if above >= -tolerance or below >= -tolerance:
            return Standing(2, "high" if above >= -tolerance else "low", False)
        return Standing(3, None, False)
