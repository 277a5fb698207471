"""What the command line needs beyond the public classes: a file that may already be solved, and three reports."""

from dataclasses import dataclass
from typing import get_args

from .._diagrams import Add
from .._engines import DEFAULT_ENGINE, ENGINE_NAMES
from .._errors import InputError, blaming
from .._explaining.proof import BoundKind
from .._formats import saved
from .._formats.files import PathLike, read_toml
from .._model.conditions import state_from
from .._model.dynamics import Dynamics
from .._presenting import certificate, summary_text
from .._presenting.extra import plotter
from .._rewards.components import Split
from .._solving.records import DEFAULT_EPSILON
from .._workspace.objectives import OBJECTIVES, with_objective
from .._workspace.region import checked_settings
from .._workspace.workspace import ALL_STATES_UP_TO, Workspace
from .answers import reported
from .evaluation import Evaluation, evaluate
from .explanation import Report
from .loading import load, load_solution
from .mdp import MDP
from .solution import Solution

CHOICES = {"engine": ENGINE_NAMES, "bound": get_args(BoundKind), "split": get_args(Split), "objective": OBJECTIVES}


def info(mdp: MDP) -> Report:
    model, start = mdp._model, mdp._problem.start
    return reported(Report, summary_text.info(model, start), certificate.info(model, start), list(model.caveats))


def check_plot_path(path: PathLike) -> None:
    plotter(path)


@dataclass(frozen=True)
class ModelFile:
    file: str
    instance: str | None
    discount: float | None
    horizon: int | None
    goal: str | None
    weights: dict[str, float]
    phrases: str | None

    def load(self) -> MDP:
        mdp = load(self.file, instance=self.instance, discount=self.discount, horizon=self.horizon, goal=self.goal)
        weights = self.still_to_apply(mdp)
        return mdp.reweighted(weights, phrases=self.phrases) if weights else mdp

    def still_to_apply(self, mdp: MDP) -> dict[str, float]:
        """A weight replaces the one that a saved model has, as a discount does."""
        had = mdp._model.weights
        if lost := [name for name, weight in self.weights.items() if weight and had.get(name) == 0]:
            raise InputError(f"{self.file} was saved with {lost[0]} at weight 0; for another, use the original model")
        return {name: weight / (had.get(name) or 1) for name, weight in self.weights.items() if weight != had.get(name)}


@dataclass(frozen=True)
class SolverOptions:
    """None stands for what a saved solution has, or else the default."""

    engine: str | None
    epsilon: float | None
    max_iterations: int | None
    all_states: bool
    objective: str | None
    dead_end_cost: float | None


class Job:
    """A model to solve at a state, or a saved solution that already answers the options.

    Unlike `solve(start=...)`, a job's state leaves the model's own start as it is.
    """

    def __init__(self, source: ModelFile, options: SolverOptions, state: str) -> None:
        self._options, self._saved = options, None
        before = load_solution(source.file) if source.instance is None and saved.is_saved(source.file) else None
        if before and source.goal is None and not source.still_to_apply(before.mdp):
            self._saved = before
        own = self._saved._workspace.settings if self._saved else None
        self._settings = checked_settings(
            options.engine or (own.engine if own else DEFAULT_ENGINE),
            (own.epsilon if own else DEFAULT_EPSILON) if options.epsilon is None else options.epsilon,
            own.max_iterations if own and options.max_iterations is None else options.max_iterations,
        )
        if self._saved and not self._answers(self._saved, source):
            self._saved = None
        self.mdp = self._saved.mdp if self._saved else source.load()
        kept = before._workspace.settings if before and not before._workspace.settings.reason else None
        if (
            kept
            and not self.mdp._model.objective.is_goal
            and (kept.dead_end_cost is not None or self.mdp.horizon is None)
        ):
            kept = None
        aim = (
            kept if kept and options.objective in (None, kept.objective) and options.dead_end_cost is None else options
        )
        self._settings = with_objective(self._settings, self.mdp._model, aim.objective, aim.dead_end_cost)
        self.state = state_from(self.mdp._model.names, state) or None

    def solution(self, *, from_state: bool, and_start: bool = False) -> Solution:
        """`from_state` confines the solver to what the state can lead to, and the model's start too if `and_start`."""
        problem, all_states = self.mdp._problem, self._options.all_states
        state = problem.state(self.state).values if from_state else None
        and_start = and_start and not (problem.objective.is_goal and self._settings.objective == "cost")

        def states(dynamics: Dynamics) -> Add:
            assert state is not None
            if self.state is None:
                return dynamics.start
            return dynamics.start | dynamics.only(state) if and_start else dynamics.only(state)

        if self._saved:
            everywhere = all_states or not (from_state or self.mdp.start)
            if not everywhere or self._saved.statistics["states"] == self.mdp.state_count:
                self._saved._workspace.all_states |= all_states
                return self._saved
        return Solution(
            self.mdp, Workspace.solved(problem, self._settings, states if from_state else None, all_states=all_states)
        )

    def solved(self, steps_left: int | None, save: PathLike | None) -> Report:
        """The decision at the state, or with neither a state nor a start, an overview of all states."""
        at_state = bool(self.state or self.mdp.start)
        # A saved solution will be asked about other states, so it takes the solver's wider default.
        narrow = save is None or bool(self.state and self.mdp.state_count > ALL_STATES_UP_TO)
        solution = self.solution(from_state=at_state and narrow)
        answers = solution._answers
        report = answers.at(self.state).decision(self.state, steps_left) if at_state else answers.overview(steps_left)
        if save is not None:
            solution.save(save)
        return report

    def check_action(self, name: str | None) -> None:
        """A slip should not cost a solve."""
        if name is not None and self._settings.dead_end_cost is None:
            self.mdp._model.names.action(name)

    def evaluation(self, policy: PathLike) -> Evaluation:
        rules, solution = read_toml(policy), self.solution(from_state=True)
        with blaming(policy):
            return solution.evaluate(rules)

    def own_evaluation(self, policy: PathLike) -> Evaluation:
        """With no solve, unless a question needs one."""
        rules, settings = read_toml(policy), self._settings
        with blaming(policy):
            start = None if self.mdp.start and not (self.state and settings.objective == "cost") else self.state or {}
            objective = None if settings.reason else settings.objective
            return evaluate(self.mdp, rules, start=start, objective=objective, dead_end_cost=settings.dead_end_cost)

    def _answers(self, solution: Solution, source: ModelFile) -> bool:
        options, own = self._options, solution._workspace.settings
        asked = (source.discount, source.horizon, options.max_iterations)
        has = (solution.mdp.discount, solution.mdp.horizon, own.max_iterations)
        precise_enough = options.epsilon is None or options.epsilon >= solution.error_bound
        same_engine = options.engine in (None, DEFAULT_ENGINE, solution.engine)
        same_objective = options.objective in (None, solution.objective) and options.dead_end_cost in (
            None,
            own.dead_end_cost,
        )
        return (
            precise_enough
            and same_objective
            and same_engine
            and all(wanted in (None, value) for wanted, value in zip(asked, has, strict=True))
        )
