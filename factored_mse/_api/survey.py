"""A survey of explanations, as users see it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from .._errors import InputError
from .._explaining.evidence import decide
from .._explaining.mse import BoundKind, minimal_proof
from .._explaining.survey import Findings, Point, sample
from .._formats.files import PathLike, writing
from .._limits import progress
from .._model.components import Split
from .._model.start import start_states
from .._presenting import survey_text
from .._presenting.certificate import Json
from . import options
from .explanation import Report
from .page import needing_plot_extra
from .workspace import Workspace

MAX_STATES = 1_000_000


class Survey(Report):
    """Explanations over many states. Print it for the tables; `to_dict` adds a point for each state."""

    def plot(self, path: PathLike) -> None:
        """Draw the lengths, and length against margin, to a .png, .svg or .pdf file. Needs the `plot` extra."""
        image = plotter(path)(self.to_dict())
        with writing(path) as file:
            file.write(image)


def plotter(path: PathLike) -> Callable[[Json], bytes]:
    """What draws a survey for this file. Raises InputError if nothing can."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in ("png", "svg", "pdf"):
        raise InputError(f"{path}: the name of a plot must end in .png, .svg or .pdf")
    with needing_plot_extra("a plot"):
        from .._presenting import plots
    return partial(plots.survey, kind=kind)


def survey(
    workspace: Workspace,
    *,
    bound: BoundKind = "paper",
    split: Split = "costs",
    max_states: int = 1000,
    seed: int = 0,
    steps_left: int | None = None,
    all_states: bool = False,
) -> Survey:
    """Explain each state that the model's start can lead to, or a seeded sample of `max_states` of them."""
    max_states, seed = options.limited(max_states, "max_states", 1, MAX_STATES), options.whole(seed, "seed", 0)
    model, steps_left = workspace.problem.model, workspace.problem.steps_left(steps_left)
    if steps_left == 0:
        raise InputError("no step is left, so there is no action to explain")
    with workspace.working():
        components, dynamics = workspace.wording(split).components, workspace.solved.dynamics
        everywhere = all_states or model.start is None
        states = dynamics.manager.one
        if not everywhere:
            states = dynamics.reachable(dynamics.manager.transfer([start_states(model)])[0])
        solved = workspace.including(states)
        chosen, points = sample(states, len(model.names.variables), max_states, seed), []
        for done, state in enumerate(chosen):
            progress(f"explaining states ({done:,} of {len(chosen):,})", done / len(chosen))
            evidence = solved.evidence(decide(solved.values, state, steps_left), components)
            points.append(Point.of(minimal_proof(evidence, bound)))
        total = model.names.states if states == dynamics.manager.one else states.total()
    findings = Findings(solved.values, steps_left, points)
    summary = {
        "population": "all" if everywhere else "reachable",
        "states": round(total) if total < 2**53 else total,
        "sampled": len(points) < total,
        "seed": seed,
        "bound_kind": bound,
        "split": split,
    } | survey_text.summary(findings)
    return Survey(survey_text.text(summary, solved.values), summary, lambda: survey_text.points(findings))
