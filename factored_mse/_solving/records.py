"""What solving hands on, as plain data. Explanations and presenters see nothing else of it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._diagrams import Floats
from .._model.objective import Objective
from .._model.start import ChosenState

DEFAULT_EPSILON = 1e-6


@dataclass(frozen=True)
class Accuracy:
    """How values were found, and how far to trust them (docs/method.md, "Precision")."""

    engine: str
    objective: Objective
    value_error: float
    """The least bound that is proved on the error of a value, or of a Q near the best."""
    error_bound: float
    """The one that is stated, and that decides ties. It is `value_error` with headroom."""
    converged: bool
    iterations: int
    soonest: bool = False
    """Whether the policy breaks ties by what ends the run soonest, and not by the declared order."""
    of_a_policy: bool = False
    """Whether the values are those of a user's policy, and not the optimal ones."""

    @property
    def coarse(self) -> bool:
        return self.error_bound > DEFAULT_EPSILON


class Outlook(NamedTuple):
    """What comes of following a policy towards a goal."""

    probability: float
    steps: float
    """Expected, until the run arrives or no longer can."""
    sure: bool
    """Whether the probability is exactly 1."""


@dataclass(frozen=True)
class Decision:
    state: ChosenState
    steps_left: int | None
    value: float
    q: dict[int, float]
    """For each action allowed here. Empty with no steps left, or once the run has ended."""
    q_error: dict[int, float]
    tied: tuple[int, ...]
    """The actions that cannot be told from the best: the policy's, and then the others in declared order."""
    accuracy: Accuracy
    risky: tuple[int, ...] = ()
    """Allowed actions that have no Q, since cost is the objective and they risk never arriving."""
    outlook: Outlook | None = None
    """For a goal problem, once it is to be told."""
    start_value: float | None = None
    """If no state was named, the mean value over the start distribution, once it is to be told."""

    @property
    def action(self) -> int:
        """The advice."""
        return self.tied[0]

    @property
    def beaten(self) -> list[int]:
        """The actions outside the tie, best first."""
        return sorted(self.q.keys() - self.tied, key=lambda action: (-self.q[action], action))

    @property
    def runner_up(self) -> int | None:
        return min(self.q.keys() - self.tied, key=lambda action: (-self.q[action], action), default=None)

    @property
    def rival(self) -> int | None:
        """The action to compare the advice with, when the user names none."""
        return self.tied[1] if self.runner_up is None and self.tied[1:] else self.runner_up

    @property
    def ranked(self) -> list[int]:
        """Every allowed action, with the advice first."""
        return [*self.tied, *self.beaten]

    @property
    def threshold(self) -> float:
        """The best Q outside the tie."""
        return -np.inf if (runner_up := self.runner_up) is None else self.q[runner_up]

    def loss_of(self, value: float, error: float) -> float:
        """What a policy with this value loses against ours; 0 where that is within both errors."""
        return self.value - value if self.value - value > error + self.accuracy.error_bound else 0.0

    def rival_for(self, asked: int | None) -> int | None:
        """The action that `why` weighs against the advice: the one asked about if it has a Q, or else the runner-up."""
        return self.runner_up if asked is None else asked if asked in self.q else None

    def at_most(self, action: int) -> float:
        """What the action's true Q cannot exceed."""
        return self.q[action] + self.q_error[action]

    def at_least(self, action: int) -> float:
        return self.q[action] - self.q_error[action]

    @property
    def max_loss(self) -> float:
        """The most that taking the recommended action, and acting optimally afterwards, can lose."""
        rivals = (self.at_most(action) for action in self.q if action != self.action)
        return max(0.0, max(rivals, default=-np.inf) - self.at_least(self.action))


@dataclass(frozen=True)
class Visits:
    """The frequency of each scenario from one state, by first action and scenario."""

    frequency: Floats
    """0 where it is within its error of 0."""
    frequency_error: Floats
    split_error: float
    """What the components leave out of a value."""


@dataclass(frozen=True)
class Shares:
    """The part of each Q that comes from each of some groups of components, by first action and group."""

    share: Floats
    share_error: Floats
    split_error: float
    """What the components leave out of a value."""


StepByStep = dict[int, Floats]
"""For some first actions, the probability of each scenario at each step: steps by scenarios."""


@dataclass(frozen=True)
class PolicyOutcome:
    """What a given policy does at one state, and what comes of it."""

    choice: Floats
    """The probability of each action."""
    value: float
    value_error: float
    visits: Visits
    outlook: Outlook | None


@dataclass(frozen=True)
class Overview:
    """All the solved states at once."""

    states: float
    lowest: float
    highest: float
    shares: list[float]
    """For each action, the share of the states where it is the advice. Empty with no steps left."""
    accuracy: Accuracy
