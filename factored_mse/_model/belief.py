"""What is believed about a hidden state, and its exact update.

b'(s')  is proportional to  the sum over s of  b(s) * T(s, a, s') * O(s, a, s', o)
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING

import numpy as np

from .._diagrams import Add, Floats
from .._errors import InputError, ModelError, quoted
from .model import OBSERVATIONS_IGNORED, Model
from .observations import Observation, Observations

if TYPE_CHECKING:
    from .dynamics import Dynamics

FULLY_OBSERVED = "name a state, or take the state as known with --fully-observed (fully_observed=True)"


def observations_of(model: Model) -> Observations:
    if model.observations is None and OBSERVATIONS_IGNORED in model.caveats:
        raise InputError("an earlier release saved this model without its observations; load the model's own file")
    if model.observations is None:
        raise InputError("this model has no observations, so its state is known and there are no beliefs")
    if not isinstance(model.observations, Observations):
        raise ModelError(f"{model.observations.reason}; {FULLY_OBSERVED}")
    return model.observations


@dataclass(frozen=True, eq=False)
class Posterior:
    """A distribution over the states, with what led to it."""

    dynamics: "Dynamics"
    weights: Add
    """In the manager of the dynamics. They sum to 1."""
    first_seen: Mapping[int, int]
    """The values of the variables that are revealed at the start."""
    assumed: tuple[int, ...] = ()
    """Those of them that were not given and could have been otherwise, so that the likeliest were taken."""
    history: tuple[tuple[int, Observation], ...] = ()

    @staticmethod
    def at_start(dynamics: "Dynamics", seen: Mapping[int, int] | None = None) -> "Posterior":
        """A model with no start begins with every state equally likely."""
        model, manager, given = dynamics.model, dynamics.manager, dict(seen or {})
        revealed = observations_of(model).revealed
        if hidden := [x for x in given if x not in revealed]:
            raise InputError(f"{model.names.variables[hidden[0]]} is not seen at the start")
        weights = dynamics.start_distribution() * manager.cube(given)
        if weights.is_zero:
            raise InputError(f"the model never starts{model.names.where(given)}")
        sights = reduce(Add.sum_over, (x for x in range(manager.n) if x not in revealed), weights)
        likeliest = manager.witness(1 - sights.below((1 - 1e-12) * sights.leaves()[-1]))
        first_seen = {x: likeliest.get(x, 0) for x in revealed}
        assumed = tuple(x for x in revealed if manager.possible_values(sights, x)[1:])
        weights *= manager.cube(first_seen)
        return Posterior(dynamics, weights / weights.total(), first_seen, assumed)

    def joint(self, action: int, seen: Observation) -> Add:
        """P(s', seen | b, a)"""
        dynamics, manager = self.dynamics, self.dynamics.manager
        if not (forbidden := self.weights * (1 - dynamics.allowed[action])).is_zero:
            names = dynamics.model.names
            state = tuple(forbidden.draw(np.zeros((1, manager.n)))[0].tolist())
            cause = dynamics.model.why_forbidden(action, state)
            raise InputError(f"{names.actions[action]} is not allowed in every state that is possible here: {cause}")
        factors = observations_of(dynamics.model).likelihoods(action, seen, manager)
        of_both = [f for f in factors if min(f.support(), default=manager.n) < manager.n]
        as_current = {manager.next(x): x for x in range(manager.n)}
        of_next = manager.transfer([f for f in factors if f not in of_both], as_current)
        return math.prod(of_next, start=dynamics.advance(action, math.prod(of_both, start=self.weights)))

    def after(self, action: int, seen: Observation) -> "Posterior":
        if (weights := self.joint(action, seen)).is_zero:
            model = self.dynamics.model
            facts = ", ".join(f"{x} = {value}" for x, value in observations_of(model).names.named(seen).items())
            assumed = model.names.where({x: self.first_seen[x] for x in self.assumed})
            hint = f" if it starts{assumed}, as was assumed; say how it started, as in 'start: x=a'"
            raise InputError(
                f"the observation {facts} is impossible after {model.names.actions[action]} "
                f"at step {len(self.history) + 1:,}: the model gives it probability 0{hint if self.assumed else ''}"
            )
        return replace(self, weights=weights / weights.total(), history=(*self.history, (action, seen)))

    def mean(self, f: Add) -> float:
        """Of a function of the state, in any manager over the model's variables."""
        return (self.weights * self.dynamics.manager.transfer([f])[0]).total()

    def chance(self, states: Add) -> float:
        """Exactly 1 if no other state is possible."""
        inside, outside = self.mean(states), self.mean(1 - states)
        return inside / (inside + outside)

    @cached_property
    def marginals(self) -> list[Floats]:
        manager = self.dynamics.manager

        def of(weights: Add, variables: Sequence[int]) -> list[Floats]:
            if not variables[1:]:
                return [(table := manager.to_table(weights, variables)) / table.sum()]
            first, second = variables[: len(variables) // 2], variables[len(variables) // 2 :]
            return of(reduce(Add.sum_over, second, weights), first) + of(reduce(Add.sum_over, first, weights), second)

        return of(self.weights, range(manager.n))

    @cached_property
    def certain(self) -> dict[int, int]:
        """The variables that can have only one value."""
        return {x: int(row.argmax()) for x, row in enumerate(self.marginals) if np.count_nonzero(row) == 1}

    def next_marginals(self, action: int) -> list[Floats]:
        """Before anything is seen."""
        return replace(self, weights=self.dynamics.advance(action, self.weights)).marginals

    def steps_left(self, horizon: int) -> int:
        if len(self.history) > horizon:
            raise InputError(
                f"the history has {len(self.history):,} steps, which is more than the horizon of {horizon:,}"
            )
        return horizon - len(self.history)

    def require_of(self, model: Model) -> None:
        """A reweighted or reopened model has the same beliefs."""
        ours = self.dynamics.model
        if ours.names != model.names or observations_of(ours).names != observations_of(model).names:
            raise InputError(
                f"this belief is of another model, with the variables {quoted(list(ours.names.variables))}"
            )
