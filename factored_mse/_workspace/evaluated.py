"""A user's policy, evaluated on one solved region."""

import math
from collections.abc import Sequence
from functools import cached_property

from .._diagrams import Add
from .._model.names import State
from .._rewards.components import Components
from .._solving.evaluation import evaluate, stationary_policy
from .._solving.frequencies import Frequencies, spare_error
from .._solving.goal.arrival import Arrival
from .._solving.records import Decision, Outlook, PolicyOutcome
from .region import Region


class Evaluated:
    def __init__(self, region: Region, probabilities: Sequence[Add]) -> None:
        self.region, self.policy = region, stationary_policy(region.values.operator, probabilities)
        self.values = evaluate(self.policy, spare_error(self.policy, region.accuracy.error_bound))
        self.error_bound = float(self.values.errors.max()) + region.accuracy.error_bound
        self._frequencies: dict[Components, Frequencies] = {}

    def outcome(self, decision: Decision, components: Components) -> PolicyOutcome:
        if components not in self._frequencies:
            self._frequencies[components] = Frequencies(self.policy, components, self.region.accuracy.error_bound)
        place = decision.state.values, decision.steps_left
        visits = self._frequencies[components].at(*place)
        return PolicyOutcome(self.policy.choice(*place), *self.values.at(*place), visits, self.outlook(place[0]))

    def outlook(self, state: State) -> Outlook | None:
        return self._arrival.outlook(state) if self.region.accuracy.objective.is_goal else None

    @cached_property
    def _arrival(self) -> Arrival:
        return Arrival(self.policy)

    def largest_loss(self, steps_left: int | None) -> float:
        if not (self.region.valued(steps_left) * (1 - self.values.valued())).is_zero:
            return math.inf
        loss = self.region.values.value_diagram(steps_left) - self.values.diagram(steps_left)
        return float((loss * self.region.valued(steps_left)).leaves()[-1])
