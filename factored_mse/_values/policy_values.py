"""The values of a user's policy, on the states that it reaches. The model is solved only if a question needs that."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, reduce
from operator import or_
from typing import Any

import numpy as np

from .._diagrams import Add
from .._engines import engine_for_a_policy
from .._errors import InputError, LimitError, TimeLimitError
from .._limits import watching
from .._model.dynamics import dynamics_of
from .._model.names import State
from .._model.start import Where
from .._objectives import Objective, chosen, plain
from .._policies.policy import Policy
from .._policies.tables import TablePolicy
from .._solving.evaluation import decision_rules
from .._solving.frequencies import spare_error
from .._solving.protocols import DecisionRules
from .._solving.records import DEFAULT_EPSILON, Accuracy, QValues
from .._solving.settings import Settings
from .caveats import ABOUT_CHANCES, Caveat
from .exact import ExactValues, Region
from .exploration import Explored, explore
from .futures import Recent
from .optimum import Optimum, solve
from .policy_forms import policy_from
from .problem import Problem
from .solved_region import SolvedRegion
from .values import Holding
from .verdict import Decision


@contextmanager
def _or_estimate() -> Iterator[None]:
    try:
        yield
    except LimitError as error:
        if not isinstance(error, TimeLimitError):
            error.args = (f"{error}; to simulate the policy instead, use `estimate`",)
        raise


def evaluate(
    given: Problem, form: Any, settings: Settings, time_limit: float | None, *, settle: bool = True
) -> "PolicyValues":
    """To `settle` is to take the objective that a solve would, which is open unless the policy is sure to arrive."""
    objective = chosen(given.model, settings)
    if settle and objective.takes_a_solve:
        solved = solve(given, settings, None, time_limit=time_limit)
        return PolicyValues(solved.problem, policy_from(solved.problem, form), settings, time_limit, solved)
    problem = Problem(objective, given)
    values = PolicyValues(problem, policy_from(problem, form), settings, time_limit)
    sure_from = objective.sure_from(values.dynamics, None) if settle else None
    if sure_from is None or (sure_from * (1 - values.home.valued(None))).is_zero:
        return values
    solved = values.optimum
    if solved.objective.name == objective.name:
        return values
    return PolicyValues(solved.problem, values.policy, settings, time_limit, solved)


def beside(solved: Optimum, form: Any) -> "PolicyValues":
    policy = policy_from(solved.problem, form)
    kind = ValuesBesideOptimum if isinstance(policy, TablePolicy) else PolicyValues
    return kind(solved.problem, policy, solved.settings, solved.time_limit, solved)


class EvaluatedRegion(Region):
    def __init__(self, objective: Objective, rules: DecisionRules, engine: str, aim: float, steps: int | None) -> None:
        """Errors are kept to a fraction of the `aim`, as far as doubles allow."""
        super().__init__(aim)
        self._rules, self._engine, self._model = rules, engine, objective.model
        self.table = objective.evaluate(rules, spare_error(rules, aim), steps)

    @property
    def rules(self) -> DecisionRules:
        return self._rules

    def q_values(self, state: State, steps_left: int | None) -> QValues:
        """The policy's likeliest choice, which need not have the greatest Q, stands first."""
        (value, value_error), aim = self.table.at(state, steps_left), self._error_bound
        if not (actions := [a for a, where in enumerate(self._model.allowed) if steps_left != 0 and where.at(state)]):
            return QValues(value, Accuracy(self._engine, value_error, max(value_error, aim)), {}, {})
        (q, errors), own = self.table.q(state, steps_left), int(self.rules.choice(state, steps_left).argmax())
        valued = [action for action in actions if q[action] > -np.inf]
        value_error = max(value_error, float(errors[own]))
        bound = max(value_error, min(aim, 64 * value_error) if self._model.by_probability else aim)
        tied = own, *(a for a in valued if a != own and abs(q[a] - q[own]) <= bound + max(bound, errors[a]))
        q_values, q_errors = ({action: float(numbers[action]) for action in valued} for numbers in (q, errors))
        risky = tuple(action for action in actions if action not in valued)
        return QValues(value, Accuracy(self._engine, value_error, bound), q_values, q_errors, tied, risky)

    def value(self, state: State, steps_left: int | None) -> float:
        return self.table.at(state, steps_left)[0]

    def error(self, state: State, steps_left: int | None) -> float:
        return self.table.at(state, steps_left)[1]

    def valued(self, steps_left: int | None) -> Add:
        return self.table.valued()

    def value_diagram(self, steps_left: int | None) -> Add:
        return self.table.diagram(steps_left)

    def error_diagram(self, steps_left: int | None) -> Add:
        return self.table.chain.blocks.diagram(self.table.errors[steps_left or 0])


