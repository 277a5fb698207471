"""A factored MDP whose tables are diagrams.

Q(s,a) = reward(s) - cost_a(s) + discount * E[V(s') | s,a]
"""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._diagrams import Add, Manager
from .._errors import ModelError, quoted
from .._limits import MAX_HORIZON, require_within
from .dependencies import Dependencies
from .names import Names


class Term(NamedTuple):
    """One additive term of a reward or a cost, as written: a function of the current state."""

    diagram: Add
    name: str | None = None


@dataclass(frozen=True, eq=False)
class Model:
    """Whoever makes one passes each CPT through `checks.normalised`, and the start through `start.factored`."""

    names: Names
    manager: Manager
    cpts: tuple[tuple[Add, ...], ...]
    """`cpts[a][x]` is the probability of x's next value under action a."""
    reward: tuple[Term, ...]
    costs: tuple[tuple[Term, ...], ...]
    allowed: tuple[Add, ...]
    """For each action, 1 in the states where it may be taken."""
    start: tuple[Add, ...] | None
    """Independent factors of the start distribution, each up to a scale."""
    discount: float
    horizon: int | None = None
    tolerance: float | None = None
    phrases: Mapping[str, Any] = field(default_factory=dict)
    """The domain's own words, as in a phrases file."""
    dependencies: Dependencies = field(init=False, repr=False)

    def __post_init__(self) -> None:
        discount, horizon = checked_objective(self.discount, self.horizon)
        object.__setattr__(self, "discount", discount)
        object.__setattr__(self, "horizon", horizon)
        object.__setattr__(self, "dependencies", Dependencies(self.names, self.cpts))

    @cached_property
    def has_preconditions(self) -> bool:
        return any(allowed != self.manager.one for allowed in self.allowed)

    @cached_property
    def terms(self) -> tuple[Add, ...]:
        """The distinct terms of the reward and the costs."""
        return tuple(dict.fromkeys(term.diagram for terms in (self.reward, *self.costs) for term in terms))

    def with_start(self, start: tuple[Add, ...]) -> "Model":
        other = copy.copy(self)  # unlike `replace`, this does not work out the dependencies again
        object.__setattr__(other, "start", start)
        return other

    def mass(self, steps: int | None) -> float:
        """The discounted number of `steps`, or of all steps."""
        if steps is None:
            return 1 / (1 - self.discount)
        if self.discount in (0, 1):
            return float(steps if self.discount else min(steps, 1))
        return -math.expm1(steps * math.log(self.discount)) / (1 - self.discount)

    def reward_mass(self, steps: int | None) -> float:
        """The same for the reward, which the last state earns too."""
        return self.mass(None if steps is None else steps + 1)


def checked_objective(discount: float, horizon: float | None) -> tuple[float, int | None]:
    if not isinstance(discount, int | float | np.number) or not 0 <= float(discount) <= 1:
        raise ModelError(f"the discount must be a number from 0 to 1, not {quoted(discount)}")
    if horizon is None:
        if discount == 1:
            raise ModelError("a discount of 1 needs a horizon: without one the values need not be finite")
        return float(discount), None
    if not isinstance(horizon, int | float | np.number) or horizon < 0 or horizon % 1 != 0:
        raise ModelError(f"the horizon must be a whole number, 0 or more, not {quoted(horizon)}")
    steps = int(horizon)
    require_within(steps, MAX_HORIZON, "the horizon")
    return float(discount), steps
