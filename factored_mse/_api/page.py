"""An explanation as one HTML page."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from .._errors import InputError
from . import questions
from .questions import Question
from .workspace import Workspace

DEFAULT_STEPS = 20


@contextmanager
def needing_plot_extra(what: str) -> Iterator[None]:
    """Enclose the import of a module that draws."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (library := str(error.name).partition(".")[0]) not in ("jinja2", "matplotlib"):
            raise
        raise InputError(f"{what} needs {library}, which is missing; install factored-mse[plot]") from None


def page(workspace: Workspace, question: Question) -> str:
    with needing_plot_extra("an HTML report"):
        from .._presenting.page import without_decision, written
    with workspace.working():
        if workspace.problem.steps_left(question.steps_left) == 0:
            chosen, _, decision = workspace.decide(question.state, 0)
            return without_decision(workspace.problem.names, chosen, decision)
        steps = DEFAULT_STEPS if question.steps is None else question.steps
        return written(questions.account(workspace, replace(question, steps=steps)))
