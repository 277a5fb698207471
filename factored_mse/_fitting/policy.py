"""The policy that is greedy in fitted values."""

from typing import Any, NamedTuple

import numpy as np

from .._diagrams import Floats, Ints, Listing, number_rows
from .._model.names import State
from .._policies.policy import Chosen, Policy
from .._policies.simulator import Simulator
from .lookahead import Lookahead


class FittedValues(NamedTuple):
    """V(s) is the sum of the weights of the features that hold in s, apart from a constant that changes no choice."""

    features: Listing
    """0/1 diagrams over the state."""
    weights: Floats
    """By steps left and feature. The last row serves for more steps too, and for a model with no horizon."""
    discount: float
    work: float
    """Of one decision, in units of about a nanosecond of one core."""

    def after(self, steps_left: int | None) -> Floats:
        """The weights that value the state after a decision."""
        row: Floats = self.weights[-1 if steps_left is None else min(steps_left, len(self.weights)) - 1]
        return row


class FittedPolicy(Policy):
    def __init__(self, simulator: Simulator, lookahead: Lookahead, values: FittedValues) -> None:
        super().__init__(simulator)
        self.lookahead, self.values, self.work = lookahead, values, values.work
        self.uses_steps_left = len(values.weights) > 1 and simulator.timing.horizon is not None

    def with_values(self, **changes: Any) -> "FittedPolicy":
        return FittedPolicy(self.simulator, self.lookahead, self.values._replace(**changes))

    def _choose(self, states: Ints, steps_left: int | None) -> Chosen:
        numbers, firsts = number_rows(states.astype(np.int32, copy=False))
        best = self.lookahead.best(states[firsts], self.values.after(steps_left), self.values.discount)
        return best[numbers].clip(min=0)

    def ranked(self, state: State, steps_left: int | None) -> list[int]:
        """The allowed actions by their fitted Q. Of those that move the state alike, only the best is there."""
        actions, q = self.lookahead.q(state, self.values.after(steps_left), self.values.discount)
        return list(actions[np.lexsort((actions, -q))].tolist())
