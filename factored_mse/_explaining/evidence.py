"""The decision at one state, and the frequencies that bear on it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from .._diagrams import EPSILON, Floats
from .._model.components import Components
from .._model.names import State
from .._solving.frequencies import Frequencies
from .._solving.policy import Policy
from .._solving.value_iteration import DEFAULT_EPSILON, Values


@dataclass(frozen=True)
class Decision:
    state: State
    steps_left: int | None
    value: float
    q: dict[int, float]
    """For each action allowed here. Empty with no steps left."""
    tied: tuple[int, ...]
    """The actions that cannot be told from the best, in declared order. The first is recommended."""
    runner_up: int | None
    values: Values

    @property
    def action(self) -> int:
        return self.tied[0]

    @property
    def rival(self) -> int | None:
        """The action to compare the advice with, when the user names none."""
        return self.tied[1] if self.runner_up is None and self.tied[1:] else self.runner_up

    @property
    def beaten(self) -> list[int]:
        """The actions outside the tie, best first."""
        return sorted((action for action in self.q if action not in self.tied), key=lambda action: -self.q[action])

    @property
    def ranked(self) -> list[int]:
        """Every allowed action, with the advice first."""
        return [*self.tied, *self.beaten]

    @property
    def threshold(self) -> float:
        """The best Q outside the tie."""
        return -np.inf if self.runner_up is None else self.q[self.runner_up]

    @property
    def max_loss(self) -> float:
        """The most that taking the recommended action, and acting optimally afterwards, can lose."""
        rivals = [q for action, q in self.q.items() if action != self.action]
        return max(0.0, max(rivals, default=-np.inf) - self.q[self.action] + 2 * self.values.error)


def decide(values: Values, state: State, steps_left: int | None) -> Decision:
    if steps_left == 0:
        return Decision(state, 0, float(values.vector(0)[values.bellman.blocks.block_of(state)]), {}, (), None, values)
    q = {action: q for action, q in enumerate(values.q(state, steps_left).tolist()) if q > -np.inf}
    best = max(q.values())
    tied = tuple(action for action in q if q[action] >= best - values.tie_tolerance)
    runner_up = max((action for action in q if action not in tied), key=q.__getitem__, default=None)
    return Decision(state, steps_left, best, q, tied, runner_up, values)


def frequencies_for(values: Values, policy: Policy, components: Components) -> Frequencies:
    """Frequencies precise enough that their errors never stand in the way of a proof."""
    stakes = components.leaves - components.floors[components.owner]
    tolerance = min(values.precision, DEFAULT_EPSILON) / 8 / max(float(stakes.sum()), np.finfo(float).tiny)
    return Frequencies(policy, components, min(tolerance, 1e-8))


Direction = Literal["high", "low"]


class Standing(NamedTuple):
    """How the recommended action's frequency of a scenario compares with the other actions'."""

    template: int
    direction: Direction | None
    all_equal: bool


@dataclass(frozen=True)
class Evidence:
    decision: Decision
    components: Components
    frequency: Floats
    """By first action and scenario."""
    error: Floats
    """A bound on the error of each scenario's frequencies."""

    @cached_property
    def masses(self) -> Floats:
        return self.components.masses(self.decision.steps_left)

    @cached_property
    def dropped(self) -> float:
        """What the components leave out of a value."""
        return self.components.dropped * float(self.masses.max(initial=0))

    @cached_property
    def slack(self) -> float:
        """What a sum of leaf * frequency may be off by, apart from the frequencies' errors."""
        largest = np.maximum(-self.components.floors, self.components.leaves[self.components.first[1:] - 1])
        return self.dropped + 4 * EPSILON * float(largest @ self.masses)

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
        (least, greatest), tolerance = self.rival_ranges[scenario], 2 * float(self.error[scenario])
        above, below = self.advised[scenario] - greatest, least - self.advised[scenario]
        if above > tolerance or below > tolerance:
            return Standing(1, "high" if above > tolerance else "low", False)
        if above >= -tolerance and below >= -tolerance:
            return Standing(2, "low" if avoided else "high", True)
        if above >= -tolerance or below >= -tolerance:
            return Standing(2, "high" if above >= -tolerance else "low", False)
        return Standing(3, None, False)
