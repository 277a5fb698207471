"""A factored MDP whose tables are diagrams.

Q(s,a) = reward(s) - cost_a(s) + discount * E[V(s') | s,a]
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from .._diagrams import Add, Manager
from .dependencies import Dependencies
from .names import Names, State
from .objective import Objective


class Term(NamedTuple):
    """One additive term of a reward or a cost, as written: a function of the current state."""

    diagram: Add
    name: str | None = None


@dataclass(frozen=True, eq=False)
class Model:
    """Only `_compile.assembly.assemble` makes one, so every model has passed the same checks."""

    names: Names
    manager: Manager
    cpts: tuple[tuple[Add, ...], ...]
    """`cpts[a][x]` is the probability of x's next value under action a."""
    dependencies: Dependencies
    reward: tuple[Term, ...]
    costs: tuple[tuple[Term, ...], ...]
    allowed: tuple[Add, ...]
    """For each action, 1 in the states where it may be taken."""
    start: tuple[Add, ...] | None
    """Independent factors of the start distribution, each up to a scale."""
    objective: Objective
    tolerance: float | None
    phrases: Mapping[str, Any]
    """The domain's own words, as in a phrases file."""

    @cached_property
    def has_preconditions(self) -> bool:
        return any(allowed != self.manager.one for allowed in self.allowed)

    @cached_property
    def terms(self) -> tuple[Add, ...]:
        """The distinct terms of the reward and the costs."""
        return tuple(dict.fromkeys(term.diagram for terms in (self.reward, *self.costs) for term in terms))

    def starting_at(self, state: State) -> "Model":
        return replace(self, start=(self.manager.cube(dict(enumerate(state))),))

    def overridden(self, discount: float | None, horizon: int | None) -> "Model":
        return replace(self, objective=self.objective.overridden(discount, horizon))
