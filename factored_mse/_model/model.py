"""A factored MDP whose tables are diagrams.

Q(s,a) = reward(s) - cost_a(s) + discount * E[V(s') | s,a]
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from .._diagrams import Add, Manager
from .._errors import InputError
from .dependencies import Dependencies
from .factored import Cpts, FactoredMoves
from .listed import ListedMoves
from .names import Names, State
from .observations import Observations, UnusableObservations
from .timing import Timing

OBSERVATIONS_IGNORED = "This POMDP's observations were ignored: the state is taken as known."

Metric = Literal["probability", "reward"]
"""What a file says to maximise: the probability of arriving, or a reward that includes one for arriving."""


class Term(NamedTuple):
    """One additive term of a reward or a cost, as written: a function of the current state."""

    diagram: Add
    name: str | None = None
    family: str | None = None
    """Shared by the groundings of one term of a lifted language."""
    topic: str | None = None
    """Set where the terms already are the components, as in PPDDL and reweighting: those of one name are one."""
    apart: bool = False
    """Whether a cost's name makes it a component: the sum of all the terms with that name, under every action."""


class Precondition(NamedTuple):
    holds: Add
    description: str | None
    """A noun phrase, such as "action precondition 2"."""


@dataclass(frozen=True, eq=False)
class Model:
    """Only `_compile.assembly.assemble` makes one, so every model has passed the same checks."""

    names: Names
    manager: Manager
    moves: FactoredMoves | ListedMoves
    reward: tuple[Term, ...]
    costs: tuple[tuple[Term, ...], ...]
    allowed: tuple[Add, ...]
    """For each action, 1 in the states where it may be taken."""
    preconditions: tuple[tuple[Precondition, ...], ...]
    """For each action, the factors of `allowed`, apart from the goal."""
    goal: Add | None
    """1 in the states where the run has arrived. No action is allowed there."""
    start: tuple[Add, ...] | None
    """Independent factors of the start distribution, each up to a scale."""
    timing: Timing
    tolerance: float | None
    phrases: Mapping[str, Any]
    """The domain's own words, as in a phrases file."""
    caveats: tuple[str, ...]
    """Sentences that must go with every answer."""
    weights: Mapping[str, float]
    """By which topics have been multiplied, since the model was written."""
    metric: Metric | None
    unit_costs: bool
    """Whether it has no rewards of its own, so that its reader made each action cost the same."""
    tie_breaker: "Model | None"
    """Where the value is the probability of arriving: the model as given, whose rewards choose among equals."""
    observations: Observations | UnusableObservations | None
    """If it has any, it is a POMDP."""

    @property
    def state_caveats(self) -> tuple[str, ...]:
        """The sentences that must go with every answer about states."""
        return *[OBSERVATIONS_IGNORED] * (self.observations is not None), *self.caveats

    @property
    def cpts(self) -> Cpts:
        """`cpts[a][x]` is the probability of x's next value under action a."""
        return self.moves.cpts

    @property
    def dependencies(self) -> Dependencies:
        return self.moves.dependencies

    @cached_property
    def has_preconditions(self) -> bool:
        return any(allowed != self.manager.one for allowed in self.allowed)

    @cached_property
    def terms(self) -> tuple[Add, ...]:
        """The distinct terms of the reward and the costs."""
        return tuple(dict.fromkeys(term.diagram for terms in (self.reward, *self.costs) for term in terms))

    @property
    def by_probability(self) -> bool:
        """Whether its only reward is 1 for arriving, so that its values are probabilities."""
        return self.tie_breaker is not None

    @property
    def has_own_rewards(self) -> bool:
        return not self.unit_costs and not all(term.is_zero for term in self.terms)

    @cached_property
    def end_visits(self) -> tuple[float, float]:
        """For how many discounted steps a run goes on earning once it has ended: at the goal, and in a dead end."""
        timing = self.timing
        if self.by_probability:
            return 1.0, 1.0
        pays_for_ever = self.unit_costs and timing.ends and timing.horizon is None and timing.discount < 1
        return 0.0, timing.mass(None) if pays_for_ever else 0.0

    @cached_property
    def end_values(self) -> tuple[float, float]:
        """What that comes to."""
        if self.by_probability:
            return 1.0, 0.0
        stuck = self.end_visits[1]
        return 0.0, stuck and -stuck * sum(term.diagram.at([]) for term in self.costs[0])

    def forbidden(self, actions: Sequence[int], state: State) -> InputError:
        """The error for asking about actions of which the state allows none."""
        name, cause = self.names.actions[actions[0]], self.why_forbidden(actions[0], state)
        if actions[1:]:
            return InputError(f"none of those {len(actions):,} actions is allowed at this state; for {name}, {cause}")
        return InputError(f"{name} is not allowed at this state: {cause}")

    def why_forbidden(self, action: int, state: State) -> str:
        """The first precondition that fails, and facts of the state that are enough to make it fail."""
        if self.goal is not None and self.goal.at(state):
            return "the goal has been reached"
        holds, description = next(p for p in self.preconditions[action] if not p.holds.at(state))
        facts = {x: state[x] for x in holds.support()}
        for x in list(facts):
            others = {y: value for y, value in facts.items() if y != x}
            if (holds.max_over(x) * self.manager.cube(others)).is_zero:
                holds, facts = holds.max_over(x), others
        return f"{description or 'its precondition'} does not hold{self.names.where(facts)}"

    def starting_at(self, state: State) -> "Model":
        return replace(self, start=(self.manager.cube(dict(enumerate(state))),))

    def overridden(self, discount: float | None, horizon: int | None) -> "Model":
        return replace(self, timing=self.timing.overridden(discount, horizon))
