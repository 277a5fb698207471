"""Why one future is better than another (after Juozapaitis et al. 2019).

A scenario's difference is (leaf - base) * (f - f'). A component's frequencies have a fixed sum, so the
differences add up to the gap in value whatever the bases are. Where runs end it is not fixed, and the bases times the
difference in the number of steps are one more difference.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._diagrams import Floats
from .._rewards.components import Components
from .evidence import Evidence

LENGTH = -1


class Difference(NamedTuple):
    scenario: int
    """Or LENGTH, for the number of steps, each of which earns `base`."""
    difference: float
    ours: float
    theirs: float
    base: float
    avoided: bool
    """Whether the leaf is below its component's base, so that fewer visits are better."""


@dataclass(frozen=True)
class Contrast:
    gap: float
    bases: list[float]
    merits: list[Difference]
    """The positive differences, largest first."""
    advantages: list[Difference]
    """The negative ones: what the other side does better, largest first."""
    needed: int
    """How many merits outweigh all the advantages together; 0 if that is not proved."""

    @property
    def reasons(self) -> list[Difference]:
        return self.merits[: self.needed]


@dataclass(frozen=True)
class WhyNot:
    """The advice against one rival."""

    evidence: Evidence
    rival: int
    contrast: Contrast

    @property
    def scenarios(self) -> list[int]:
        """Those that set the two apart."""
        items = *(self.contrast.reasons or self.contrast.merits), *self.contrast.advantages
        return [item.scenario for item in items if item.scenario != LENGTH]


def why_not(evidence: Evidence, rival: int) -> WhyNot:
    decision = evidence.decision
    gap, theirs = decision.q[decision.action] - decision.q[rival], evidence.frequency[rival]
    return WhyNot(
        evidence, rival, contrast(evidence, theirs, evidence.frequency_error[rival], gap, tied=rival in decision.tied)
    )


def contrast(evidence: Evidence, theirs: Floats, their_error: Floats, gap: float, *, tied: bool) -> Contrast:
    """The advice against another future, given as its frequencies."""
    components, advice = evidence.components, evidence.decision.action
    ours, error = evidence.frequency[advice], evidence.frequency_error[advice] + their_error
    bases, listed = differences(components, ours, theirs, error, from_zero=components.is_arrival)
    stakes = np.abs(components.leaves - bases[components.owner])
    if not components.fixed_mass:
        stakes += np.abs(bases[components.owner])
        listed = sorted([*listed, *_length(components, bases, ours, theirs, error)], key=lambda d: -abs(d.difference))
    merits, advantages = [d for d in listed if d.difference > 0], [d for d in listed if d.difference < 0]
    sum_error = evidence.sum_error(stakes, ours + theirs, error)
    to_outweigh = -sum(d.difference for d in advantages) + sum_error + evidence.split_error
    enough = np.cumsum([d.difference for d in merits]) > to_outweigh
    return Contrast(
        gap, bases.tolist(), merits, advantages, int(enough.argmax()) + 1 if enough.any() and not tied else 0
    )


def _length(components: Components, bases: Floats, ours: Floats, theirs: Floats, error: Floats) -> list[Difference]:
    steps, their_steps, step_error = map(components.summed, (ours, theirs, error))
    if abs(worth := float(bases @ (steps - their_steps))) <= np.abs(bases) @ step_error:
        return []
    c = int(np.abs(bases * (steps - their_steps)).argmax())
    each = worth / float(steps[c] - their_steps[c])
    return [Difference(LENGTH, worth, float(steps[c]), float(their_steps[c]), each, each < 0)]


def differences(
    components: Components, ours: Floats, theirs: Floats, error: Floats, *, from_zero: bool = False
) -> tuple[Floats, list[Difference]]:
    """Each component's base, and the scenarios that differ by more than their error, largest first."""
    change = np.where(np.abs(ours - theirs) > error, ours - theirs, 0)
    spans = list(zip(components.first[:-1], components.first[1:], strict=True))
    bases = np.array([_base(components.leaves[i:j], np.abs(change[i:j]), error[i:j].sum()) for i, j in spans])
    if from_zero:
        bases = np.zeros(len(bases))
    elif not components.fixed_mass:
        bases = np.array([_base_with_length(components.leaves[i:j], change[i:j]) for i, j in spans])
    base = bases[components.owner]
    stakes = components.leaves - base
    worth = stakes * change
    order = np.argsort(-np.abs(worth), kind="stable")[: np.count_nonzero(worth)]
    columns = (order, worth[order], ours[order], theirs[order], base[order], stakes[order] < 0)
    return bases, list(map(Difference, *(column.tolist() for column in columns)))


def _base(leaves: Floats, weights: Floats, error: float) -> float:
    """The weighted median: the leaf that makes the sum of |leaf - base| * weight least. Among equals, nearest 0."""
    through, half = np.cumsum(weights), weights.sum() / 2 + error
    medians = leaves[(through - weights <= half) & (through[-1] - through <= half)]
    return float(medians[np.abs(medians).argmin()])


def _base_with_length(leaves: Floats, change: Floats) -> float:
    """The same, where the base times the change in the number of steps counts in the sum too."""
    place, weights = int(leaves.searchsorted(0)), np.abs(change)
    median = _base(np.insert(leaves, place, 0), np.insert(weights, place, abs(change.sum())), 0)
    beside = leaves[max(int(leaves.searchsorted(median)) - 1, 0) :][:2].tolist()
    return float(min(beside, key=lambda b: (round(np.abs(leaves - b) @ weights + abs(b * change.sum()), 9), abs(b))))
