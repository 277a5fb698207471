"""Which solved region answers a question.

The choice depends on the question alone, never on earlier ones. So the region of the first solve never grows, and a
state outside it gets a region of its own, which is kept only to save time.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from .._diagrams import Add
from .._engines import DEFAULT_ENGINE
from .._errors import InputError, ModelWarning
from .._formats import saved
from .._formats.packed import Arrays
from .._limits import current_budget, current_threads, watching
from .._model.dynamics import Dynamics, dynamics_of
from .._model.names import State
from .._solving.goal.solving import NotSureError
from .._solving.records import DEFAULT_EPSILON, Decision
from .._solving.settings import Settings
from .objectives import not_sure, posed, with_objective
from .problem import Problem, StateLike, Wordings
from .region import Region, checked_settings

ALL_STATES_UP_TO = 1 << 20
"""Models up to this size are solved over all states unless a start is given."""
_ONE_OUTER_REGION_UP_TO = 1 << 16
"""In a model of up to this size, all states outside the first region share one more solve."""

_KEPT = 64

Key = TypeVar("Key")
Kept = TypeVar("Kept")


class Recent(Generic[Key, Kept]):
    """A cache of large things, which gives way when a quarter of the memory budget is in use."""

    def __init__(self) -> None:
        self._kept: dict[Key, Kept] = {}

    def get(self, key: Key, make: Callable[[], Kept]) -> Kept:
        if (found := self._kept.get(key)) is None:
            budget = current_budget()
            self._kept = dict(list(self._kept.items())[-_KEPT:]) if 4 * budget.used < budget.limit else {}
            found = self._kept[key] = make()
        return found


class Workspace:
    """Its memory budget and threads are those in force when it is made."""

    def __init__(
        self,
        problem: Problem,
        settings: Settings,
        home: Region,
        home_start: Add,
        all_states: bool,
        time_limit: float | None,
    ) -> None:
        self.all_states = all_states
        """Whether the user asked for them."""
        self.problem, self.settings, self.home, self.dynamics = problem, settings, home, home.dynamics
        self.wordings, self._budget, self.time_limit = Wordings(problem), current_budget(), time_limit
        self._reach, self._regions = Recent[Add, Add](), Recent[Add, Region]()
        self._risks = Recent[Add, Region]()
        self._home_start, self._threads = home_start, current_threads()

    @staticmethod
    def solved(
        problem: Problem,
        settings: Settings,
        states: Callable[[Dynamics], Add] | None,
        *,
        all_states: bool,
        time_limit: float | None = None,
    ) -> "Workspace":
        """Over all states; or those that `states` can lead to; or else whichever suits the model."""
        dynamics, small = (
            dynamics_of((solved := posed(problem, settings)).model),
            problem.names.states <= ALL_STATES_UP_TO,
        )
        asked = dynamics.start if states is None else states(dynamics)
        whole = all_states or (states is None and small and not problem.model.has_preconditions)
        start, sure_from = dynamics.manager.one if whole else asked, None
        if problem.objective.is_goal and settings.objective is None:
            # The model's start settles the objective, whichever state is asked about.
            sure_from = dynamics.start if problem.model.start else asked * (1 - dynamics.dead_ends)
            start |= sure_from
        elif settings.objective == "cost" and asked != dynamics.manager.one:
            sure_from = asked
        try:
            home = Region.solved(dynamics, start, settings, problem.objective.horizon, sure_from)
            return Workspace(solved, settings, home, start, all_states, time_limit)
        except NotSureError as error:
            unsure = tuple(error.states.draw(np.zeros((1, dynamics.manager.n)))[0].tolist())
        solved = posed(problem, settings, probability=True)
        home = Region.solved(dynamics.rewarded_as(solved.model), start, settings, None)
        if settings.objective == "cost":
            if asked.total() == 1:
                place = "at the start" if asked == dynamics.start else "at this state"
            else:
                place = f"at the start{problem.names.where(dict(enumerate(unsure)))}"
            raise not_sure(home.values.value(unsure, None), place)
        return Workspace(solved, settings, home, start, all_states, time_limit)

    @staticmethod
    def unpacked(problem: Problem, packed: Arrays, source: object, time_limit: float | None = None) -> "Workspace":
        with watching(), saved.opening(source):
            objective, dead_end_cost, probability = saved.unpacked_objective(packed, source)
            aim = with_objective(checked_settings(DEFAULT_ENGINE, 1, None), problem.model, objective, dead_end_cost)
            if probability and not problem.objective.is_goal:
                raise ValueError("its objective does not suit its model")
            problem = posed(problem, aim, probability=probability)
            values = saved.unpacked_values(problem.model, packed, source)
            settings = checked_settings(values.asked_for, values.epsilon, values.max_iterations)
            settings = replace(settings, objective=aim.objective, dead_end_cost=aim.dead_end_cost)
            home = Region.restored(values, settings)
            return Workspace(problem, settings, home, home.states, values.all_states, time_limit)

    def packed(self) -> Arrays:
        settings, objective = self.settings, self.problem.objective
        aim = saved.SavedObjective(settings.objective, settings.dead_end_cost, objective.by_probability)
        with self.working():
            return saved.packed(self.problem.given.model, self.home.saved(settings, self.all_states), aim)

    @cached_property
    def by_probability(self) -> "Workspace":
        """The same states, for the highest probability of arriving."""
        problem = self._for_probability
        with self.working():
            home = Region.solved(self.dynamics.rewarded_as(problem.model), self._home_start, self.settings, None)
            return Workspace(problem, self.settings, home, self._home_start, self.all_states, self.time_limit)

    def until_sure(self, state: State, sure: Add) -> Region:
        """The best probabilities after each action. A run that is back among the `sure` states is as good as home."""

        def solved() -> Region:
            dynamics = self.dynamics.rewarded_as(self._for_probability.model).ending_at(sure * (1 - here))
            return Region.solved(dynamics, here, replace(self.settings, engine=DEFAULT_ENGINE), None)

        return self._risks.get(here := self.dynamics.only(state), solved)

    @cached_property
    def _for_probability(self) -> Problem:
        return posed(self.problem, self.settings, probability=True)

    def answering(self, state: StateLike) -> "Workspace":
        """Unless cost was asked for, advice where the goal is not sure is that for the highest probability."""
        if not self.problem.objective.is_goal or self.settings.objective is not None:
            return self
        values = self.problem.state(state).values
        return self if self.region_of(values, None).values.value(values, None) > -np.inf else self.by_probability

    def require_value(self, state: State, value: float) -> None:
        if value == -np.inf:
            with self.working():
                region = self.until_sure(state, self.region_of(state, None).valued(None))
            raise not_sure(region.values.value(state, None), "at this state")

    @contextmanager
    def working(self) -> Iterator[None]:
        """Every public call runs in this: one memory budget for them all, and the time limit afresh for each."""
        with watching(self._budget, self.time_limit, threads=self._threads):
            yield

    def reachable(self, start: Add) -> Add:
        if start == self._home_start:
            return self.home.states
        return self._reach.get(start, lambda: self.dynamics.reachable(start))

    def covering(self, states: Add) -> Region:
        """Another region is solved at least as precisely as the first, whose error bound users may rely on."""
        if self.home.states | states == self.home.states:
            return self.home
        settings = replace(self.settings, promised=self.home.accuracy.error_bound)
        no_steps = self.problem.objective.horizon and 0  # each question looks for dead ends within its own steps
        with self.working():
            small = self.problem.names.states <= _ONE_OUTER_REGION_UP_TO and self.dynamics.dead_ends.is_zero
            states = self.dynamics.manager.one if small else self.reachable(states)
            region = self._regions.get(states, lambda: Region.solved(self.dynamics, states, settings, no_steps))
        if region.accuracy.value_error > max(settings.promised, min(settings.epsilon, DEFAULT_EPSILON) / 100):
            message = (
                "outside the solved states, values are too large for doubles to keep to the solution's error_bound; "
                f"there they are within {region.accuracy.error_bound:.3g}"
            )
            warnings.warn(message, ModelWarning, stacklevel=5)
        return region

    def region_of(self, state: State, steps_left: int | None) -> Region:
        region = self.home if self.home.values.covers(state) else self.covering(self.dynamics.only(state))
        region.dead_ends.refuse_at(state, steps_left)
        return region

    def locate(self, state: StateLike, steps_left: int | None) -> tuple[Region, State, int | None]:
        values, steps_left = self.problem.state(state).values, self.problem.objective.steps_left(steps_left)
        return self.region_of(values, steps_left), values, steps_left

    def decide(self, state: StateLike, steps_left: int | None) -> tuple[Region, Decision]:
        chosen, steps_left = self.problem.state(state), self.problem.objective.steps_left(steps_left)
        region = self.region_of(chosen.values, steps_left)
        with self.working():
            decision = region.values.decide(chosen, steps_left)
        self.require_value(chosen.values, decision.value)
        return region, decision

    def decide_fully(self, state: StateLike, steps_left: int | None) -> tuple[Region, Decision]:
        """With what comes of it, for an answer that is told."""
        region, decision = self.decide(state, steps_left)
        with self.working():
            return region, region.with_outlook(decision)

    def action(self, state: StateLike, steps_left: int | None) -> int | None:
        chosen, steps_left = self.problem.state(state), self.problem.objective.steps_left(steps_left)
        region = self.region_of(chosen.values, steps_left)
        with self.working():
            if self.problem.objective.is_goal:
                self.require_value(chosen.values, region.values.value(chosen.values, None))
            return region.values.action(chosen, steps_left)

    def steps_to_decide(self, steps_left: int | None) -> int | None:
        if (steps_left := self.problem.objective.steps_left(steps_left)) == 0:
            raise InputError("no step is left, so there is no action to choose or to explain")
        return steps_left
