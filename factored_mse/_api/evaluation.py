"""A user's policy, evaluated: by itself, and beside the optimal one."""

import math
from dataclasses import replace
from typing import Any

from .._engines import DEFAULT_ENGINE
from .._errors import InputError
from .._formats.files import PathLike, write_text
from .._limits import watching
from .._model.asked_policy import AskedPolicy
from .._model.greedy import GreedyInQ, GreedyInValues
from .._model.names import State
from .._presenting.goal_words import objective_name
from .._presenting.numbers import count, number
from .._rewards.components import Split
from .._solving.protocols import Policy
from .._solving.records import DEFAULT_EPSILON, Outlook
from .._workspace.evaluator import Evaluator, GivenPolicy, RegionEvaluator
from .._workspace.listing import upper_bound
from .._workspace.objectives import posed, with_objective
from .._workspace.problem import PhrasesLike, Problem, StateLike
from .._workspace.region import checked_settings
from .._workspace.workspace import Workspace
from . import following
from .diagram import Diagram, Occupancy
from .explanation import Report, Why
from .mdp import MDP
from .policies import action_probabilities, asked, is_tabulated
from .policy_answers import PolicyAnswers


def evaluate(
    mdp: MDP,
    policy: Any,
    *,
    start: StateLike = None,
    objective: str | None = None,
    dead_end_cost: float | None = None,
    max_memory: int | str | None = None,
    time_limit: float | None = None,
    threads: int | None = None,
) -> "Evaluation":
    """Evaluate a policy exactly, on the states that it reaches, without solving the model.

    The policy is anything that `Solution.evaluate` takes, and the options are those of `solve`. Only a question about
    its loss solves the model; and so does choosing the objective, if none is given and the policy may never arrive.
    """
    if not isinstance(mdp, MDP):
        raise TypeError(f"evaluate takes an MDP, such as load returns, not {type(mdp).__name__}")
    settings = checked_settings(DEFAULT_ENGINE, DEFAULT_EPSILON, None)
    settings = with_objective(settings, mdp._model, objective, dead_end_cost)
    mdp = mdp if start is None else MDP(mdp._problem.starting_at(mdp._problem.state(start).values))
    with watching(max_memory, time_limit, threads=threads):
        if mdp._model.metric == "reward" and mdp._model.objective.is_goal and settings.objective is None:
            workspace = Workspace.solved(mdp._problem, settings, None, all_states=False, time_limit=time_limit)
            return beside(workspace, mdp, policy)
        problem = posed(mdp._problem, settings)
        evaluator = Evaluator(problem, _given(mdp, problem, policy), settings, time_limit)
        if problem.objective.is_goal and settings.objective != "probability" and settings.dead_end_cost is None:
            dynamics = evaluator.dynamics
            start_states = dynamics.start * (1 - dynamics.dead_ends * (not mdp.start))
            unsure = not (start_states * (1 - evaluator.home.values.valued())).is_zero
            if unsure:
                workspace = evaluator.workspace  # it settles the objective, or refuses one that has no value
                if workspace.problem is not problem:
                    policy = _given(mdp, workspace.problem, policy)
                    evaluator = Evaluator(workspace.problem, policy, workspace.settings, time_limit, workspace)
        return Evaluation(evaluator)


def beside(workspace: Workspace, mdp: MDP, policy: Any) -> "Evaluation":
    with workspace.working():
        return _beside(workspace, _given(mdp, workspace.problem, policy))


def _beside(workspace: Workspace, policy: GivenPolicy) -> "Evaluation":
    kind = Evaluator if isinstance(policy, AskedPolicy) else RegionEvaluator
    return Evaluation(kind(workspace.problem, policy, workspace.settings, workspace.time_limit, workspace))


def _acting(problem: Problem) -> MDP:
    """The user's model, with the action of giving up if there is one."""
    return MDP(problem.given if problem.objective.giving_up is None else problem)


def _given(mdp: MDP, problem: Problem, policy: Any) -> GivenPolicy:
    return (
        action_probabilities(mdp, _acting(problem), policy)
        if is_tabulated(policy)
        else asked(MDP(problem) if problem.objective.by_probability else mdp, policy)
    )


