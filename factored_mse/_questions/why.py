"""The question `why`: only what differs between an action and its rivals (docs/why.md)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple

import numpy as np

from .._diagrams import Floats
from .._rewards.breakdown import Breakdown
from .._values.values import Gains, Setbacks, V, Values
from .._values.verdict import Verdict
from .grounds import Grounds, grounds
from .reasons import fewest_reasons

_SAME_PROBABILITY, _FEW_ACTIONS = 1e-12, 4


@dataclass(frozen=True)
class Weighing:
    """The topics, weighed between one action and those that it beats."""

    gains: Floats
    """By action and topic: the leader's share less that action's, and 0 where its sign is not established."""
    rivals: list[int]
    """Those to beat, best first."""
    reasons: list[int]
    """Topics, those that gain most against the first rival first."""
    minimal: bool
    unbeaten: list[int]
    """Rivals whose Q is lower, but by too little for the topics to establish it."""

    def costs(self, rival: int) -> list[int]:
        """The topics in which the rival does better, largest first."""
        return sorted(np.flatnonzero(self.gains[rival] < 0).tolist(), key=self.gains[rival].__getitem__)


class NextValue(NamedTuple):
    variable: int
    ours: Floats
    theirs: Floats


@dataclass(frozen=True)
class Argument(Generic[V]):
    verdict: V
    breakdown: Breakdown
    leader: int
    """The action that is argued for: the policy's own, unless another beats that."""
    rival: int | None
    """The one that it is weighed against: the action asked about if that has a Q, or else the runner-up."""
    among: int
    """How many allowed actions were asked about."""
    measured: Gains
    weighing: Weighing
    setbacks: Setbacks
    other: int | None
    """The rival, or if none has a Q, the risky action that is described."""
    next_values: list[NextValue]
    grounds: Grounds | None

    @property
    def asked(self) -> bool:
        return self.among > 0

    @property
    def sides(self) -> list[int]:
        return list(dict.fromkeys(a for a in (self.leader, self.other) if a is not None))

    @property
    def in_view(self) -> list[int]:
        """The two sides; and where there are only a few actions and none was asked about, the others too."""
        every = [] if self.asked or len(self.verdict.q) > _FEW_ACTIONS else self.verdict.ranked
        return list(dict.fromkeys([*self.sides, *every]))


def why(values: Values[V], verdict: V, breakdown: Breakdown, rivals: Sequence[int] = ()) -> Argument[V]:
    """Against the best allowed one of the `rivals`, or with none against every action outside the tie."""
    asked, among = verdict.best_of(rivals), sum(a in verdict.q or a in verdict.risky for a in rivals)
    leader, beaten = verdict.action, [action for action in verdict.beaten if asked in (None, action)]
    if winners := [action for action in verdict.better if asked in (None, action)]:
        leader, beaten, asked = winners[0], [verdict.action], verdict.action
    rival = verdict.runner_up if asked is None else asked if asked in verdict.q else None

    measured, setbacks = values.gains(verdict, breakdown, leader), values.setbacks(verdict, beaten, asked)
    other = setbacks.risks[0].action if rival is None and setbacks.risks else rival
    holding = values.holds(verdict)
    return Argument(
        verdict,
        breakdown,
        leader,
        rival,
        among or int(asked is not None),
        measured,
        weigh(measured, beaten),
        setbacks,
        other,
        [] if other is None else next_values(verdict, breakdown, leader, other),
        holding and grounds(holding, verdict.where.values, verdict.action),
    )


def weigh(measured: Gains, rivals: list[int]) -> Weighing:
    established = (measured.gain > measured.below) | (-measured.gain > measured.above)
    gains = np.where(established, measured.gain, 0)
    error = (measured.below + (gains - measured.gain)).sum(axis=1) + 2 * measured.split_error
    found = fewest_reasons(gains[rivals], error[rivals])
    reasons = sorted(found.topics, key=lambda t: (-max(gains[rivals[0], t], 0), -gains[rivals, t].max(), t))
    return Weighing(gains, rivals, reasons, found.minimal, [rivals[row] for row in found.unbeaten])


def next_values(verdict: Verdict, breakdown: Breakdown, one: int, other: int) -> list[NextValue]:
    """The variables that the two move differently, the most different first, by total variation."""
    if not {one, other}.issubset(breakdown.components.earning_actions):
        return []
    marginals = verdict.where.differing_marginals(verdict.problem.model, one, other)
    distance = {x: float(np.abs(ours - theirs).sum()) / 2 for x, (ours, theirs) in marginals.items()}
    differing = (x for x in marginals if distance[x] > _SAME_PROBABILITY)
    return [NextValue(x, *marginals[x]) for x in sorted(differing, key=lambda x: (-round(distance[x], 12), x))]
