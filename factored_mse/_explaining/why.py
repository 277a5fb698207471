"""Why the advice is best, in terms of only what differs between it and its rivals (docs/why.md)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from .._diagrams import Floats
from .._model.names import State
from .._rewards.components import Components
from .._rewards.topics import Topic
from .._solving.records import Decision, Shares, Visits
from .contrast import Difference, differences
from .grounds import Mostly
from .reasons import fewest_reasons
from .risk import Risk

TOLD_COSTS = 2
"""An answer describes this many of the topics in which the rival does better, and only counts the rest."""

_SAME_PROBABILITY = 1e-12


@dataclass(frozen=True)
class Weighing:
    """The topics, weighed between the advice and its rivals."""

    decision: Decision
    topics: Sequence[Topic]
    shares: Floats
    """By action and topic."""
    gains: Floats
    """The same shape: the advice's share less each action's, and 0 where that is within its error."""
    rivals: list[int]
    """Those to beat, best first."""
    reasons: list[int]
    """Topics, those that gain most against the first rival first."""
    minimal: bool
    unbeaten: list[int]
    """Rivals whose Q is lower, but by too little for the topics to prove it."""
    split_error: float

    def costs(self, rival: int) -> list[int]:
        """The topics in which the rival does better, largest first."""
        return sorted(np.flatnonzero(self.gains[rival] < 0).tolist(), key=self.gains[rival].__getitem__)


def weigh(decision: Decision, topics: Sequence[Topic], shares: Shares, asked: int | None) -> Weighing:
    """Against the rival that was asked about, or else against every action outside the tie."""
    advice, rivals = decision.action, [a for a in decision.beaten if asked in (None, a)]
    gains, errors = shares.share[advice] - shares.share, shares.share_error[advice] + shares.share_error
    within = np.abs(gains) <= errors
    error = np.where(within, errors + np.abs(gains), errors).sum(axis=1) + 2 * shares.split_error
    gains[within] = 0
    found = fewest_reasons(gains[rivals], error[rivals])
    reasons = sorted(found.topics, key=lambda t: (-max(gains[rivals[0], t], 0), -gains[rivals, t].max(), t))
    unbeaten = [rivals[row] for row in found.unbeaten]
    return Weighing(decision, topics, shares.share, gains, rivals, reasons, found.minimal, unbeaten, shares.split_error)


def scenario_differences(components: Components, visits: Visits) -> list[Difference]:
    """Between the two rows, the advice's and a rival's; largest first. Where runs end, a step not taken earns 0."""
    (ours, theirs), error = visits.frequency, visits.frequency_error.sum(axis=0)
    return differences(components, ours, theirs, error, from_zero=components.model.objective.ends)[1]


class NextValue(NamedTuple):
    variable: int
    ours: Floats
    theirs: Floats


def next_differences(marginals: dict[int, tuple[Floats, Floats]]) -> list[NextValue]:
    """The most different first, by total variation."""
    distance = {x: float(np.abs(ours - theirs).sum()) / 2 for x, (ours, theirs) in marginals.items()}
    differing = sorted(
        (x for x in marginals if distance[x] > _SAME_PROBABILITY), key=lambda x: (-round(distance[x], 12), x)
    )
    return [NextValue(x, *marginals[x]) for x in differing]


class Change(NamedTuple):
    """A state in which the advice does not hold."""

    state: State
    variables: list[int]
    """Those that differ from the state asked about."""
    action: int
    forbidden: bool
    """Whether that is because the advice is not allowed there."""
    tied: bool
    """Whether other actions are as good as `action` there."""


ScopeKind = Literal["all", "reachable", "horizon"]
"""All states; those that the start can lead to; or those in which a run can still have this many steps left."""


class Grounds(NamedTuple):
    kind: ScopeKind
    states: float
    because: tuple[int, ...]
    mostly: Mostly | None
    unless: list[Change]


class TippingPoint(NamedTuple):
    """Both weights were solved. They are None if no weight that was tried changes the advice."""

    topic: int
    holds_at: float | None
    weight: float | None
    action: int | None


@dataclass(frozen=True)
class Why:
    weighing: Weighing
    rival: int | None
    """The one that is described: the action asked about, or else the runner-up."""
    asked: bool
    differences: list[Difference]
    """By scenario, against the rival."""
    next_values: list[NextValue]
    grounds: Grounds
    tipping: list[TippingPoint] | None
    risks: list[Risk]
    delays: dict[int, float]
    """Towards a goal, how many more steps some of the tied actions take."""
    dearer: dict[int, float]
    """Among actions that are as likely to arrive, how much less some of the others earn."""

    @property
    def other(self) -> int | None:
        """The rival, or if none has a Q, the risky action that is described."""
        return self.risks[0].action if self.rival is None and self.risks else self.rival

    @property
    def decision(self) -> Decision:
        return self.weighing.decision