class Evaluation:
    """A policy's own values, and its loss against the optimal ones. Get one from `evaluate` or `Solution.evaluate`."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator, self._mdp, self._answers = evaluator, _acting(evaluator.problem), PolicyAnswers(evaluator)
        self._home, solved = evaluator.home, evaluator.solved
        self._solved_error = solved.home.accuracy.error_bound if solved else DEFAULT_EPSILON / 100

    @property
    def error_bound(self) -> float:
        """Every value is within this of the true one. From `Solution.evaluate`, so is every loss."""
        return float(self._home.values.errors.max()) + self._solved_error

    @property
    def objective(self) -> str | None:
        """For a goal problem, "cost" or "probability"."""
        return objective_name(self._evaluator.problem.objective)

    def value(self, state: StateLike = None, *, steps_left: int | None = None) -> float:
        """It is -inf where cost is the objective and the policy may never arrive."""
        return self._evaluator.value(state, self._mdp._model.objective.steps_left(steps_left))[0]

    def q_values(self, state: StateLike = None, *, steps_left: int | None = None) -> dict[str, float | Any]:
        """For each allowed action, when it is taken first and the policy afterwards. None if cost has no value."""
        values, steps_left = self._place(state, steps_left)
        allowed = [a for a, where in enumerate(self._mdp._model.allowed) if steps_left != 0 and where.at(values)]
        if not allowed:
            return {}
        with self._evaluator.working():
            q = self._evaluator.at(values, steps_left, any_action=True).values.q(values, steps_left)[0].tolist()
        return {self._mdp.actions[action]: q[action] if q[action] > -math.inf else None for action in allowed}

    def goal_probability(self, state: StateLike = None) -> float:
        """As `Solution.goal_probability`, under this policy."""
        return self._outlook(state).probability

    def expected_steps(self, state: StateLike = None) -> float:
        """As `Solution.expected_steps`, under this policy."""
        return self._outlook(state).steps

    def why(
        self,
        state: StateLike = None,
        *,
        steps_left: int | None = None,
        rival: str | None = None,
        phrases: PhrasesLike = None,
    ) -> Why:
        """As `Solution.why`, for the policy's own choice and by its own Q; or why another action does better."""
        with self._evaluator.working():
            return self._answers.at(state or {}).why(state, steps_left, rival, phrases)

    def why_not(
        self, action: str, state: StateLike = None, *, steps_left: int | None = None, phrases: PhrasesLike = None
    ) -> Why:
        """`why`, against this action alone."""
        self._mdp._model.names.action(action)
        return self.why(state, steps_left=steps_left, rival=action, phrases=phrases)

    def loss(self, state: StateLike = None, *, steps_left: int | None = None) -> float:
        """The optimal value less the policy's; 0 where that is within the error bound."""
        return self._evaluator.loss(state, self._mdp._model.objective.steps_left(steps_left))

    def losses(self, state: StateLike = None, *, steps_left: int | None = None, phrases: PhrasesLike = None) -> Report:
        """The loss, grouped by the action taken and the better one, largest first."""
        with self._evaluator.working():
            return self._answers.at(state).losses(state, steps_left, phrases)

    def loss_bound(self, state: StateLike = None, *, steps_left: int | None = None) -> float:
        """For a policy from `greedy`: the most that it can lose, proved from the Bellman residual with no solve.

        The learned function is asked about every state that any actions can lead to.
        """
        evaluator, policy, place = self._evaluator, self._evaluator.policy, self._place(state, steps_left)
        if not isinstance(policy, GreedyInQ | GreedyInValues):
            raise InputError("a Bellman residual needs learned values: pass greedy(values=...) or greedy(q=...)")
        if evaluator.problem.objective.is_goal:
            raise InputError("a Bellman residual bounds the loss only with a discount or a horizon")
        if place[1] == 0:
            return 0.0
        with evaluator.working():
            (value, error), dynamics = evaluator.value(state, place[1]), evaluator.dynamics
            start = dynamics.start_distribution() if evaluator.problem.is_random(state) else dynamics.only(place[0])
            return max(upper_bound(dynamics, policy, start, place[1]) - value + error, 0.0)

    def value_diagram(self, *, steps_left: int | None = None) -> Diagram:
        """Subtract it from the solution's for the loss at every state."""
        evaluator, values = self._evaluator, self._home.values
        with evaluator.working():
            f = values.diagram(steps_left := self._mdp._model.objective.steps_left(steps_left))
            return Diagram(self._mdp, evaluator.dynamics.manager, f, evaluator.covered(steps_left) * values.valued())

    def occupancy(
        self, state: StateLike = None, *, first_action: str | None = None, steps_left: int | None = None
    ) -> Occupancy:
        """As `Solution.occupancy`, under this policy."""

        def policy_at(values: State, steps: int | None) -> Policy:
            return self._evaluator.at(values, steps, any_action=first_action is not None).policy

        with self._evaluator.working():
            return following.occupancy_from(self._mdp, policy_at, state, first_action, steps_left)

    def simulate(self, state: StateLike = None, *, steps: int | None = None, seed: int = 0) -> list[following.Step]:
        """As `Solution.simulate`, under this policy."""
        with self._evaluator.working():
            return following.trajectory(self._mdp, lambda *place: self._evaluator.at(*place).policy, state, steps, seed)

    def explain(
        self,
        state: StateLike = None,
        *,
        steps_left: int | None = None,
        split: Split = "costs",
        phrases: PhrasesLike = None,
    ) -> Report:
        """The policy's frequencies, whether it is optimal at the state, and if not, what it loses and where."""
        with self._evaluator.working():
            return self._answers.compared(state, steps_left, split, phrases)

    def report(
        self,
        state: StateLike = None,
        *,
        path: PathLike | None = None,
        steps_left: int | None = None,
        phrases: PhrasesLike = None,
    ) -> str:
        """`losses` and `why` as one self-contained HTML page, also written to `path`. Needs the `plot` extra."""
        with self._evaluator.working():
            html = self._answers.at(state).page(state, steps_left, phrases)
        if path is not None:
            write_text(path, html)
        return html

    def __repr__(self) -> str:
        evaluator, values, horizon = self._evaluator, self._home.values, self._mdp.horizon
        if not isinstance(evaluator, RegionEvaluator):
            states = count(evaluator.dynamics.count(evaluator.from_start.states), "state")
            worth = f", and is worth {number(self.value())}" if self._mdp.start else ""
            return f"<Evaluation: the policy reaches {states}{worth}>"
        home = evaluator.workspace.home
        gap = ((home.values.value_diagram(horizon) - values.diagram(horizon)) * home.valued(horizon)).leaves()[-1]
        outcome = f"loses up to {number(gap)}" if gap > self.error_bound else "loses nothing"
        outcome = outcome if (home.valued(horizon) * (1 - values.valued())).is_zero else "may never arrive"
        return f"<Evaluation: the policy {outcome} over {count(home.count, 'state')}>"

    def __reduce__(self) -> tuple[Any, ...]:
        evaluator, policy, mdp = self._evaluator, self._evaluator.policy, MDP(self._evaluator.problem.given)
        listing = policy if isinstance(policy, AskedPolicy) else mdp._model.manager.list_nodes(policy)
        if isinstance(evaluator, RegionEvaluator):
            return _unpickled, (mdp, evaluator.workspace.packed(), listing)
        return _unpickled_alone, (mdp, listing, self.objective, evaluator.settings.dead_end_cost)

    def _place(self, state: StateLike, steps_left: int | None) -> tuple[State, int | None]:
        return self._mdp._problem.state(state).values, self._mdp._model.objective.steps_left(steps_left)

    def _outlook(self, state: StateLike) -> Outlook:
        values, steps_left = self._place(state, None)
        with self._evaluator.working():
            outlook = following.told(self._evaluator.at(values, steps_left).outlook(values, steps_left))
            random = self._evaluator.problem.is_random(state)
            return self._evaluator.at_start(steps_left).arrival.mean_outlook(steps_left) if random else outlook


def _unpickled(mdp: MDP, packed: Any, listing: Any) -> Evaluation:
    workspace = Workspace.unpacked(mdp._problem, packed, "a pickle")
    with workspace.working():
        return _beside(workspace, mdp._model.manager.build_nodes(listing))


def _unpickled_alone(mdp: MDP, policy: Any, objective: str | None, dead_end_cost: float | None) -> Evaluation:
    settings = replace(
        checked_settings(DEFAULT_ENGINE, DEFAULT_EPSILON, None), objective=objective, dead_end_cost=dead_end_cost
    )
    with watching():
        policy = policy if isinstance(policy, AskedPolicy) else mdp._model.manager.build_nodes(policy)
        return Evaluation(Evaluator(posed(mdp._problem, settings), policy, settings, None))
