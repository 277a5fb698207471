"""The seam that questions are written over. The optimum, a user's policy and simulated runs all supply it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from types import MappingProxyType
from typing import Literal, NamedTuple, Protocol, TypeVar

from .._diagrams import Add, Floats
from .._model.dynamics import Dynamics
from .._model.names import State
from .._model.start import Where
from .._rewards.breakdown import Breakdown
from .._rewards.components import Components
from .._solving.passage import Passage
from .._solving.records import Shares, Visits
from .lookout import Lookout
from .problem import Problem
from .verdict import Decision, Verdict

V = TypeVar("V", bound=Verdict)

ScopeKind = Literal["all", "reachable", "horizon"]
"""All states; those that the start can lead to; or those in which a run can still have this many steps left."""


class Gains(NamedTuple):
    """One action's share of each topic, less each other's. The arrays are by action and topic."""

    gain: Floats
    below: Floats
    """How far below that the true gain can be."""
    above: Floats
    split_error: float
    """What the topics leave out of one Q."""
    shares: Shares | None = None
    """The shares themselves, if they are known."""


class Holding(NamedTuple):
    """Where an action is, and is not, among the policy's best. The sets belong to the manager of the dynamics."""

    dynamics: Dynamics
    kind: ScopeKind
    scope: Add
    exceptions: Add
    """The states of the scope where it is not."""
    examples: Add
    """Those of them in which some other action is."""
    best_at: Callable[[State], tuple[int, ...]]
    """For an example: the policy's action, and any that tie with it."""
    action_at: Callable[[State], int | None]
    """The first of those, found more quickly."""


class Risk(NamedTuple):
    """An action arrives less often."""

    action: int
    probability: float
    """Of arriving after it."""
    at_best: bool
    """Whether no later choices could raise that."""
    facts: Mapping[int, int] = MappingProxyType({})
    lost_there: float = 0.0
    """The probability that the run is lost, or given up, in a state with these facts."""


class Setbacks(NamedTuple):
    """What other actions do worse on the way to a goal, beyond what their Q shows."""

    risks: tuple[Risk, ...] = ()
    """The likeliest to arrive first."""
    delays: Mapping[int, float] = MappingProxyType({})
    """How many more steps some of the tied actions take."""
    extra_costs: Mapping[int, float] = MappingProxyType({})
    """Where they tie in their probability of arriving, how much less they earn."""
    earned: float = 0.0
    """What the policy's own action earns, there."""


class Values(Protocol[V]):
    def decide(self, where: Where, rivals: Sequence[int] = ()) -> V:
        """One of the `rivals` must be allowed there, and they may be the only other actions in the verdict."""

    def gains(self, verdict: V, breakdown: Breakdown, leader: int) -> Gains:
        """Of the `leader` over each action of the verdict."""

    def holds(self, verdict: V) -> Holding | None:
        """None if nothing is known about other states."""

    def setbacks(self, verdict: V, beaten: list[int], asked: int | None) -> Setbacks:
        """Of the actions that are to be `beaten` and those with no Q, or only of the one `asked` about."""


class CountedValues(Values[Decision], Protocol):
    """Values that also know every frequency and chance."""

    @property
    def problem(self) -> Problem: ...

    @property
    def dynamics(self) -> Dynamics: ...

    def working(self) -> AbstractContextManager[None]:
        """Every public call runs in this: one memory budget for them all, and the time limit afresh for each."""

    def q(self, where: Where) -> dict[int, float]:
        """For each allowed action. It is -inf where cost has no value."""

    def frequencies(self, where: Where, components: Components) -> Visits:
        """Of each scenario, after each first action."""

    def compared(self, decision: Decision, components: Components, sides: tuple[int, int]) -> Visits:
        """The same after just two actions, as precisely as it takes to tell how they differ."""

    def is_slow_to_follow(self, where: Where) -> bool:
        """Whether frequencies and chances would take far longer than the rest of an answer."""

    def step_by_step(self, where: Where, components: Components, actions: Sequence[int], steps: int) -> Floats:
        """The probability of each scenario at each of the first steps, by first action."""

    def passage(self, where: Where, event: Add, actions: Sequence[int]) -> Passage:
        """For an event of any manager, after these first actions."""

    def reached(self, where: Where, actions: Sequence[int]) -> Add | None:
        """Some states that include all that can follow these first actions; or None, in a very large region."""

    def out_of_reach(self, where: Where, action: int, event: Add) -> dict[int, int]:
        """Facts of a state that the action can lead to, with which the event can no longer happen. Perhaps none."""

    def lookout(self, where: Where, action: int, rival: int | None) -> Lookout | None:
        """What may be seen after an action. None if the state is known."""
