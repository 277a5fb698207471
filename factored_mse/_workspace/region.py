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
from .._solving.finite_horizon import are_backups, finite_horizon_values
from .._solving.frequencies import Frequencies
from .._solving.goal.arrival import Arrival
from .._solving.goal.solving import goal_values
from .._solving.goal.values import GoalValues
from .._solving.records import Accuracy, Decision, StepByStep
from .._solving.rounding import largest_entry
from .._solving.settings import Settings
from .._solving.steps import Steps, kept_steps
from .._solving.values import Values


def checked_settings(engine: object, epsilon: object, max_iterations: object) -> Settings:
    if not isinstance(engine, str) or engine not in ENGINE_NAMES:
        raise InputError(f"there is no engine {quoted(engine)}{suggestion(engine, ENGINE_NAMES)}")
    cap = None if max_iterations is None else whole(max_iterations, "max_iterations", 1)
    return Settings(engine, positive(epsilon, "epsilon"), cap)


@dataclass(frozen=True, eq=False)
class Region:
    values: Values | GoalValues
    dead_ends: DeadEnds
    _frequencies: dict[Components, Frequencies] = field(default_factory=dict)

    @staticmethod
    def solved(
        dynamics: Dynamics, start: Add, settings: Settings, steps_left: int | None, sure_from: Add | None = None
    ) -> "Region":
        """All that `start` can lead to. With so many steps left, it must meet no dead end, unless runs end there.

        Raises NotSureError if cost is the objective, and the goal cannot be made sure from all of `sure_from`.
        """
        horizon = dynamics.model.objective.horizon
        with watching() as watch:
            watch.remedies = (
                *["solve from one state instead of all states"] * (start == dynamics.manager.one),
                *["shorten the horizon"] * (horizon is not None),
                *["let the engine be chosen"] * (settings.engine != DEFAULT_ENGINE),
                "make the model smaller",
            )
            dead_ends = DeadEnds(dynamics, states := dynamics.reachable(start))
            dead_ends.refuse_from(start, steps_left)
            if dynamics.model.objective.is_goal:
                arrive = partial(goal_values, settings=settings, sure_from=sure_from)
                return Region(solve_with(settings.engine, dynamics, states * (1 + dynamics.goal), arrive), dead_ends)
            solve = partial(discounted_values if horizon is None else finite_horizon_values, settings=settings)
            return Region(solve_with(settings.engine, dynamics, states, solve), dead_ends)

    @staticmethod
    def restored(saved: SavedValues, settings: Settings) -> "Region":
        model, horizon = saved.dynamics.model, saved.dynamics.model.objective.horizon
        dead_ends = DeadEnds(saved.dynamics, states := saved.labels.minimum(1))
        dead_ends.refuse_from(states, horizon and 0)
        if len(saved.vectors) != len(kept_steps(saved.steps, saved.stride)):
            raise ValueError("the values have the wrong form")
        operator = (engine := ENGINES[saved.engine](saved.dynamics, saved.labels)).operator
        _, ours, labels = operator.blocks.refined([saved.labels])
        kept = zeros(len(saved.vectors), operator.blocks.size)
        kept[:, ours] = saved.vectors[:, labels[:, 0].astype(int) - 1]
        if model.objective.is_goal:  # the policy and its proof are made again, starting from the saved values
            values = goal_values(engine, settings, None, kept[0])
            _, ours, labels = values.operator.blocks.refined([saved.labels])
            change = values.vectors[0][ours] - saved.vectors[0, labels[:, 0].astype(int) - 1]
            if largest_entry(change) > saved.value_error + values.accuracy.value_error:
                raise ValueError("its values are not those of its model")
            return Region(replace(values, accuracy=replace(values.accuracy, iterations=saved.iterations)), dead_ends)
        vectors = Steps(operator, kept, saved.steps, saved.stride)
        if not (is_solution if horizon is None else are_backups)(operator, vectors, saved.value_error):
            raise ValueError("its values are not those of its model")
        errors = saved.value_error, saved.error_bound
        accuracy = Accuracy(saved.engine, model.objective, *errors, saved.converged, saved.iterations)
        return Region(
            Values(operator, vectors, accuracy, settings.epsilon_for(model, operator.rounding.sizes)), dead_ends
        )

    def saved(self, settings: Settings, all_states: bool) -> SavedValues:
        accuracy, blocks = self.accuracy, self.values.operator.blocks
        return SavedValues(
            self.dynamics,
            blocks.diagram(range(1, blocks.size + 1)),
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
    def dynamics(self) -> Dynamics:
        return self.values.operator.dynamics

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

    def valued(self, steps_left: int | None) -> Add:
        """The states that have a value."""
        return self.values.valued() if self.accuracy.objective.ends else self.dead_ends.safe(steps_left)

    def deciding(self, steps_left: int | None) -> Add:
        """Those of them in which the run has not ended."""
        valued = self.valued(steps_left)
        return valued * (1 - self.dynamics.dead_ends) if self.accuracy.objective.ends else valued

    @cached_property
    def arrival(self) -> Arrival:
        return Arrival(self.values.policy)

    def with_outlook(self, decision: Decision) -> Decision:
        if not self.accuracy.objective.is_goal:
            return decision
        outlook = self.arrival.outlook(decision.state.values)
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
