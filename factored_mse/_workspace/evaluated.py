"""A user's policy, evaluated on one set of states."""

from functools import cached_property

import numpy as np

from .._model.names import State
from .._model.start import ChosenState
from .._rewards.components import Components
from .._solving.evaluation import evaluate
from .._solving.frequencies import Frequencies, spare_error
from .._solving.goal.arrival import Arrival
from .._solving.protocols import Policy
from .._solving.records import Accuracy, Decision, Outlook, PolicyOutcome


class Evaluated:
    def __init__(self, policy: Policy, engine: str, error_bound: float, horizon: int | None) -> None:
        """Errors are kept to a fraction of `error_bound`, as far as doubles allow."""
        self.policy, self._engine, self._aim = policy, engine, error_bound
        self.values = evaluate(policy, spare_error(policy, error_bound), horizon)
        self._objective, self._frequencies = policy.operator.dynamics.model.objective, dict[Components, Frequencies]()

    def decide(self, chosen: ChosenState, steps_left: int | None) -> Decision:
        """The policy's own Q. `tied` starts with its likeliest choice, which need not have the greatest."""
        state, allowed = chosen.values, self.policy.operator.dynamics.model.allowed
        (value, value_error), (q, errors) = self.values.at(state, steps_left), self.values.q(state, steps_left)
        actions = [action for action, where in enumerate(allowed) if where.at(state)]
        valued = [action for action in actions if q[action] > -np.inf]
        own = int(self.policy.choice(state, steps_left).argmax())
        value_error = max(value_error, float(errors[own]))
        bound = max(value_error, min(self._aim, 64 * value_error) if self._objective.by_probability else self._aim)
        tied = own, *(a for a in valued if a != own and abs(q[a] - q[own]) <= bound + max(bound, errors[a]))
        accuracy = Accuracy(self._engine, self._objective, value_error, bound, True, 0, of_a_policy=True)
        q_values, q_errors = ({action: float(numbers[action]) for action in valued} for numbers in (q, errors))
        risky = tuple(action for action in actions if action not in valued)
        return Decision(chosen, steps_left, value, q_values, q_errors, tied, accuracy, risky)

    def at_the_end(self, chosen: ChosenState, steps_left: int | None) -> Decision:
        value, error = self.values.at(chosen.values, steps_left)
        accuracy = Accuracy(self._engine, self._objective, error, max(error, self._aim), True, 0, of_a_policy=True)
        return Decision(chosen, steps_left, value, {}, {}, (), accuracy, (), self.outlook(chosen.values, steps_left))

    def frequencies(self, components: Components) -> Frequencies:
        if components not in self._frequencies:
            self._frequencies[components] = Frequencies(self.policy, components, self._aim)
        return self._frequencies[components]

    def outcome(self, state: State, steps_left: int | None, components: Components) -> PolicyOutcome:
        choice, visits = self.policy.choice(state, steps_left), self.frequencies(components).at(state, steps_left)
        return PolicyOutcome(choice, *self.values.at(state, steps_left), visits, self.outlook(state, steps_left))

    def outlook(self, state: State, steps_left: int | None) -> Outlook | None:
        return self.arrival.outlook(state, steps_left) if self._objective.is_about_arriving else None

    @cached_property
    def arrival(self) -> Arrival:
        return Arrival(self.policy)
