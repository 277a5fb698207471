"""The values at beliefs: those of the best plans found, with a ceiling on what any plan could earn."""

import itertools
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import numpy as np

from .._beliefs.futures import ControllerChain, ControllerPassage, Outset, ScenarioCounter
from .._beliefs.pomdp import ListedModel, ListedPomdp, Place
from .._beliefs.saving import packed_bounds, unpacked_bounds
from .._beliefs.search import TwoSides, narrow_enough, solved
from .._diagrams import EPSILON, Add, Floats
from .._errors import ModelError, TimeLimitError
from .._limits import current_budget, current_threads, watching
from .._model.belief import FULLY_OBSERVED, Posterior, observations_of
from .._model.dynamics import Dynamics, dynamics_of
from .._model.start import Where
from .._rewards.breakdown import Breakdown
from .._rewards.components import Components
from .._solving.records import DEFAULT_EPSILON, Accuracy, Visits
from .._solving.settings import Settings
from . import optimum
from .caveats import SEARCH_CUT_SHORT, AssumedSight, Caveat
from .lookout import Lookout, lookout
from .problem import Problem
from .values import Gains, Setbacks
from .verdict import Decision

ENGINE = "point-based"
_KEPT_COUNTERS = 3
_TOLD_TO = 1e-3
"""Frequencies that are only told need no more than this share of the gap between the actions."""


