"""What solving hands on, as plain data."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from .._diagrams import Floats

DEFAULT_EPSILON = 1e-6


@dataclass(frozen=True)
class Accuracy:
    """How values were found, and how far to trust them (docs/method.md, "Precision")."""

    engine: str
    value_error: float
    """The least bound that is proved on the error of a value, or of a Q near the best."""
    error_bound: float
    """The one that is stated, and that decides ties. It is `value_error` with headroom."""
    converged: bool = True
    iterations: int = 0
    soonest: bool = False
    """Whether the policy breaks ties by what ends the run soonest, and not by the declared order."""

    @property
    def coarse(self) -> bool:
        return self.error_bound > DEFAULT_EPSILON


class QValues(NamedTuple):
    """At one state."""

    value: float
    accuracy: Accuracy
    q: dict[int, float]
    """For each allowed action that has one. Empty with no steps left, or once the run has ended."""
    q_error: dict[int, float]
    tied: tuple[int, ...] = ()
    """The policy's action, and then in declared order those that cannot be told from it."""
    risky: tuple[int, ...] = ()
    """Allowed actions that have no Q, since cost is the objective and they risk never arriving."""


class Outlook(NamedTuple):
    """What comes of following a policy towards a goal."""

    probability: float
    steps: float
    """Expected, until the run arrives or no longer can."""
    sure: bool
    """Whether the probability is exactly 1."""
    quits: Literal["now", "possible"] | None = None
    """Whether the policy gives up at once, or else has the option to."""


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
