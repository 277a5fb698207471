"""A set of states that no allowed action leaves, solved, with what has been derived from its values so far."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from .._diagrams import Add
from .._engines import DEFAULT_ENGINE, ENGINE_NAMES, ENGINES, solve_with
from .._errors import InputError, quoted, suggestion
from .._explaining.evidence import Evidence
from .._formats.saved import SavedValues
from .._limits import watching, zeros
from .._model.dead_ends import DeadEnds
from .._model.dynamics import Dynamics
from .._options import positive, whole
from .._rewards.components import Components
from .._solving.discounted import discounted_values, is_solution
from .._solving.finite_horizon import are_backups, finite_horizon_values, with_ties_broken
from .._solving.frequencies import Frequencies
from .._solving.goal.arrival import Arrival
from .._solving.goal.solving import goal_values
from .._solving.goal.values import GoalValues
from .._solving.records import Accuracy, Decision, StepByStep
from .._solving.rounding import largest_entry
from .._solving.settings import Settings
from .._solving.steps import Steps, kept_steps
from .._solving.ties import telling_rewards_apart
from .._solving.values import Values


def checked_settings(engine: object, epsilon: object, max_iterations: object) -> Settings:
    if not isinstance(engine, str) or engine not in ENGINE_NAMES:
        raise InputError(f"there is no engine {quoted(engine)}{suggestion(engine, ENGINE_NAMES)}")
    cap = None if max_iterations is None else whole(max_iterations, "max_iterations", 1)
    return Settings(engine, positive(epsilon, "epsilon"), cap)


def _confined(dynamics: Dynamics, layers: list[Add]) -> Dynamics:
    """With no choice in the outermost layer."""
    if not layers:
        return dynamics
    return dynamics.deciding_only(layers[-2] if layers[1:] else dynamics.manager.zero)


@dataclass(frozen=True, eq=False)
class Region:
    values: Values | GoalValues
    dead_ends: DeadEnds
    dynamics: Dynamics
    layers: list[Add]
    """Where a short horizon confined the solve: the states within 0, 1, ... steps of its start."""
    _frequencies: dict[Components, Frequencies] = field(default_factory=dict)

    @staticmethod
    def solved(
        dynamics: Dynamics,
        start: Add,
        settings: Settings,
        steps_left: int | None,
        sure_from: Add | None = None,
        *,
        steps: int | None = None,
    ) -> "Region":
        """All that `start` can lead to. With so many steps left, it must meet no dead end, unless runs end there.

        Given `steps`, it may keep to the states within so many.
        Raises NotSureError if cost is the objective, and the goal cannot be made sure from all of `sure_from`.
        """
        horizon = dynamics.model.objective.horizon
        with watching() as watch:
            watch.remedies = (
                *["solve from one state instead of all states"] * (start == dynamics.manager.one),
                *["shorten the horizon"] * ((horizon or 0) > 1),
                *["let the engine be chosen"] * (settings.engine != DEFAULT_ENGINE),
                "make the model smaller",
            )
            layers = (steps is not None and dynamics.layers(start, steps)) or []
            states, confined = layers[-1] if layers else dynamics.reachable(start), _confined(dynamics, layers)
            dead_ends = DeadEnds(confined, states)
            dead_ends.refuse_from(start, steps_left)
            labels = telling_rewards_apart(dynamics, states * (1 + dynamics.goal))
            if dynamics.model.objective.is_goal:
                arrive = partial(goal_values, settings=settings, sure_from=sure_from)
                return Region(solve_with(settings.engine, dynamics, labels, arrive), dead_ends, dynamics, [])
            solve = partial(discounted_values if horizon is None else finite_horizon_values, settings=settings)
            return Region(solve_with(settings.engine, confined, labels, solve), dead_ends, dynamics, layers)

    @staticmethod
    def restored(saved: SavedValues, settings: Settings) -> "Region":
        model, horizon = saved.dynamics.model, saved.dynamics.model.objective.horizon
        dynamics = _confined(saved.dynamics, saved.layers)
        dead_ends = DeadEnds(dynamics, states := saved.labels.minimum(1))
        dead_ends.refuse_from(states, horizon and 0)
        if len(saved.vectors) != len(kept_steps(saved.steps, saved.stride)):
            raise ValueError("the values have the wrong form")
        finer = telling_rewards_apart(dynamics, 2 * saved.labels - states * dynamics.goal)
        operator = (engine := ENGINES[saved.engine](dynamics, finer)).operator
        _, ours, labels = operator.blocks.refined([saved.labels])
        kept = zeros(len(saved.vectors), operator.blocks.size)
        kept[:, ours] = saved.vectors[:, labels[:, 0].astype(int) - 1]
        if model.objective.is_goal:  # the policy and its proof are made again, starting from the saved values
            values = goal_values(engine, settings, None, kept[0])
            _, ours, labels = values.operator.blocks.refined([saved.labels])
            change = values.vectors[0][ours] - saved.vectors[0, labels[:, 0].astype(int) - 1]
            if largest_entry(change) > saved.value_error + values.accuracy.value_error:
                raise ValueError("its values are not those of its model")
            values = replace(values, accuracy=replace(values.accuracy, iterations=saved.iterations))
            return Region(values, dead_ends, dynamics, [])
        vectors = Steps(operator, kept, saved.steps, saved.stride)
        if not (is_solution if horizon is None else are_backups)(operator, vectors, saved.value_error):
            raise ValueError("its values are not those of its model")
        errors = saved.value_error, saved.error_bound
        accuracy = Accuracy(saved.engine, model.objective, *errors, saved.converged, saved.iterations)
        epsilon = settings.epsilon_for(model, operator.rounding.sizes)
        return Region(with_ties_broken(engine, vectors, accuracy, epsilon), dead_ends, saved.dynamics, saved.layers)

    def saved(self, settings: Settings, all_states: bool) -> SavedValues:
        accuracy, blocks = self.accuracy, self.values.operator.blocks
        return SavedValues(
            self.dynamics,
            blocks.diagram(range(1, blocks.size + 1)),
            self.layers,
            self.values.vectors.kept,
            len(self.values.vectors),
            self.values.vectors.stride,
            accuracy.engine,
            settings.engine,
            all_states,
            settings.epsilon,
            settings.max_iterations,
            accuracy.value_error,
            accuracy.error_bound,
            accuracy.converged,
            accuracy.iterations,
        )

    @property
    def states(self) -> Add:
        return self.values.operator.states

    @property
    def count(self) -> float:
        return self.dynamics.count(self.states)

    @property
    def accuracy(self) -> Accuracy:
        return self.values.accuracy

    @property
    def statistics(self) -> dict[str, float]:
        return {"states": self.count, "blocks": self.values.operator.blocks.size, **self.values.operator.statistics}

    def covered(self, steps_left: int | None) -> Add:
        """The states from which it has all that can follow in so many steps, or in any number."""
        if not self.layers:
            return self.states
        return (
            self.dynamics.manager.zero
            if steps_left not in range(len(self.layers))
            else self.layers[-1 - (steps_left or 0)]
        )

    def valued(self, steps_left: int | None) -> Add:
        """The states that have a value."""
        valued = self.values.valued() if self.accuracy.objective.ends else self.dead_ends.safe(steps_left)
        return valued * self.covered(steps_left)

    def deciding(self, steps_left: int | None) -> Add:
        """Those of them in which the run has not ended."""
        valued = self.valued(steps_left)
        return valued * (1 - self.dynamics.dead_ends) if self.accuracy.objective.ends else valued

    @cached_property
    def arrival(self) -> Arrival:
        return Arrival(self.values.policy)

    def with_outlook(self, decision: Decision) -> Decision:
        if not self.accuracy.objective.is_about_arriving:
            return decision
        outlook = self.arrival.outlook(decision.state.values, decision.steps_left)
        if self.accuracy.objective.by_probability and self.accuracy.converged and not outlook.sure:
            outlook = outlook._replace(probability=decision.value)  # the policy attains it, within a proved bound
        return replace(decision, outlook=outlook)

    def evidence(self, decision: Decision, components: Components) -> Evidence:
        visits = self.frequencies(components).at(decision.state.values, decision.steps_left)
        return Evidence(decision, components, visits.frequency, visits.frequency_error, visits.split_error)

    def step_by_step(self, evidence: Evidence, rival: int | None, steps: int) -> StepByStep:
        """After the advice, and after the rival or else the decision's own."""
        decision, frequencies = evidence.decision, self.frequencies(evidence.components)
        sides = [a for a in (decision.action, decision.rival if rival is None else rival) if a in decision.q]
        place = decision.state.values
        return {a: frequencies.step_by_step(place, a, decision.steps_left, steps) for a in sides if a is not None}

    def frequencies(self, components: Components) -> Frequencies:
        if components not in self._frequencies:
            self._frequencies[components] = Frequencies(self.values.policy, components, self.accuracy.error_bound)
        return self._frequencies[components]
