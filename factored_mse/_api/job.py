"""What the command line needs beyond the public classes: a file that may already be solved, and three reports."""

from dataclasses import dataclass
from typing import get_args

from .._engines import DEFAULT_ENGINE, ENGINES
from .._errors import blaming
from .._explaining.proof import BoundKind
from .._formats import saved
from .._formats.files import PathLike, read_toml
from .._presenting import certificate, summary_text
from .._presenting.extra import plotter
from .._rewards.components import Split
from .._solving.records import DEFAULT_EPSILON
from .._workspace.region import checked_settings
from .._workspace.workspace import ALL_STATES_UP_TO, Workspace
from . import answers
from .evaluation import Evaluation
from .explanation import Report
from .loading import load, load_solution
from .mdp import MDP
from .solution import Solution

CHOICES = {"engine": tuple(ENGINES), "bound": get_args(BoundKind), "split": get_args(Split)}


def info(mdp: MDP) -> Report:
    model, start = mdp._model, mdp._problem.start
    return Report(summary_text.info(model, start), certificate.info(model, start))


def check_plot_path(path: PathLike) -> None:
    plotter(path)


@dataclass(frozen=True)
class Source:
    file: str
    instance: str | None
    discount: float | None
    horizon: int | None

    def load(self) -> MDP:
        return load(self.file, instance=self.instance, discount=self.discount, horizon=self.horizon)


@dataclass(frozen=True)
class SolverOptions:
    """None stands for what a saved solution has, or else the default."""

    engine: str | None
    epsilon: float | None
    max_iterations: int | None
    all_states: bool


class Job:
    """A model to solve at a state, or a saved solution that already answers the options.

    Unlike `solve(start=...)`, a job's state leaves the model's own start as it is.
    """

    def __init__(self, source: Source, options: SolverOptions, state: dict[str, str]) -> None:
        self._options, self.state, self._saved = options, state, None
        if source.instance is None and saved.is_saved(source.file):
            self._saved = load_solution(source.file)
        own = self._saved._workspace.settings if self._saved else None
        self._settings = checked_settings(
            options.engine or (own.engine if own else DEFAULT_ENGINE),
            (own.epsilon if own else DEFAULT_EPSILON) if options.epsilon is None else options.epsilon,
            options.max_iterations,
        )
        if self._saved and not self._answers(self._saved, source):
            self._saved = None
        self.mdp = self._saved.mdp if self._saved else source.load()

    def solution(self, *, from_state: bool) -> Solution:
        """`from_state` confines the solver to what the state can lead to; otherwise it takes its own default."""
        problem, everywhere = self.mdp._problem, self._options.all_states or not (from_state or self.mdp.start)
        state = problem.state(self.state).values if from_state else None
        if self._saved and not (everywhere and self._saved.statistics["states"] < self.mdp.state_count):
            return self._saved
        return Solution(self.mdp, Workspace.solved(problem, self._settings, state, all_states=everywhere))

    def solved(self, steps_left: int | None, save: PathLike | None) -> Report:
        """The decision at the state, or with neither a state nor a start, an overview of all states."""
        at_state = bool(self.state or self.mdp.start)
        # A saved solution will be asked about other states, so it takes the solver's wider default.
        narrow = save is None or bool(self.state and self.mdp.state_count > ALL_STATES_UP_TO)
        solution = self.solution(from_state=at_state and narrow)
        workspace = solution._workspace
        report = (
            answers.decision(workspace, self.state, steps_left) if at_state else answers.overview(workspace, steps_left)
        )
        if save is not None:
            solution.save(save)
        return report

    def check_action(self, name: str | None) -> None:
        """A slip should not cost a solve."""
        if name is not None:
            self.mdp._model.names.action(name)

    def evaluation(self, policy: PathLike) -> Evaluation:
        rules, solution = read_toml(policy), self.solution(from_state=True)
        with blaming(policy):
            return solution.evaluate(rules)

    def _answers(self, solution: Solution, source: Source) -> bool:
        options, own = self._options, solution._workspace.settings
        asked = (source.discount, source.horizon, options.max_iterations, options.engine)
        has = (solution.mdp.discount, solution.mdp.horizon, own.max_iterations, own.engine)
        precise_enough = options.epsilon is None or options.epsilon >= solution.error_bound
        return precise_enough and all(wanted in (None, value) for wanted, value in zip(asked, has, strict=True))
