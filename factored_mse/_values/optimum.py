"""The optimal values. A state outside the first solve gets a solve of its own, which is kept only to save time."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial, reduce
from operator import or_

import numpy as np

from .._diagrams import Add
from .._engines import DEFAULT_ENGINE, checked_settings
from .._errors import LimitError, ModelError, warn
from .._formats import saved
from .._formats.packed import Arrays
from .._limits import watching
from .._model.dynamics import MANY_STATES, dynamics_of
from .._model.facts import enough_facts
from .._model.model import Model
from .._model.names import State
from .._model.start import Where
from .._objectives import chosen, plain, restored, with_objective
from .._solving.goal.arrival import Arrival
from .._solving.goal.policy_iteration import NotSureError
from .._solving.protocols import DecisionRule, DecisionRules
from .._solving.records import DEFAULT_EPSILON, Accuracy, Outlook, QValues
from .._solving.settings import Settings
from .caveats import Caveat, OutOfReach
from .exact import ExactValues
from .futures import Acting, Recent
from .problem import Problem
from .solved_region import SolvedRegion
from .values import Holding, ScopeKind, Setbacks
from .verdict import Decision

_ONE_OUTER_REGION_UP_TO = 1 << 16
"""In a model of up to this size, all states outside the first region share one more solve."""
_TIMED_TIES = 24


@contextmanager
def _naming_the_alternative() -> Iterator[None]:
    try:
        yield
    except LimitError as error:
        instead = "For advice with no solve, use `why --approximate`, or in Python fm.approximate"
        raise type(error)(f"{error}. {instead}") from None


@_naming_the_alternative()
def solve(
    given: Problem,
    settings: Settings,
    states: Sequence[State | None] | None,
    *,
    all_states: bool = False,
    time_limit: float | None = None,
) -> "Optimum":
    """Over all states; or those that `states` can lead to, where None is the start; or whichever suits the model."""
    model, objective = given.model, chosen(given.model, settings)
    whole = all_states or (states is None and model.names.states <= MANY_STATES and not model.has_preconditions)
    dynamics, horizon = dynamics_of(objective.model), model.timing.horizon

    def union(states: Sequence[State | None]) -> Add:
        return reduce(or_, (dynamics.start if state is None else dynamics.only(state) for state in states))

    # The states that are named decide whether cost has a value, and the start only if none is.
    named, place = [state for state in states or () if state is not None], "the start" if model.start else "every state"
    while True:
        start = dynamics.manager.one if whole else union(states or [None])
        try:
            sure_from = objective.sure_from(dynamics, union(named) if named else None)
            start |= 0 * start if sure_from is None else sure_from
            home = SolvedRegion.solved(objective, dynamics, start, settings, horizon, sure_from)
            break
        except NotSureError:
            objective = objective.instead(place)
            same_actions = objective.model.names is model.names
            dynamics = dynamics.rewarded_as(objective.model) if same_actions else dynamics_of(objective.model)
    optimum = Optimum(Problem(objective, given), settings, home, start, all_states, time_limit)
    if settings.objective == "cost" and objective.name == "probability":
        wheres = [Where.at(state, None) for state in named] or [given.where(None)]
        raise _not_sure(
            min(map(optimum.value, wheres)),
            "at this state" if named and union(named) != dynamics.start else "at the start",
        )
    return optimum


def unpacked(given: Problem, packed: Arrays, source: object, time_limit: float | None = None) -> "Optimum":
    with watching(), saved.opening(source):
        asked, dead_end_cost, by_probability, gives_up = saved.unpacked_objective(packed, source)
        options = with_objective(Settings(), given.model, asked, dead_end_cost)
        if (by_probability or gives_up) and given.model.goal is None:
            raise ValueError("its objective does not suit its model")
        objective = restored(given.model, options, by_probability=by_probability, gives_up=gives_up)
        values = saved.unpacked_values(objective.model, packed, source)
        settings = checked_settings(values.asked_for, values.epsilon, values.max_iterations)
        settings = replace(settings, objective=options.objective, dead_end_cost=options.dead_end_cost)
        home = SolvedRegion.restored(objective, values, settings)
        start = home.layers[0] if home.layers else home.states
        return Optimum(Problem(objective, given), settings, home, start, values.all_states, time_limit)


def _not_sure(probability: float, place: str) -> ModelError:
    return ModelError(
        f"cost has no value {place}, since the goal cannot be made sure: the best probability of reaching it is "
        f"{min(probability, 1 - 1e-10):.10g}; allow giving up with --dead-end-cost D (dead_end_cost=), "
        "or ask for the objective probability"
    )


class Optimum(ExactValues):
    def __init__(
        self,
        problem: Problem,
        settings: Settings,
        home: SolvedRegion,
        home_start: Add,
        all_states: bool,
        time_limit: float | None,
    ) -> None:
        super().__init__(problem, home.dynamics, time_limit)
        self.settings, self._home, self._home_start = settings, home, home_start
        self.all_states = all_states
        """Whether the user asked for them."""
        self._reach, self._layers = Recent[Add, Add](), Recent[Add, list[Add]]()
        self._regions, self._exceptions = Recent[object, SolvedRegion](), Recent[object, Add]()
        self._mixed = Recent[SolvedRegion, Acting]()

    def packed(self) -> Arrays:
        settings, model = self.settings, self.problem.model
        aim = settings.objective, settings.dead_end_cost, model.by_probability, model.timing.giving_up is not None
        with self.working():
            values = self.home.saved(settings, self.all_states)
            return saved.packed(self.objective.given, values, saved.SavedObjective(*aim))

    # Which region answers

    @property
    def home(self) -> SolvedRegion:
        return self._home

    def region(self, where: Where, *, any_action: bool = True) -> SolvedRegion:
        state, steps_left = where.values, where.steps_left
        at_home = self.home.covered(steps_left).at(state)
        region = self.home if at_home else self.covering(self.dynamics.only(state), steps_left)
        region.dead_ends.refuse_at(state, steps_left)
        return region

    def start_region(self, steps_left: int | None) -> SolvedRegion:
        region = self.covering(self.dynamics.start, steps_left)
        region.dead_ends.refuse_from(self.dynamics.start, steps_left)
        return region

    def covering(self, states: Add, steps_left: int | None = None) -> SolvedRegion:
        """Another region is solved at least as precisely as the first, whose error bound users may rely on."""
        if (covered := self.home.covered(steps_left)) | states == covered:
            return self.home
        settings, dynamics = replace(self.settings, promised=self.home.accuracy.error_bound), self.dynamics
        steps = steps_left if steps_left is not None and dynamics.layers(states, steps_left) else None
        if self.problem.names.states <= _ONE_OUTER_REGION_UP_TO and dynamics.dead_ends.is_zero:
            states = dynamics.manager.one
        elif steps is None:
            states = self.reachable(states)
        solved = partial(SolvedRegion.solved, self.objective, dynamics, states, settings, steps)
        region = self._regions.get((states, steps), solved)
        if region.accuracy.value_error > max(settings.promised, min(settings.epsilon, DEFAULT_EPSILON) / 100):
            warn(
                "outside the solved states, values are too large for doubles to keep to the solution's error_bound; "
                f"there they are within {region.accuracy.error_bound:.3g}"
            )
        return region

    def confined_to(self, region: SolvedRegion) -> "Optimum":
        """The same values, with this region as the first, for many questions about its states."""
        if region is self.home:
            return self
        return Optimum(self.problem, self.settings, region, region.states, self.all_states, self.time_limit)

    def reachable(self, start: Add) -> Add:
        if start == self._home_start and not self.home.layers:
            return self.home.states
        return self._reach.get(start, lambda: self.dynamics.reachable(start))

    def layers(self, start: Add) -> list[Add]:
        """The states within 0, 1, ... steps, if the horizon leaves out most of what they can lead to."""
        if (horizon := self.problem.model.timing.horizon) is None or start == self._home_start:
            return self.home.layers
        return self._layers.get(start, lambda: self.dynamics.layers(start, horizon))

    # Where cost has no value

    def at(self, where: Where) -> "Optimum":
        """If cost was asked for, the objective stays, and a question there is refused."""
        stays = self.objective.units != "cost" or self.settings.objective is not None
        return self if stays or self.region(where).value(where.values, None) > -math.inf else self._by_probability

    choosing = at

    def require_value(self, where: Where, value: float) -> float:
        if value > -math.inf:
            return value
        if where.state.one_of_several:
            raise _not_sure(self._by_probability.value(where), "at the start")
        raise _not_sure(self._until_sure(where).value(where.values, None), "at this state")

    @cached_property
    def _for_probability(self) -> Problem:
        return Problem(self.objective.by_probability("here"), self.problem)

    @cached_property
    def _by_probability(self) -> "Optimum":
        problem, start = self._for_probability, self._home_start
        home = SolvedRegion.solved(
            problem.objective, self.dynamics.rewarded_as(problem.model), start, self.settings, None
        )
        return Optimum(problem, self.settings, home, start, self.all_states, self.time_limit)

    def _until_sure(self, where: Where) -> SolvedRegion:
        """The best probabilities after each action. A run that is back where the goal is sure is as good as home."""
        problem, here = self._for_probability, self.dynamics.only(where.values)

        def solved() -> SolvedRegion:
            dynamics = self.dynamics.rewarded_as(problem.model).ending_at(self.region(where).valued(None) * (1 - here))
            return SolvedRegion.solved(
                problem.objective, dynamics, here, replace(self.settings, engine=DEFAULT_ENGINE), None
            )

        return self._regions.get(here, solved)

    # Answers

    def action(self, where: Where) -> int | None:
        """Quicker than a decision, for an agent that asks often."""
        region = self.region(where)
        if self.objective.units == "cost":
            self.require_value(where, region.value(where.values, None))
        return region.table.action(where.values, where.steps_left)

    def followed(self, where: Where, *, any_action: bool) -> DecisionRules:
        region = self.at(where).region(where)
        self.require_value(where, region.value(where.values, where.steps_left))
        return region.rules

    def _acting(self, where: Where, actions: Sequence[int]) -> Acting:
        """An action that has no Q leads to where cost has no value. There the policy makes the most of its chances."""
        region = self.region(where)
        if self.objective.units != "cost" or set(actions).isdisjoint(region.q_values(where.values, None).risky):
            return region.near(where).acting

        def mixed() -> Acting:
            operator, sure = region.table.operator, region.valued(None)
            hoping = self._by_probability.covering(region.states).policy_diagram(None) * (region.states - sure)
            blocks, parent, table = operator.blocks.refined([sure * region.policy_diagram(None) + hoping])
            rule = DecisionRule.certain(table[:, 0].astype(np.int32))
            return Acting(DecisionRules(operator, blocks, parent, [rule], operator.ends), list)

        return self._mixed.get(region, mixed)

    def _with_a_choice(self, states: Add, steps_left: int | None) -> Add:
        table, allowed = self.home.table, self.dynamics.allowed
        worse = (states * where * (1 - table.optimal_states(a, steps_left)) for a, where in enumerate(allowed))
        return next((found for found in worse if not found.is_zero), states)

    def q_values_in(self, model: Model, where: Where) -> QValues:
        """Those of a model that differs from ours only in its rewards."""
        dynamics = dynamics_of(model, self.dynamics.manager.order)
        region = SolvedRegion.solved(
            plain(model), dynamics, dynamics.only(where.values), self.settings, where.steps_left
        )
        return region.q_values(where.values, where.steps_left)

    def q(self, where: Where) -> dict[int, float]:
        return self.region(where).table.q(where.values, where.steps_left)

    def rank(self, where: Where) -> Decision:
        found = self.region(where).q_values(where.values, where.steps_left)
        self.require_value(where, found.value)
        ties_add_up = bool(found.tied) and self.objective.ties_add_up(found)
        return Decision(problem=self.problem, where=where, ties_add_up=ties_add_up, **found._asdict())

    def _outlook_here(self, where: Where) -> Outlook:
        values = self.at(where)
        return values.objective.outlook(values.region(where).near(where).arrival, where, values.rank(where).found)

    def caveats(self, accuracy: Accuracy, where: Where | None = None) -> tuple[Caveat, ...]:
        caveats, start = super().caveats(accuracy), self.dynamics.start
        if where is None or start.at(state := where.values):
            return caveats
        if (reachable := layers[-1] if (layers := self.layers(start)) else self.reachable(start)).at(state):
            return caveats
        named = list(self.problem.names.named(state).items())
        return *caveats, OutOfReach(dict(named[x] for x in enough_facts(state, reachable)), bool(layers))

    def holds(self, verdict: Decision, scope: Add | None = None) -> Holding:
        """The scope's own solve may see a near tie otherwise, but not at the state itself."""
        state, steps_left = verdict.where.values, verdict.where.steps_left
        scope, kind = (
            self._scope(state, steps_left) if scope is None else (scope, "horizon" if self.home.layers else "reachable")
        )
        region = self.covering(scope, steps_left if kind == "horizon" else None)
        within, key = scope * region.dead_ends.safe(steps_left), (verdict.action, steps_left)
        exceptions = self._exceptions.get((within, *key), lambda: within * (1 - region.table.optimal_states(*key)))
        exceptions = exceptions - self.dynamics.only(state) if exceptions.at(state) else exceptions
        examples = exceptions * region.deciding(steps_left) if self.problem.model.timing.ends else exceptions
        return Holding(
            self.dynamics,
            kind,
            within,
            exceptions,
            examples,
            lambda at: region.q_values(at, steps_left).tied,
            lambda at: region.table.action(at, steps_left),
        )

    def from_start(self, steps_left: int | None = 0) -> tuple[SolvedRegion, Add]:
        """The states that the start can lead to, or with a short horizon those with so many steps left; solved."""
        if not (layers := self.layers(start := self.dynamics.start)):
            return self.covering(states := self.reachable(start)), states
        return self.covering(start, len(layers) - 1), layers[-1 - (steps_left or 0)]

    def _scope(self, state: State, steps_left: int | None) -> tuple[Add, ScopeKind]:
        dynamics = self.dynamics
        if self.all_states or dynamics.model.start is None:
            return dynamics.manager.one, "all"
        scope, layers = dynamics.manager.zero, list[Add]()
        for with_the_state in False, True:
            if not scope.at(state):
                layers = self.layers(
                    start := dynamics.start | dynamics.only(state) if with_the_state else dynamics.start
                )
                scope = layers[-1 - (steps_left or 0)] if layers else self.reachable(start)
        return scope, "horizon" if layers else "reachable"

    def setbacks(self, verdict: Decision, beaten: list[int], asked: int | None) -> Setbacks:
        risks, outlook = super().setbacks(verdict, beaten, asked).risks, verdict.outlook
        if not (outlook and verdict.accuracy.soonest and outlook.probability):
            return Setbacks(risks)
        region, (state, steps_left) = self.region(verdict.where), (verdict.where.values, verdict.where.steps_left)
        others = sorted(verdict.tied[1:], key=lambda action: action != asked)[:_TIMED_TIES]
        if (ties := region.table.ties) is None:
            moving = (action for action in others if action != self.problem.model.timing.giving_up)
            arrival = region.near(verdict.where).arrival
            more = {action: arrival.outlook(state, None, action).steps - outlook.steps for action in moving}
            return Setbacks(risks, _beyond_noise(more, outlook.steps))
        rewards, steps = ties.after(region.table.operator, state, min(steps_left or 1, len(ties.totals)) - 1).T
        more, less = ({a: float(x[a] - x[verdict.action]) for a in others} for x in (steps, -rewards))
        earned = float(rewards[verdict.action])
        return Setbacks(risks, _beyond_noise(more, outlook.steps), _beyond_noise(less, abs(earned) / 100), earned)

    @property
    def _is_at_best(self) -> bool:
        return self.problem.model.timing.giving_up is None

    def _chances(self, decision: Decision, rivals: list[int]) -> tuple[Arrival, Add, dict[int, float]]:
        if not decision.risky:
            return super()._chances(decision, rivals)
        region = self._until_sure(decision.where)
        return region.arrival, self.region(decision.where).valued(None), region.table.q(decision.where.values, None)


def _beyond_noise(differences: dict[int, float], size: float) -> dict[int, float]:
    return {action: amount if abs(amount) > 1e-6 * size else 0.0 for action, amount in differences.items()}