class BeliefValues:
    """The search begins at the start when a belief is first asked about. Any belief is then a step of lookahead.

    Its memory budget and threads are those in force when it is made.
    """

    def __init__(self, problem: Problem, effort: float, time_limit: float | None) -> None:
        self.problem, self.effort, self.time_limit = problem, effort, time_limit
        self._budget, self._threads, self._lock = current_budget(), current_threads(), threading.RLock()
        self._solved, self._counters = dict[int | None, TwoSides](), dict[object, ScenarioCounter]()
        self._last: tuple[Where, TwoSides, Outset] | None = None
        self._passage: tuple[tuple[Where, Add], ControllerPassage] | None = None

    @contextmanager
    def working(self) -> Iterator[None]:
        with watching(self._budget, self.time_limit, threads=self._threads):
            yield

    def where(self, belief: Posterior | None, steps_left: int | None) -> Where:
        """With a horizon, the history has used up some of the steps."""
        model = self.problem.model
        observations_of(model)
        if model.timing.ends:
            raise ModelError(f"a model with a goal can be solved only with its state known; {FULLY_OBSERVED}")
        posterior = belief or Posterior.at_start(self.problem.dynamics)
        posterior.require_of(model)
        if steps_left is None and model.timing.horizon is not None:
            steps_left = posterior.steps_left(model.timing.horizon)
        return Where.believing(posterior, model.timing.steps_left(steps_left), unnamed=belief is None)

    # Solving

    @cached_property
    def _listed(self) -> ListedModel:
        return ListedModel.of(dynamics_of(self.problem.model))

    @property
    def dynamics(self) -> Dynamics:
        return self._listed.classes.dynamics

    def bounds(self, where: Where) -> TwoSides:
        """Those for the horizon that the run began with."""
        assert where.belief is not None
        horizon = None if where.steps_left is None else where.steps_left + len(where.belief.history)
        with self._lock, watching():
            if horizon not in self._solved:
                self._solved[horizon] = solved(
                    ListedPomdp(self._listed, horizon), self._if_known, self.effort, self._tolerance
                )
                self._prepare(self._solved[horizon])
            return self._solved[horizon]

    def _prepare(self, bounds: TwoSides) -> None:
        """A large plan's shares take a good part of the solve's time, and `why` should not have to wait for them."""
        if (controller := bounds.evaluated.controller).is_large and not bounds.was_cut_short:
            breakdown, (_, place) = self.problem.breakdown(), controller.pomdp.starts[0]
            with suppress(TimeLimitError):
                groups, outset = (
                    [topic.components for topic in breakdown.topics],
                    Outset(place, bounds.evaluated.look(place)),
                )
                self._counter_on(bounds, breakdown.components).shares(outset, groups, None)

    def _if_known(self) -> Floats:
        region = optimum.solve(self.problem, Settings(), [None]).home
        return self._listed.classes.tabulate(region.value_diagram(None)) + region.accuracy.error_bound

    @cached_property
    def _tolerance(self) -> float:
        return DEFAULT_EPSILON / 8 * self._listed.unit

    def packed(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """What has been found for the model's own horizon."""
        bounds = self._solved.get(self.problem.model.timing.horizon)
        header, arrays = packed_bounds(bounds) if bounds else (None, {})
        return {"effort": self.effort, "bounds": header}, arrays

    def restore(self, header: dict[str, Any], arrays: dict[str, Any]) -> None:
        bounds = self._solved[self.problem.model.timing.horizon] = unpacked_bounds(self.problem.model, header, arrays)
        self._listed = bounds.evaluated.controller.pomdp.listed

    def outset(self, where: Where) -> tuple[TwoSides, Outset]:
        if (last := self._last) is None or last[0] != where:
            assert where.belief is not None
            bounds = self.bounds(where)
            place = bounds.evaluated.controller.pomdp.place(where.belief, where.steps_left)
            last = self._last = where, bounds, Outset(place, bounds.evaluated.look(place))
        return last[1:]

    # Decisions

    def advice(self, bounds: TwoSides, place: Place) -> int | None:
        if bounds.evaluated.controller.pomdp.is_last(np.array(place.stage)):
            return None
        return self._first_best(bounds, bounds.evaluated.look(place).q)

    def _first_best(self, bounds: TwoSides, q: Floats) -> int:
        """As for states, a loss that could add up over the steps is no tie."""
        timing = self.problem.model.timing
        return int((q >= q.max() - self._error(bounds, q) / timing.reward_mass(timing.horizon)).argmax())

    def _error(self, bounds: TwoSides, q: Floats) -> float:
        """Of the plans' values."""
        rounding = 4 * bounds.evaluated.controller.unit_rounding * float(np.abs(q[q > -np.inf]).max())
        return max(
            2 * (bounds.value_error + rounding), 4 * self._tolerance if self.problem.model.timing.horizon is None else 0
        )

    def action(self, where: Where) -> int | None:
        if where.steps_left == 0:
            return None
        bounds, outset = self.outset(where)
        return self._first_best(bounds, outset.look.q)

    def q(self, where: Where) -> dict[int, float]:
        if where.steps_left == 0:
            return {}
        outset = self.outset(where)[1]
        return {action: float(outset.look.q[action]) for action in outset.actions}

    def q_upper(self, where: Where) -> dict[int, float]:
        if not (q := self.q(where)):
            return {}
        bounds, outset = self.outset(where)
        upper = bounds.q_upper(outset.place).tolist()
        return {action: upper[action] for action in q}

    def value(self, where: Where) -> float:
        """With no belief named, the mean over all that can be seen at the start."""
        return self.value_between(where, upper=False)

    def value_between(self, where: Where, *, upper: bool) -> float:
        model = self.problem.model
        if where.steps_left == 0:
            reward = model.manager.sum(term.diagram for term in model.reward)
            dynamics = self.problem.dynamics
            return (
                dynamics.start_mean(dynamics.manager.transfer([reward])[0])
                if where.state.unnamed
                else where.mean(reward)
            )
        if not where.state.one_of_several:
            return max((self.q_upper(where) if upper else self.q(where)).values())
        bounds = self.bounds(where)
        starts = bounds.evaluated.controller.pomdp.starts
        return float(
            sum(
                chance * (bounds.q_upper(place) if upper else bounds.evaluated.look(place).q).max()
                for chance, place in starts
            )
        )

    def decide(self, where: Where, rivals: Sequence[int] = ()) -> Decision:
        assert where.belief is not None
        q, upper, accuracy, tied = self.q(where), self.q_upper(where), Accuracy(ENGINE, 0.0, 0.0), list[int]()
        caveats: list[Caveat] = [*self.problem.model.caveats]
        if q:
            bounds, outset = self.outset(where)
            error, action = self._error(bounds, outset.look.q), self._first_best(bounds, outset.look.q)
            is_narrow = max(upper.values()) - q[action] <= narrow_enough(self._listed)
            accuracy = Accuracy(ENGINE, error, error, is_narrow, bounds.rounds)
            tied = [action, *(a for a in q if a != action and q[a] >= max(q.values()) - 2 * error)]
            caveats += [SEARCH_CUT_SHORT] * bounds.was_cut_short
            if rivals and q.keys().isdisjoint(rivals):
                state = tuple(
                    self._listed.classes.values[bounds.evaluated.controller.pomdp.numbers(outset.place)[0]].tolist()
                )
                raise self.problem.model.forbidden(rivals, state)
        if assumed := where.belief.assumed:
            names, seen = self.problem.names, where.belief.first_seen
            caveats.append(AssumedSight({names.variables[x]: names.values[x][seen[x]] for x in assumed}))
        return Decision(
            problem=self.problem,
            where=where,
            q=q,
            tied=tuple(tied),
            caveats=tuple(caveats),
            value=max(q.values()) if q else self.value(Where.believing(where.belief, 0)),
            q_error=dict.fromkeys(q, accuracy.value_error),
            accuracy=accuracy,
            start_value=self.value(where) if where.state.unnamed else None,
            q_upper=upper,
            start_upper=self.value_between(where, upper=True) if where.state.unnamed else None,
        )

    # What comes of the plans

    def _counter(self, where: Where, components: Components) -> tuple[ScenarioCounter, Outset]:
        bounds, outset = self.outset(where)
        return self._counter_on(bounds, components), outset

    def _counter_on(self, bounds: TwoSides, components: Components) -> ScenarioCounter:
        key = (controller := bounds.evaluated.controller), components
        if (counter := self._counters.get(key)) is None:
            counter = ScenarioCounter(controller, components, max(self._tolerance, bounds.value_error))
            self._counters = dict(list(self._counters.items())[1 - _KEPT_COUNTERS :]) | {key: counter}
        return counter

    def gains(self, verdict: Decision, breakdown: Breakdown, leader: int) -> Gains:
        counter, outset = self._counter(verdict.where, breakdown.components)
        shares = counter.shares(outset, [topic.components for topic in breakdown.topics], verdict.where.steps_left)
        error = shares.share_error[leader] + shares.share_error
        return Gains(shares.share[leader] - shares.share, error, error, shares.split_error, shares)

    def frequencies(self, where: Where, components: Components) -> Visits:
        counter, outset = self._counter(where, components)
        return counter.frequencies(outset, where.steps_left)

    def compared(self, decision: Decision, components: Components, sides: tuple[int, int]) -> Visits:
        counter, outset = self._counter(decision.where, components)
        gap, scale = abs(decision.q[sides[0]] - decision.q[sides[1]]), max(float(np.ptp(components.leaves)), 1e-300)
        return counter.after(
            outset, sides, decision.where.steps_left, max(_TOLD_TO * min(gap / scale, 0.1), 1e6 * EPSILON)
        )

    def is_slow_to_follow(self, where: Where) -> bool:
        return where.steps_left != 0 and self.bounds(where).evaluated.controller.is_large

    def step_by_step(self, where: Where, components: Components, actions: Sequence[int], steps: int) -> Floats:
        counter, outset = self._counter(where, components)
        count = steps if where.steps_left is None else min(steps, where.steps_left + 1)
        return np.stack(list(itertools.islice(counter.probabilities(outset, actions), count)), axis=1)

    def passage(self, where: Where, event: Add, actions: Sequence[int]) -> ControllerPassage:
        bounds, outset = self.outset(where)
        if (last := self._passage) is None or last[0] != (where, event):
            chain = ControllerChain(bounds.evaluated.controller, outset)
            last = self._passage = (where, event), ControllerPassage(chain, self._listed.classes.tabulate(event) > 0)
        return last[1]

    def lookout(self, where: Where, action: int, rival: int | None) -> Lookout:
        bounds, outset = self.outset(where)
        pomdp = bounds.evaluated.controller.pomdp
        return lookout(pomdp, lambda place: self.advice(bounds, place), outset.place, action, rival)

    def reached(self, where: Where, actions: Sequence[int]) -> Add:
        return self._listed.classes.ranked.states

    def holds(self, verdict: Decision) -> None:
        return None

    def setbacks(self, verdict: Decision, beaten: list[int], asked: int | None) -> Setbacks:
        return Setbacks()

    def out_of_reach(self, where: Where, action: int, event: Add) -> dict[int, int]:
        return {}
