"""Which solved region answers a question.

The choice depends on the question alone, never on earlier ones. So the region of the first solve never grows, and a
state outside it gets a region of its own, which is kept only to save time.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Generic, TypeVar

from .._diagrams import Add
from .._errors import InputError, ModelWarning
from .._formats import saved
from .._formats.packed import Arrays
from .._limits import current_budget, current_threads, watching
from .._model.dynamics import Dynamics, dynamics_of
from .._model.names import State
from .._solving.records import DEFAULT_EPSILON, Decision
from .._solving.settings import Settings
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
        self.wordings, self._budget, self._time_limit = Wordings(problem), current_budget(), time_limit
        self._reach, self._regions = Recent[Add, Add](), Recent[Add, Region]()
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
        dynamics, small = dynamics_of(problem.model), problem.names.states <= ALL_STATES_UP_TO
        if all_states or (states is None and small and not problem.model.has_preconditions):
            start = dynamics.manager.one
        else:
            start = dynamics.start if states is None else states(dynamics)
        home = Region.solved(dynamics, start, settings, problem.objective.horizon)
        return Workspace(problem, settings, home, start, all_states, time_limit)

    @staticmethod
    def unpacked(problem: Problem, packed: Arrays, source: object, time_limit: float | None = None) -> "Workspace":
        with watching(), saved.opening(source):
            values = saved.unpacked_values(problem.model, packed, source)
            settings = checked_settings(values.asked_for, values.epsilon, values.max_iterations)
            return Workspace(
                problem,
                settings,
                Region.restored(values, settings),
                values.labels.minimum(1),
                values.all_states,
                time_limit,
            )

    def packed(self) -> Arrays:
        with self.working():
            return saved.packed(self.problem.model, self.home.saved(self.settings, self.all_states))

    @contextmanager
    def working(self) -> Iterator[None]:
        """Every public call runs in this: one memory budget for them all, and the time limit afresh for each."""
        with watching(self._budget, self._time_limit, threads=self._threads):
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
            return region, region.values.decide(chosen, steps_left)

    def action(self, state: StateLike, steps_left: int | None) -> int | None:
        chosen, steps_left = self.problem.state(state), self.problem.objective.steps_left(steps_left)
        region = self.region_of(chosen.values, steps_left)
        with self.working():
            return region.values.action(chosen, steps_left)

    def steps_to_decide(self, steps_left: int | None) -> int | None:
        if (steps_left := self.problem.objective.steps_left(steps_left)) == 0:
            raise InputError("no step is left, so there is no action to choose or to explain")
        return steps_left
