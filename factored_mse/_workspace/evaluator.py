"""Which evaluation of a user's policy answers a question. As with a workspace, the question alone decides."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

from .._diagrams import Add
from .._engines import engine_for_a_policy
from .._errors import InputError, LimitError, TimeLimitError
from .._limits import current_budget, current_threads, watching
from .._model.asked_policy import AskedPolicy
from .._model.dynamics import Dynamics, dynamics_of
from .._model.names import State
from .._solving.evaluation import policy_of
from .._solving.records import Decision
from .._solving.settings import Settings
from .evaluated import Evaluated
from .exploring import Asked, Explored, Source, Tabulated, explore
from .objectives import posed
from .problem import Problem, StateLike, Wordings
from .region import Region
from .workspace import Recent, Workspace

GivenPolicy = Sequence[Add] | AskedPolicy
"""Each action's probability, in the model's manager; or something to ask."""


@contextmanager
def _or_estimate() -> Iterator[None]:
    try:
        yield
    except LimitError as error:
        if not isinstance(error, TimeLimitError):
            error.args = (f"{error}; to simulate the policy instead, use `estimate`",)
        raise


class Evaluator:
    """It evaluates on the states that the policy reaches, and solves the model only if a question needs that."""

    def __init__(
        self,
        problem: Problem,
        policy: GivenPolicy,
        settings: Settings,
        time_limit: float | None,
        workspace: Workspace | None = None,
    ) -> None:
        """`problem` stands for the objective, as the workspace's does."""
        self.problem, self.policy, self.settings, self.solved = problem, policy, settings, workspace
        self.dynamics: Dynamics = workspace.dynamics if workspace else dynamics_of(problem.model)
        self.wordings = workspace.wordings if workspace else Wordings(problem)
        self._limits = current_budget(), time_limit, None, current_threads()
        self._source: Source = (
            Asked(self.dynamics, policy) if isinstance(policy, AskedPolicy) else Tabulated(self.dynamics, policy)
        )
        self._kept, self._closed = Recent[object, Evaluated](), dict[Add, bool]()

    @contextmanager
    def working(self) -> Iterator[None]:
        with watching(*self._limits):
            yield

    @property
    def workspace(self) -> Workspace:
        if self.solved is None:
            with self.working():
                self.solved = Workspace.solved(
                    self.problem.given, self.settings, None, all_states=False, time_limit=self._limits[1]
                )
        return self.solved

    @cached_property
    def from_start(self) -> Explored:
        return self.explored(self.dynamics.start, self.problem.objective.horizon)

    def explored(self, start: Add, steps_left: int | None, first: Sequence[int] = ()) -> Explored:
        with self.working(), _or_estimate():
            return explore(self.dynamics, self._source, start, steps_left, first)

    @cached_property
    def home(self) -> Evaluated:
        return self._evaluated(self.from_start)

    def covered(self, steps_left: int | None) -> Add:
        """The states that `home` has evaluated."""
        return self.from_start.valued(steps_left)

    def at(self, state: State, steps_left: int | None, *, any_action: bool = False) -> Evaluated:
        """With `any_action`, it also knows what follows each other first action."""
        if self.covered(steps_left).at(state) and (not any_action or self._is_closed(self.from_start)):
            return self.home
        first = [a for a, allowed in enumerate(self.dynamics.allowed) if any_action and allowed.at(state)]
        start = self.dynamics.only(state)
        return self._keep(
            (state, steps_left, any_action), lambda: self._evaluated(self.explored(start, steps_left, first))
        )

    def at_start(self, steps_left: int | None) -> Evaluated:
        start = self.dynamics.start
        if (start * (1 - self.covered(steps_left))).is_zero:
            return self.home
        return self._keep((start, steps_left), lambda: self._evaluated(self.explored(start, steps_left)))

    def start_value(self, steps_left: int | None) -> tuple[float, float]:
        """The mean over the start distribution, and its error."""
        with self.working():
            values, dynamics = self.at_start(steps_left).values, self.dynamics
            if not (dynamics.start * (1 - values.valued())).is_zero:
                return -math.inf, 0.0
            errors = values.chain.blocks.diagram(values.errors[steps_left or 0])
            return dynamics.start_mean(values.diagram(steps_left)), dynamics.start_mean(errors)

    def value(self, state: StateLike, steps_left: int | None) -> tuple[float, float]:
        if self.problem.is_random(state):
            return self.start_value(steps_left)
        values = self.problem.state(state).values
        return self.at(values, steps_left).values.at(values, steps_left)

    def loss(self, state: StateLike, steps_left: int | None) -> float:
        """0 where it is within the errors of both values."""
        if not self.problem.is_random(state):
            return self.workspace.decide(state, steps_left)[1].loss_of(*self.value(state, steps_left))
        best, (value, error) = self.workspace.start_value(steps_left), self.start_value(steps_left)
        with self.working():
            optimal = self.workspace.from_start(steps_left).values
            if steps_left != 0:
                error += 2 * self.workspace.dynamics.start_mean(
                    optimal.operator.cells.diagram(optimal.error_by_cell(steps_left))
                )
        return best - value if steps_left != 0 and best - value > error + 1e-13 * abs(best) else 0.0

    def with_start_value(self, decision: Decision) -> Decision:
        if not decision.state.unnamed:
            return decision
        return replace(decision, start_value=self.value(None, decision.steps_left)[0])

    @cached_property
    def by_probability(self) -> "Evaluator":
        """For a policy that may never arrive, so that its cost has no value."""
        settings = replace(self.settings, objective="probability", dead_end_cost=None, reason=None)
        problem, policy = posed(self.problem.given, settings), self.policy
        if not isinstance(policy, AskedPolicy) and self.problem.objective.giving_up is not None:
            if not (policy[-1] * problem.model.manager.sum(problem.model.allowed)).is_zero:
                raise InputError("the policy may neither arrive nor give up from here, so its cost has no value")
            policy = policy[:-1]
        with self.working():
            return Evaluator(problem, policy, settings, self._limits[1])

    def _keep(self, key: object, make: Callable[[], Evaluated]) -> Evaluated:
        with self.working():
            return self._kept.get(key, make)

    def _is_closed(self, explored: Explored) -> bool:
        """Whether the policy is known in every state that any action can lead to."""
        if explored.varies or (explored.layers and not explored.layers[-1].is_zero):
            return False
        if explored.states not in self._closed:
            states = explored.states
            self._closed[states] = (
                states == self.dynamics.manager.one or self.dynamics.successors(states) | states == states
            )
        return self._closed[explored.states]

    @_or_estimate()
    def _evaluated(self, explored: Explored) -> Evaluated:
        with watching(*self._limits) as watch:
            watch.remedies = ()
            dynamics = self.dynamics if self._is_closed(explored) else self.dynamics.allowing(explored.taken_in)
            ends = dynamics.goal + dynamics.dead_ends if self.problem.objective.ends else 0
            engine = engine_for_a_policy(dynamics, explored.states * (1 + ends))
            aim = self.settings.epsilon_for(dynamics.model, engine.operator.rounding.sizes) / 100
            return Evaluated(policy_of(engine.operator, explored.rules), engine.name, aim, explored.steps_left)


class RegionEvaluator(Evaluator):
    """For a policy that is known everywhere, beside a solution: it evaluates on the solved regions."""

    @cached_property
    def home(self) -> Evaluated:
        with self.working():
            return self._on(self.workspace.home)

    def covered(self, steps_left: int | None) -> Add:
        return self.workspace.home.dead_ends.safe(steps_left) * self.workspace.home.covered(steps_left)

    def at_start(self, steps_left: int | None) -> Evaluated:
        return self._of(self.workspace.from_start(steps_left))

    def at(self, state: State, steps_left: int | None, *, any_action: bool = False) -> Evaluated:
        return self._of(self.workspace.region_of(state, steps_left))

    def _of(self, region: Region) -> Evaluated:
        return self.home if region is self.workspace.home else self._keep(region, lambda: self._on(region))

    def _on(self, region: Region) -> Evaluated:
        rule, accuracy = self._source.rule(region.covered(1) * (1 - self.dynamics.dead_ends), None), region.accuracy
        policy, aim = policy_of(region.values.operator, [rule]), min(accuracy.error_bound, region.values.epsilon)
        return Evaluated(policy, accuracy.engine, aim, accuracy.objective.horizon)
