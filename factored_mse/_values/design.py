"""What simulated runs establish about a policy (docs/estimate.md).

Arrays have a column for the total, one for each topic, and one for reaching the goal.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._diagrams import Floats
from .._model.timing import Timing
from .intervals import Moments, interval

_ROUNDING = 1e-11
"""Of a sum over steps and runs, for the size of its terms."""


class Figure(NamedTuple):
    value: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """0 unless the interval establishes one."""
        return (self.low > 0) - (self.high < 0)

    def negated(self) -> "Figure":
        return Figure(-self.value, -self.high, -self.low)


class Figures(NamedTuple):
    total: Figure
    topics: list[Figure]
    arrival: Figure
    """The probability of reaching the goal within the steps that were simulated."""

    @staticmethod
    def of(values: Floats, lows: Floats, highs: Floats) -> "Figures":
        total, *topics, arrival = map(Figure, values.clip(lows, highs).tolist(), lows.tolist(), highs.tolist())
        return Figures(total, topics, arrival)

    def negated(self) -> "Figures":
        return Figures(self.total.negated(), [topic.negated() for topic in self.topics], self.arrival.negated())


@dataclass(frozen=True)
class Design:
    """What is known before any run: how far runs go, what they can earn, and the risk that each interval may take."""

    timing: Timing
    at_most_once: bool
    """Whether the only reward is for arriving."""
    steps_left: int | None
    steps: int
    each_step: Floats
    """The least and the most that a step can earn, by column."""
    last_state: Floats
    """The same for the horizon's last state."""
    split_error: float
    """What the topics leave out of one step."""
    has_goal: bool
    confidence: float
    seed: int

    @property
    def is_open(self) -> bool:
        """Whether nothing bounds the length of a run. Figures then speak of its first `steps`."""
        return self.timing.discount == 1 and self.steps_left is None

    @property
    def puts_arrival_first(self) -> bool:
        """A run that is lost early pays less, which is no merit unless giving up has its price."""
        return self.is_open and self.timing.giving_up is None

    def value(self, moments: Moments) -> Figures:
        ends = self._simulated(0)
        ends[1, -1] = self.has_goal
        low, high = self._interval(moments, ends, self._risks(1))
        tail = self._tail()
        return Figures.of(moments.mean + _nearest_zero(tail), low + tail[0], high + tail[1])

    def differences(self, moments: Moments, first_step: Floats, rivals: int) -> tuple[Floats, Floats]:
        """The intervals of some rivals, out of `rivals`, whose differences in the first step are known."""
        spread, tail = np.ptp(self._simulated(1), axis=0), np.ptp(self._tail(), axis=0)
        spread[-1] = self.has_goal
        low, high = self._interval(moments, np.array([first_step - spread, first_step + spread]), self._risks(rivals))
        return low - tail, high + tail

    def endless(self, figures: Figures) -> Figures:
        """For whole runs. An end of an interval stands only if no later step can move the value past it."""

        def widened(figure: Figure, least: float, most: float) -> Figure:
            return Figure(figure.value, -math.inf if least < 0 else figure.low, math.inf if most > 0 else figure.high)

        total, *topics = map(widened, [figures.total, *figures.topics], *self.each_step)
        return Figures(total, topics, figures.arrival) if self.is_open else figures

    def _interval(self, moments: Moments, ends: Floats, risks: Floats) -> tuple[Floats, Floats]:
        low, high = interval(moments, ends[0], ends[1], risks)
        mass = self.timing.reward_mass(self.steps)
        error = _ROUNDING * (np.abs(ends).max(axis=0) + np.abs(self.each_step).max(axis=0))
        error[..., 0] += 2 * self.split_error * mass
        error[..., -1] = 0
        return low - error, high + error

    def _risks(self, rivals: int) -> Floats:
        """Half is for the value and half for the comparisons. The total has half of each, and the rest share alike."""
        risks = np.full(columns := self.each_step.shape[1], 0.5 / max(columns - 2 + self.has_goal, 1))
        risks[0] = 0.5
        return np.asarray(risks * (1 - self.confidence) / 2 / rivals)

    def _simulated(self, first: int) -> Floats:
        """The least and most that the simulated steps earn, from this one on."""
        discount, whole = self.timing.discount, self.steps == self.steps_left
        steps = discount**first * self.timing.mass(self.steps - first) * self.each_step
        return self._clipped(steps + whole * discount**self.steps * self.last_state)

    def _clipped(self, ends: Floats) -> Floats:
        return ends.clip(0, 1) if self.at_most_once else ends

    def _tail(self) -> Floats:
        """The same for the steps that are cut off."""
        if self.is_open or self.steps == self.steps_left:
            return np.zeros_like(self.each_step)
        discount, rest = self.timing.discount, None if self.steps_left is None else self.steps_left - self.steps
        last = 0 if rest is None else discount**rest * self.last_state
        return self._clipped(discount**self.steps * (self.timing.mass(rest) * self.each_step + last))


def _nearest_zero(tail: Floats) -> Floats:
    """What the topics are sure to earn, and its sum as the total."""
    sure = np.clip(0, tail[0], tail[1])
    sure[0] = sure[1:-1].sum()
    return np.asarray(sure)


class Rival(NamedTuple):
    action: int
    gain: Figures
    """Of the policy's action over this one."""
    episodes: int
    verdict: int
    """1 if the policy's action is established to be better, -1 if this one is, and otherwise 0."""


def verdicts(design: Design, low: Floats, high: Floats) -> Floats:
    """By rival."""
    signs = (low > 0).astype(float) - (high < 0)
    return np.asarray(np.where(design.puts_arrival_first & (signs[..., -1] != 0), signs[..., -1], signs[..., 0]))
