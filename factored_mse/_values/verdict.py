"""How the actions stand at one place."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from .._model.start import Where
from .._solving.records import Accuracy, Outlook, QValues
from .caveats import Caveat
from .problem import Problem


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """Each action is taken first, and followed by the policy that the values are about."""

    problem: Problem
    where: Where
    q: dict[int, float]
    """For each allowed action that has one. Empty with no steps left, or once the run has ended."""
    tied: tuple[int, ...]
    """The policy's action, and then those that cannot be told from it."""
    better: tuple[int, ...] = ()
    """Those that beat it, the best first. The optimal policy has none."""
    risky: tuple[int, ...] = ()
    """Allowed actions that have no Q, since they risk never arriving."""
    choice: dict[int, float] | None = None
    """The probability of each action that a user's policy may take; or None, if this is our advice."""
    caveats: tuple[Caveat, ...] = ()

    @property
    def action(self) -> int:
        return self.tied[0]

    @cached_property
    def beaten(self) -> list[int]:
        """The actions that it beats, the best first."""
        return sorted(self.q.keys() - {*self.tied, *self.better}, key=lambda action: (-self.q[action], action))

    @property
    def runner_up(self) -> int | None:
        return self.beaten[0] if self.beaten else None

    @property
    def rival(self) -> int | None:
        """The action to compare it with, when the user names none."""
        return self.tied[1] if self.runner_up is None and self.tied[1:] else self.runner_up

    @property
    def ranked(self) -> list[int]:
        return [*self.tied, *self.better, *self.beaten]

    @property
    def allowed(self) -> list[int]:
        """The same, and then those that have no Q."""
        return list(dict.fromkeys([*self.ranked, *self.risky]))

    def best_of(self, actions: Sequence[int]) -> int | None:
        """Of those that are allowed. Among equals, the policy's own."""
        return next((a for a in (*self.better, *self.tied, *self.beaten, *self.risky) if a in actions), None)

    def contesting(self, rivals: Sequence[int]) -> Sequence[int]:
        """The `rivals`; or none, if none is allowed or the best of them is the policy's own action."""
        return () if self.best_of(rivals) in (None, *self.tied[:1]) else rivals


@dataclass(frozen=True, kw_only=True)
class Decision(Verdict):
    """A verdict from exact values, each within a proved bound."""

    value: float
    q_error: dict[int, float]
    accuracy: Accuracy
    outlook: Outlook | None = None
    """If the objective is to reach a goal."""
    start_value: float | None = None
    """If no state was named, the mean value over the start distribution."""
    ties_add_up: bool = False
    """Whether a tied action may lose much if it is taken at every step."""
    q_upper: dict[int, float] | None = None
    """At a belief, each Q is that of a plan that was found. No plan that begins with the action earns more."""
    start_upper: float | None = None
    """The same for `start_value`."""

    @property
    def open_rivals(self) -> list[int]:
        """At a belief, the other actions that a plan not yet found might make better. The highest ceiling is first."""
        upper, least = self.q_upper or {}, self.at_least(self.action)
        return sorted((a for a in upper if a != self.action and upper[a] >= least), key=lambda a: -upper[a])

    @property
    def found(self) -> QValues:
        return QValues(self.value, self.accuracy, self.q, self.q_error, self.tied, self.risky)

    @property
    def threshold(self) -> float:
        """The best Q that it beats."""
        return -math.inf if self.runner_up is None else self.q[self.runner_up]

    def at_most(self, action: int) -> float:
        """What the action's true Q cannot exceed."""
        return self.q[action] + self.q_error[action]

    def at_least(self, action: int) -> float:
        return self.q[action] - self.q_error[action]

    @property
    def max_loss(self) -> float:
        """The most by which another first action can be better; or at a belief, any other plan."""
        if self.q_upper:
            return max(self.q_upper.values()) - self.value
        rivals = (self.at_most(action) for action in self.q if action != self.action)
        return max(0.0, max(rivals, default=-math.inf) - self.at_least(self.action))
