"""What all exact values have in common: tables on regions of states, and what is derived from those."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, reduce
from operator import or_
from typing import NamedTuple, Self

import numpy as np

from .._diagrams import Add, Floats
from .._engines import leading_to, on_few_visited_states
from .._errors import InputError
from .._limits import current_budget, current_threads, watching
from .._model.dynamics import MANY_STATES, Dynamics
from .._model.facts import enough_facts
from .._model.names import State
from .._model.start import ChosenState, Where
from .._rewards.breakdown import Breakdown
from .._rewards.components import Components
from .._solving.goal.arrival import Arrival
from .._solving.passage import Passage
from .._solving.protocols import DecisionRules
from .._solving.records import Accuracy, Outlook, QValues, Visits
from .caveats import FREE_DEAD_ENDS, Caveat, Imprecise
from .futures import Acting, Futures
from .problem import Problem
from .risks import lost_where
from .values import Gains, Holding, Risk, Setbacks
from .verdict import Decision

_DRAWN = 64


class Bounded(NamedTuple):
    value: float
    error: float


class Region(Futures):
    """A policy and its values, on a set of states that the policy does not leave."""

    @abstractmethod
    def q_values(self, state: State, steps_left: int | None) -> QValues: ...

    @abstractmethod
    def value(self, state: State, steps_left: int | None) -> float:
        """It is -inf where cost has no value."""

    @abstractmethod
    def error(self, state: State, steps_left: int | None) -> float: ...

    @abstractmethod
    def valued(self, steps_left: int | None) -> Add:
        """The states that have a value."""

    @abstractmethod
    def value_diagram(self, steps_left: int | None) -> Add: ...

    @abstractmethod
    def error_diagram(self, steps_left: int | None) -> Add: ...


class ExactValues(ABC):
    """`CountedValues` at states. The region that answers depends on the question alone.

    Its memory budget and threads are those in force when it is made.
    """

    def __init__(self, problem: Problem, dynamics: Dynamics, time_limit: float | None) -> None:
        self.problem, self.objective, self.dynamics, self.time_limit = problem, problem.objective, dynamics, time_limit
        self._budget, self._threads = current_budget(), current_threads()

    @contextmanager
    def working(self) -> Iterator[None]:
        with watching(self._budget, self.time_limit, threads=self._threads):
            yield

    @property
    @abstractmethod
    def home(self) -> Region:
        """The first region, which never grows."""

    @abstractmethod
    def region(self, where: Where, *, any_action: bool = True) -> Region:
        """One that has the state, and with `any_action` all that can follow each first action."""

    @abstractmethod
    def start_region(self, steps_left: int | None) -> Region: ...

    @abstractmethod
    def at(self, where: Where) -> Self:
        """These values; or where cost has none, those for the probability of arriving."""

    def choosing(self, where: Where) -> Self:
        """Those whose policy makes the choice here, even if cost has no value."""
        return self

    @abstractmethod
    def rank(self, where: Where) -> Decision:
        """The bare decision, with nothing that only a told answer needs."""

    @abstractmethod
    def holds(self, verdict: Decision) -> Holding: ...

    def value(self, where: Where) -> float:
        """With no state named, the mean over the start distribution."""
        if not where.state.one_of_several:
            return self.region(where, any_action=False).value(where.values, where.steps_left)
        region, start = self.start_region(where.steps_left), self.dynamics.start
        if not (start * (1 - region.valued(where.steps_left))).is_zero:
            return -math.inf
        return self.dynamics.start_mean(region.value_diagram(where.steps_left))

    def q(self, where: Where) -> dict[int, float]:
        found = self.region(where).q_values(where.values, where.steps_left)
        return {action: found.q.get(action, -math.inf) for action in sorted([*found.q, *found.risky])}

    def bounded(self, where: Where) -> Bounded:
        if where.state.one_of_several:
            error = self.dynamics.start_mean(self.start_region(where.steps_left).error_diagram(where.steps_left))
        else:
            error = self.region(where, any_action=False).error(where.values, where.steps_left)
        return Bounded(self.value(where), error)

    def outlook(self, where: Where) -> Outlook:
        """Likewise."""
        if self.objective.aim is None:
            raise InputError(
                "this needs a goal problem: a model with a goal, a discount of 1 and no horizon; "
                "or with a horizon, the objective probability"
            )
        if where.state.one_of_several:
            return self.start_region(where.steps_left).arrival.mean_outlook(where.steps_left)
        return self._outlook_here(where)

    def _outlook_here(self, where: Where) -> Outlook:
        return self.region(where, any_action=False).near(where).arrival.outlook(where.values, where.steps_left)

    def decide(self, where: Where, rivals: Sequence[int] = ()) -> Decision:
        decision = self.rank(where)
        if decision.tied and rivals and decision.best_of(rivals) is None:
            raise self.problem.model.forbidden(rivals, where.values)
        outlook = start_value = None
        if self.objective.aim:
            outlook = self.objective.outlook(
                self.region(where, any_action=False).near(where).arrival, where, decision.found
            )
        if where.state.unnamed:
            start_value = self.value(where) if where.state.one_of_several else decision.value
        return replace(
            decision, outlook=outlook, start_value=start_value, caveats=self.caveats(decision.accuracy, where)
        )

    @property
    def notes(self) -> tuple[Caveat, ...]:
        """The caveats that concern the policy, and not the model."""
        return ()

    def caveats(self, accuracy: Accuracy, where: Where | None = None) -> tuple[Caveat, ...]:
        imprecise = [Imprecise(accuracy)] * (accuracy.coarse or not accuracy.converged)
        return *self.problem.model.state_caveats, *imprecise, *[FREE_DEAD_ENDS] * self._has_free_dead_ends, *self.notes

    @cached_property
    def _has_free_dead_ends(self) -> bool:
        return self.objective.has_free_dead_ends and self.dynamics.may_get_stuck()

    def followed(self, where: Where, *, any_action: bool) -> DecisionRules:
        """The policy, on states that include all that it can reach from there."""
        return self.region(where, any_action=any_action).rules

    def frequencies(self, where: Where, components: Components, *, any_action: bool = True) -> Visits:
        return self.region(where, any_action=any_action).frequencies(components).at(where.values, where.steps_left)

    def compared(self, decision: Decision, components: Components, sides: tuple[int, int]) -> Visits:
        where, gap = decision.where, abs(decision.q[sides[0]] - decision.q[sides[1]])
        return self._near(where).frequencies(components).after(where.values, where.steps_left, list(sides), gap)

    def is_slow_to_follow(self, where: Where) -> bool:
        return False

    def step_by_step(self, where: Where, components: Components, actions: Sequence[int], steps: int) -> Floats:
        return self._near(where).frequencies(components).step_by_step(where.values, actions, where.steps_left, steps)

    def _near(self, where: Where) -> Futures:
        return self.region(where).near(where)

    def passage(self, where: Where, event: Add, actions: Sequence[int]) -> Passage:
        return self._acting(where, actions).passage(self.dynamics.manager.transfer([event])[0])

    def _acting(self, where: Where, actions: Sequence[int]) -> Acting:
        return self._near(where).acting

    def reached(self, where: Where, actions: Sequence[int]) -> Add | None:
        rules, here = (near := self._near(where)).acting.rules, self.dynamics.only(where.values)
        if where.steps_left and near is self.region(where):  # only a list knows which steps a state can be met at
            rules = on_few_visited_states(rules, where.values, where.steps_left) or rules
        is_large = rules.blocks.size * rules.actions > MANY_STATES
        return None if is_large else reduce(or_, (rules.reach(here, action) for action in actions))

    def out_of_reach(self, where: Where, action: int, event: Add) -> dict[int, int]:
        operator, manager = self.region(where).rules.operator, self.dynamics.manager
        dynamics, states = operator.dynamics, operator.states
        hopeful = (
            leading_to(dynamics, manager.transfer([event])[0], states) if dynamics.deciding == manager.one else None
        )
        if hopeful is None or hopeful == states:
            return {}
        if (lost := dynamics.image(action, dynamics.only(where.values)) * (1 - hopeful)).is_zero:
            lost = lost if (later := self.reached(where, [action])) is None else later * (1 - hopeful)
        if lost.is_zero:
            return {}
        example = tuple(lost.draw(np.zeros((1, manager.n)))[0].tolist())
        return {x: example[x] for x in enough_facts(example, hopeful)}

    def lookout(self, where: Where, action: int, rival: int | None) -> None:
        return None

    def where_it_matters(self, given: dict[int, int], steps_left: int | None) -> Where:
        """For a model with no start: a state with the given values, in which the choice matters if it does in any."""
        manager = self.dynamics.manager
        states = self.home.valued(steps_left) * (1 - self.dynamics.dead_ends) * manager.cube(given)
        states = manager.cube(given) if states.is_zero else states

        def best_among(states: Add) -> Decision:
            drawn = states.draw(np.random.default_rng(0).random((_DRAWN, manager.n))).tolist()
            wheres = (Where.at(state, steps_left) for state in dict.fromkeys(map(tuple, drawn)))
            decisions = [self.at(where).rank(where) for where in wheres]
            return max(decisions, key=lambda d: (bool(d.beaten or d.better or d.risky), len(d.tied) == 1))

        if not ((best := best_among(states)).beaten or best.better or best.risky) and steps_left != 0:
            best = best_among(self._with_a_choice(states, steps_left))
        missing = tuple(x for x in range(manager.n) if x not in given)
        return Where(ChosenState(best.where.values, missing, picked=True), steps_left)

    def _with_a_choice(self, states: Add, steps_left: int | None) -> Add:
        return states

    def gains(self, verdict: Decision, breakdown: Breakdown, leader: int) -> Gains:
        where, groups = verdict.where, [topic.components for topic in breakdown.topics]
        frequencies = self._near(where).frequencies(breakdown.components)
        shares = frequencies.shares(where.values, where.steps_left, groups, verdict.found)
        error = shares.share_error[leader] + shares.share_error
        return Gains(shares.share[leader] - shares.share, error, error, shares.split_error, shares)

    def setbacks(self, verdict: Decision, beaten: list[int], asked: int | None) -> Setbacks:
        rivals = [action for action in self.objective.at_risk(verdict.found, beaten) if asked in (None, action)]
        if not rivals:
            return Setbacks()
        arrival, sure, chances = self._chances(verdict, rivals)
        first, *others = (Risk(a, chances[a], self._is_at_best) for a in sorted(rivals, key=lambda a: -chances[a]))
        if verdict.outlook and verdict.outlook.quits and first.probability >= verdict.outlook.probability - 1e-9:
            return Setbacks()
        if verdict.where.steps_left is None:
            facts, there = lost_where(arrival, verdict.where.values, first.action, sure, self.dynamics)
            first = first._replace(facts=facts, lost_there=there)
        return Setbacks((first, *others))

    @property
    def _is_at_best(self) -> bool:
        """Whether the policy makes the most of a rival's chances."""
        return False

    def _chances(self, decision: Decision, rivals: list[int]) -> tuple[Arrival, Add, dict[int, float]]:
        """The policy that follows the rivals; states that it takes to be as good as the goal; and each one's chance."""
        arrival, state = self.region(decision.where).arrival, decision.where.values
        in_q = self.problem.model.by_probability
        chances = {a: decision.q[a] if in_q else arrival.outlook(state, None, a).probability for a in rivals}
        return arrival, self.dynamics.manager.zero, chances
