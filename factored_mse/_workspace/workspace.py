"""Which solved region answers a question.

The choice depends on the question alone, never on earlier ones. So the region of the first solve never grows, and a
state outside it gets a region of its own, which is kept only to save time.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Generic, TypeVar

import numpy as np

from .._diagrams import Add
from .._engines import DEFAULT_ENGINE
from .._errors import InputError, ModelWarning, escaped
from .._formats import saved
from .._formats.packed import Arrays
from .._limits import current_budget, current_threads, watching
from .._model.dynamics import MANY_STATES, Dynamics, dynamics_of
from .._model.names import State
from .._solving.goal.solving import NotSureError
from .._solving.records import DEFAULT_EPSILON, Decision
from .._solving.settings import Settings
from .objectives import at_the_files_price, not_sure, posed, with_objective
from .problem import Problem, StateLike, Wordings
from .region import Region, checked_settings

ALL_STATES_UP_TO = MANY_STATES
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
        self._reach, self._regions = Recent[Add, Add](), Recent[object, Region]()
        self._risks, self._layers = Recent[Add, Region](), Recent[Add, list[Add]]()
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
        solved, model = posed(problem, settings), problem.model
        dynamics, horizon = dynamics_of(solved.model), problem.objective.horizon
        asked = dynamics.start if states is None else states(dynamics)
        whole = all_states or (states is None and model.names.states <= MANY_STATES and not model.has_preconditions)
        start, sure_from = dynamics.manager.one if whole else asked, None
        if problem.objective.is_goal and settings.objective is None:
            # The model's start settles the objective, whichever state is asked about.
            sure_from = dynamics.start if model.start else asked * (1 - dynamics.dead_ends)
            start |= sure_from
            if model.metric == "reward":
                sure_from = dynamics.reachable(sure_from)
        elif problem.objective.is_goal and settings.objective == "cost" and (model.start or states):
            sure_from = asked
        try:
            if model.metric == "reward" and settings.objective is None and sure_from is not None:
                NotSureError.check(sure_from * (dynamics.dead_ends - dynamics.goal))
            home = Region.solved(dynamics, start, settings, horizon, sure_from, steps=horizon)
            return Workspace(solved, settings, home, start, all_states, time_limit)
        except NotSureError as error:
            unsure = tuple(error.states.draw(np.zeros((1, dynamics.manager.n)))[0].tolist())
        if model.metric == "reward" and settings.objective is None:
            settings = at_the_files_price(settings)
            return Workspace.solved(problem, settings, states, all_states=all_states, time_limit=time_limit)
        solved = posed(problem, settings, unsure="the start" if model.start else "every state")
        home = Region.solved(dynamics.rewarded_as(solved.model), start, settings, None)
        if settings.objective == "cost":
            if asked == dynamics.start:
                raise not_sure(dynamics.start_mean(home.values.value_diagram(None)), "at the start")
            raise not_sure(home.values.value(unsure, None), "at this state")
        return Workspace(solved, settings, home, start, all_states, time_limit)

    @staticmethod
    def unpacked(problem: Problem, packed: Arrays, source: object, time_limit: float | None = None) -> "Workspace":
        with watching(), saved.opening(source):
            objective, dead_end_cost, probability, reason = saved.unpacked_objective(packed, source)
            aim = replace(checked_settings(DEFAULT_ENGINE, 1, None), reason=reason and escaped(reason))
            if objective or dead_end_cost is not None:
                aim = with_objective(aim, problem.model, objective, dead_end_cost)
            if (unsure := probability and not objective) and not problem.objective.is_goal:
                raise ValueError("its objective does not suit its model")
            problem = posed(
                problem, aim, unsure=("the start" if problem.model.start else "every state") if unsure else None
            )
            values = saved.unpacked_values(problem.model, packed, source)
            settings = checked_settings(values.asked_for, values.epsilon, values.max_iterations)
            settings = replace(settings, objective=aim.objective, dead_end_cost=aim.dead_end_cost, reason=aim.reason)
            home = Region.restored(values, settings)
            return Workspace(problem, settings, home, home.states, values.all_states, time_limit)

    def packed(self) -> Arrays:
        settings, objective = self.settings, self.problem.objective
        aim = saved.SavedObjective(
            settings.objective, settings.dead_end_cost, objective.by_probability, settings.reason
        )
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
        return posed(self.problem, self.settings, unsure="here")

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
        if start == self._home_start and not self.home.layers:
            return self.home.states
        return self._reach.get(start, lambda: self.dynamics.reachable(start))

    def layers(self, start: Add) -> list[Add]:
        """The states within 0, 1, ... steps, if the horizon leaves out most of what they can lead to."""
        if (horizon := self.problem.objective.horizon) is None:
            return []
        if start == self._home_start:
            return self.home.layers
        return self._layers.get(start, lambda: self.dynamics.layers(start, horizon) or [])

    def covering(self, states: Add, steps_left: int | None = None) -> Region:
        """Another region is solved at least as precisely as the first, whose error bound users may rely on."""
        if (covered := self.home.covered(steps_left)) | states == covered:
            return self.home
        settings = replace(self.settings, promised=self.home.accuracy.error_bound)
        no_steps = self.problem.objective.horizon and 0  # each question looks for dead ends within its own steps
        with self.working():
            small = self.problem.names.states <= _ONE_OUTER_REGION_UP_TO and self.dynamics.dead_ends.is_zero
            steps = steps_left if steps_left is not None and self.dynamics.layers(states, steps_left) else None
            states = self.dynamics.manager.one if small else self.reachable(states) if steps is None else states
            solved = partial(Region.solved, self.dynamics, states, settings, no_steps, steps=steps)
            region = self._regions.get((states, steps), solved)
        if region.accuracy.value_error > max(settings.promised, min(settings.epsilon, DEFAULT_EPSILON) / 100):
            message = (
                "outside the solved states, values are too large for doubles to keep to the solution's error_bound; "
                f"there they are within {region.accuracy.error_bound:.3g}"
            )
            warnings.warn(message, ModelWarning, stacklevel=5)
        return region

    def region_of(self, state: State, steps_left: int | None) -> Region:
        at_home = self.home.covered(steps_left).at(state)
        region = self.home if at_home else self.covering(self.dynamics.only(state), steps_left)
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
            decision = region.with_outlook(decision)
            if decision.state.unnamed:
                mean = self.start_value(decision.steps_left) if decision.state.one_of_several else decision.value
                decision = replace(decision, start_value=mean)
            return region, decision

    def from_start(self, steps_left: int | None) -> Region:
        region = self.covering(self.dynamics.start, steps_left)
        region.dead_ends.refuse_from(self.dynamics.start, steps_left)
        return region

    def start_value(self, steps_left: int | None) -> float:
        with self.working():
            region, dynamics = self.from_start(steps_left), self.dynamics
            if not (dynamics.start * (1 - region.valued(steps_left))).is_zero:
                raise not_sure(self.by_probability.start_value(None), "at the start")
            return dynamics.start_mean(region.values.value_diagram(steps_left))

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
