"""The questions that a solution and an evaluation both answer."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Generic, NamedTuple, TypeVar

from .._errors import InputError
from .._limits import MAX_HORIZON
from .._model.belief import observations_of
from .._model.names import Names
from .._model.start import Where
from .._options import limited, whole
from .._presenting import advice_text, forecast_text, html, why_html, why_json, why_text
from .._questions.account import account
from .._questions.forecast import forecast
from .._questions.hidden_run import hidden_run
from .._questions.tipping import TippingPoint
from .._questions.visits import Move, state_visits, trajectory
from .._questions.why import Argument
from .._solving.records import Outlook
from .._values.beliefs import BeliefValues
from .._values.exact import ExactValues
from .._values.problem import PhrasesLike, Problem, StateLike
from .._values.values import CountedValues
from .._values.verdict import Decision
from .belief import Belief
from .diagram import Occupancy
from .explanation import Why
from .forecast import Forecast
from .mdp import MDP
from .pages import Sheet

Exact = TypeVar("Exact", bound=ExactValues)
Asked = StateLike | Belief
Rival = str | Sequence[str] | None


class Step(NamedTuple):
    """One step of a simulated run. The last has no action: at the horizon it earns the reward, and at an end 0."""

    state: dict[str, str]
    action: str | None
    reward: float

    @property
    def observation(self) -> dict[str, str] | None:
        """What was seen after the action, in a run from a belief; and otherwise None."""
        return getattr(self, "seen", None)


class ObservedStep(Step):
    """It unpacks into three, like any step."""

    seen: dict[str, str] | None


class Answers(Generic[Exact]):
    _values: Exact

    def __init__(self, problem: Problem, beliefs: BeliefValues | None = None, *, begins_hidden: bool = False) -> None:
        """If it `begins_hidden`, a question that names no state is about the start belief."""
        self._problem, self._acting, self._beliefs, self._begins_hidden = problem, MDP(problem), beliefs, begins_hidden

    @property
    def objective(self) -> str | None:
        """Where the aim is to reach a goal, "cost" or "probability"; and otherwise None."""
        return self._problem.objective.name

    def q_values(self, state: Asked = None, *, steps_left: int | None = None) -> dict[str, float | Any]:
        """The value of each allowed action, taken first and followed by the policy. None if it may never arrive.

        Args:
            state: A state or a belief; by default the start. At a belief, each value is that of the best plan found.
            steps_left: With a horizon; by default all of it.

        >>> {action: round(q, 2) for action, q in fm.solve(fm.load("example:ford")).q_values().items()}
        {'walk': 80.11, 'wade': 69.89, 'wait': 72.1}
        """
        with self._working(state):
            values, where = self._hidden(state, steps_left) or (
                self._values,
                self._problem.where(named(state), steps_left),
            )
            q = values.q(where)
        return {self._acting.actions[action]: value if value > -math.inf else None for action, value in q.items()}

    def goal_probability(self, state: StateLike = None) -> float:
        """For a goal problem, the probability that the policy arrives, from `state` or on average from the start."""
        return self._outlook(state).probability

    def expected_steps(self, state: StateLike = None) -> float:
        """For a goal problem, the steps until the policy arrives or no longer can, from `state` or from the start."""
        return self._outlook(state).steps

    def forecast(
        self,
        event: str,
        state: Asked = None,
        *,
        within: int | None = None,
        steps_left: int | None = None,
        phrases: PhrasesLike = None,
    ) -> Forecast:
        """The exact chance of an event, and how soon it comes, when each action is taken first and the policy after it.

        Args:
            event: A condition such as "place = river", or a name in the phrases' events. The state now does not count.
            state: A state or a belief; by default the start.
            within: So many steps. By default the named event's own, or else the steps left, or else for ever.
            steps_left: With a horizon; by default all of it.
            phrases: The domain's own words, as a mapping or a TOML file.

        >>> fm.solve(fm.load("example:ford")).forecast("place = river", within=3).chance
        {'walk': 0.0, 'wade': 0.2, 'wait': 0.0}
        """
        within = None if within is None else limited(within, "within", 1, MAX_HORIZON)
        with self._working(state):
            breakdown = self._problem.breakdown("costs", phrases)
            happening = breakdown.event(event)
            values, where = self._hidden(state, steps_left) or (self._values, self._where(named(state), steps_left))
            choosing = values if where.belief else self._values.choosing(Where.at(where.values, where.steps_left))
            found = forecast(values, choosing.decide(where), breakdown, happening, within)
            return Forecast(
                forecast_text.text(found),
                forecast_text.data(found),
                forecast_text.chart(found),
                lambda: why_html.forecast(found),
            )

    def occupancy(
        self, state: StateLike = None, *, first_action: str | None = None, steps_left: int | None = None
    ) -> Occupancy:
        """The expected discounted number of visits to each state, the horizon's last state included.

        Args:
            state: Where the run begins; by default the likeliest start.
            first_action: Taken there in place of the policy's own.
            steps_left: With a horizon; by default all of it.

        >>> round(fm.solve(fm.load("example:ford")).occupancy().of("place = home"), 2)
        8.01
        """
        with self._values.working():
            visits = state_visits(self._values, self._problem.where(state, steps_left), self._number(first_action))
        manager = self._values.dynamics.manager
        return Occupancy(self._acting, manager, visits, manager.one)

    def simulate(self, state: Asked = None, *, steps: int | None = None, seed: int = 0) -> list[Step]:
        """One run of the policy. From a belief, the state is drawn and hidden, and each step has an `observation`.

        Args:
            state: Where it begins; by default one drawn from the start.
            steps: By default to the horizon, or for a goal problem to the end.
            seed: It alone decides the run.
        """
        if hidden := self._hidden(state, None):
            return _observed_run(*hidden, steps, whole(seed, "seed", 0))
        names, where = self._problem.names, self._problem.where(named(state))
        steps = self._problem.model.timing.run_length(steps)
        with self._values.working():
            moves = trajectory(self._values, where, steps, whole(seed, "seed", 0))
        return steps_of(names, moves)

    def _repr_html_(self) -> str:
        return html.plain(repr(self))

    def _sheet(
        self, state: StateLike, steps_left: int | None, rival: Rival, phrases: PhrasesLike, events: Sequence[str] = ()
    ) -> Sheet:
        values, decision, rivals = self._decide(state, steps_left, rival, may_pick=True)
        return Sheet(self._values, values, decision, rivals, phrases, [events] if isinstance(events, str) else events)

    def _asks_belief(self, state: Asked) -> bool:
        return self._beliefs is not None and (isinstance(state, Belief) or (state is None and self._begins_hidden))

    def _working(self, state: Asked) -> AbstractContextManager[None]:
        return (self._beliefs if self._beliefs and self._asks_belief(state) else self._values).working()

    def _hidden(self, state: Asked, steps_left: int | None) -> tuple[BeliefValues, Where] | None:
        """If the question is about a belief."""
        if self._beliefs is None or not self._asks_belief(state):
            return None
        with self._beliefs.working():
            return self._beliefs, self._beliefs.where(
                state._posterior if isinstance(state, Belief) else None, steps_left
            )

    def _counted(
        self, state: Asked, steps_left: int | None, rival: Rival = None, *, may_pick: bool = False
    ) -> tuple[CountedValues, Decision, tuple[int, ...]]:
        """`_decide`, at a state or a belief."""
        if (hidden := self._hidden(state, steps_left)) is None:
            return self._decide(named(state), steps_left, rival, may_pick=may_pick)
        rivals = () if rival is None else self._problem.names.actions_like(rival)
        return hidden[0], hidden[0].decide(hidden[1], rivals), rivals

    def _number(self, action: str | None) -> int | None:
        return None if action is None else self._problem.names.action(action)

    def _where(self, state: StateLike, steps_left: int | None) -> Where:
        """With no start, what the state lacks is picked."""
        problem, given = self._problem, self._problem.names.assignment({} if state is None else state)
        if problem.start is None and len(given) < len(problem.names.variables):
            return self._values.where_it_matters(given, problem.model.timing.steps_left(steps_left))
        return problem.where(state, steps_left)

    def _decide(
        self, state: StateLike, steps_left: int | None, rival: Rival = None, *, may_pick: bool = False
    ) -> tuple[Exact, Decision, tuple[int, ...]]:
        """With the values that answer there, and the rivals."""
        rivals = () if rival is None else self._problem.names.actions_like(rival)
        where = self._where(state, steps_left) if may_pick else self._problem.where(state, steps_left)
        values = self._values.at(Where.at(where.values, where.steps_left))
        return values, values.decide(where, rivals), rivals

    def _why(self, argument: Argument[Decision], tipping: list[TippingPoint] | None = None, **more: Any) -> Why:
        told = account(self._beliefs if self._beliefs and argument.verdict.where.belief else self._values, argument)
        return Why(
            why_text.text(told, tipping),
            why_json.data(told, tipping) | more,
            shown=lambda: why_html.in_brief(told, tipping),
        )

    def _outlook(self, state: StateLike) -> Outlook:
        with self._values.working():
            return self._values.outlook(self._problem.where(state))


def steps_of(names: Names, moves: Sequence[Move]) -> list[Step]:
    return [Step(names.named(at), None if a is None else names.actions[a], reward) for at, a, reward in moves]


def named(state: Asked) -> StateLike:
    if isinstance(state, Belief):
        raise InputError("this question is about states, and cannot be asked at a belief")
    return state


def _observed_run(values: BeliefValues, where: Where, steps: int | None, seed: int) -> list[Step]:
    model, run = values.problem.model, list[Step]()
    steps = where.steps_left if steps is None else steps
    names, observed, length = model.names, observations_of(model).names, model.timing.run_length(steps)
    assert length is not None
    if where.steps_left == 0:
        raise InputError("no step is left, so there is nothing to simulate")
    with values.working():
        for state, action, reward, seen in hidden_run(values, where, length, seed):
            run.append(
                step := ObservedStep(names.named(state), None if action is None else names.actions[action], reward)
            )
            step.seen = None if seen is None else observed.named(seen)
    return run


def no_choice(decision: Decision, *, tipping: bool = False) -> Why:
    return Why(advice_text.advice(decision), why_json.without_decision(decision, tipping=tipping))
