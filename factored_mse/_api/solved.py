"""The values on one set of states, with whatever has been derived from them so far."""

from dataclasses import dataclass, field
from functools import cached_property

from .._explaining.evidence import Decision, Evidence, frequencies_for
from .._model.components import Components
from .._solving.frequencies import Frequencies
from .._solving.policy import Policy, greedy_policy
from .._solving.value_iteration import Values


@dataclass(frozen=True)
class Solved:
    values: Values
    _frequencies: dict[Components, Frequencies] = field(default_factory=dict)

    @cached_property
    def policy(self) -> Policy:
        return greedy_policy(self.values)

    def frequencies(self, components: Components) -> Frequencies:
        if components not in self._frequencies:
            self._frequencies[components] = frequencies_for(self.values, self.policy, components)
        return self._frequencies[components]

    def evidence(self, decision: Decision, components: Components) -> Evidence:
        return Evidence(decision, components, *self.frequencies(components).at(decision.state, decision.steps_left))