class PolicyValues(ExactValues):
    def __init__(
        self,
        problem: Problem,
        policy: Policy,
        settings: Settings,
        time_limit: float | None,
        optimum: Optimum | None = None,
        notes: tuple[Caveat, ...] = (),
    ) -> None:
        super().__init__(problem, optimum.dynamics if optimum else dynamics_of(problem.model), time_limit)
        self.policy, self.settings, self.solved, self._notes = policy, settings, optimum, notes
        self._kept, self._closed = Recent[object, EvaluatedRegion](), dict[Add, bool]()

    @property
    def optimum(self) -> Optimum:
        """For the same objective, unless the goal cannot be made sure."""
        if self.solved is None:
            given = Problem(plain(self.objective.given), self.problem)
            self.solved = solve(given, self.settings, None, time_limit=self.time_limit)
        return self.solved

    @property
    def error_bound(self) -> float:
        """Of every value in the first region; and beside a solution, of every loss."""
        solved = self.solved.home.accuracy.error_bound if self.solved else DEFAULT_EPSILON / 100
        return float(self.home.table.errors.max()) + solved

    # Which region answers

    @cached_property
    def from_start(self) -> Explored:
        return self._explored(self.dynamics.start, self.problem.model.timing.horizon)

    @cached_property
    def home(self) -> EvaluatedRegion:
        return self._evaluated(self.from_start)

    def covered(self, steps_left: int | None) -> Add:
        """The states that `home` has evaluated."""
        return self.from_start.valued(steps_left)

    def region(self, where: Where, *, any_action: bool = True) -> EvaluatedRegion:
        state, steps_left, dynamics = where.values, where.steps_left, self.dynamics
        first = [
            a for a, allowed in enumerate(dynamics.allowed) if any_action and steps_left != 0 and allowed.at(state)
        ]
        if self.covered(steps_left).at(state) and (not first or self._is_closed(self.from_start)):
            return self.home
        key = state, steps_left, bool(first)
        return self._kept.get(key, lambda: self._evaluated(self._explored(dynamics.only(state), steps_left, first)))

    def start_region(self, steps_left: int | None) -> EvaluatedRegion:
        if ((start := self.dynamics.start) * (1 - self.covered(steps_left))).is_zero:
            return self.home
        return self._kept.get((start, steps_left), lambda: self._evaluated(self._explored(start, steps_left)))

    @_or_estimate()
    def _explored(self, start: Add, steps_left: int | None, first: Sequence[int] = ()) -> Explored:
        return explore(self.dynamics, self.policy, start, steps_left, first)

    @_or_estimate()
    def _evaluated(self, explored: Explored) -> EvaluatedRegion:
        with watching() as watch:
            watch.remedies = ()
            dynamics = self.dynamics if self._is_closed(explored) else self.dynamics.allowing(explored.taken_in)
            if explored.layers and not explored.layers[-1].is_zero:
                dynamics = dynamics.deciding_only(reduce(or_, explored.taken_in))
            ends = dynamics.goal + dynamics.dead_ends if dynamics.model.timing.ends else 0
            engine = engine_for_a_policy(dynamics, explored.states * (1 + ends))
            aim = self.settings.epsilon_for(dynamics.model, engine.operator.rounding.sizes) / 100
            rules = decision_rules(engine.operator, explored.rules)
            return EvaluatedRegion(self.objective, rules, engine.name, aim, explored.steps_left)

    def _is_closed(self, explored: Explored) -> bool:
        """Whether the policy is known in every state that any action can lead to."""
        if explored.varies or (explored.layers and not explored.layers[-1].is_zero):
            return False
        if (states := explored.states) not in self._closed:
            whole = states == self.dynamics.manager.one
            self._closed[states] = whole or self.dynamics.successors(states) | states == states
        return self._closed[states]

    # Where cost has no value

    def at(self, where: Where) -> "PolicyValues":
        return self if self.objective.units != "cost" or self.value(where) > -math.inf else self._by_probability

    @cached_property
    def _by_probability(self) -> "PolicyValues":
        problem = Problem(chosen(self.objective.given, Settings(objective="probability")), self.problem)
        if (giving_up := self.problem.model.timing.giving_up) is not None:
            quitting = self.from_start.rule(None).get(giving_up, self.dynamics.manager.zero)
            if not (quitting * self.dynamics.manager.sum(self.dynamics.allowed[:giving_up])).is_zero:
                raise InputError("the policy may neither arrive nor give up from here, so its cost has no value")
        settings = replace(self.settings, objective="probability", dead_end_cost=None)
        return PolicyValues(problem, self.policy, settings, self.time_limit, notes=(ABOUT_CHANCES,))

    # Answers

    def rank(self, where: Where) -> Decision:
        region = self.region(where)
        found = region.q_values(where.values, where.steps_left)
        choice = region.rules.choice(where.values, where.steps_left).tolist() if found.tied else []
        own = found.q.get(found.tied[0], -math.inf) if found.tied else math.inf
        better = sorted((a for a, q in found.q.items() if q > own and a not in found.tied), key=lambda a: -found.q[a])
        taken = {action: p for action, p in enumerate(choice) if p}
        return Decision(problem=self.problem, where=where, better=tuple(better), choice=taken, **found._asdict())

    @property
    def notes(self) -> tuple[Caveat, ...]:
        return *self._notes, *self.policy.caveats

    def holds(self, verdict: Decision) -> Holding:
        """Among the states where the policy decides, on its way from the start or from this state."""
        dynamics, state, steps_left = self.dynamics, verdict.where.values, verdict.where.steps_left
        explored, rule = [self.from_start], dict.fromkeys(range(len(dynamics.allowed)), dynamics.manager.zero)
        if not self.from_start.valued(steps_left).at(state):
            explored.append(self._explored(dynamics.only(state), steps_left))
        for part in explored:
            rule |= {action: rule[action].maximum(p) for action, p in part.rule(steps_left).items()}
        scope = 1 - dynamics.manager.sum(rule.values()).equals(0)
        others = scope * rule[verdict.action].equals(0)

        def likeliest(at: State) -> int:
            return max(rule, key=lambda action: rule[action].at(at))

        return Holding(dynamics, "reachable", scope, others, others, lambda at: (likeliest(at),), likeliest)


class ValuesBesideOptimum(PolicyValues):
    """For a policy that is known everywhere: it is evaluated on the solved regions."""

    @cached_property
    def home(self) -> EvaluatedRegion:
        return self._on(self.optimum.home)

    def covered(self, steps_left: int | None) -> Add:
        return self.optimum.home.dead_ends.safe(steps_left) * self.optimum.home.covered(steps_left)

    def region(self, where: Where, *, any_action: bool = True) -> EvaluatedRegion:
        return self._of(self.optimum.region(where))

    def start_region(self, steps_left: int | None) -> EvaluatedRegion:
        return self._of(self.optimum.start_region(steps_left))

    def _of(self, region: SolvedRegion) -> EvaluatedRegion:
        return self.home if region is self.optimum.home else self._kept.get(region, lambda: self._on(region))

    def _on(self, region: SolvedRegion) -> EvaluatedRegion:
        rule = self.policy.diagrams(self.dynamics, region.covered(1) * (1 - self.dynamics.dead_ends), None)
        rules = decision_rules(region.table.operator, [rule])
        aim = min(region.accuracy.error_bound, region.table.epsilon)
        return EvaluatedRegion(self.objective, rules, region.accuracy.engine, aim, self.problem.model.timing.horizon)
