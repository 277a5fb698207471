"""The expert's own questions: the command `explore`, and `why --cases`."""

import os
import warnings
from importlib.util import find_spec
from typing import Any

import click

from factored_mse import InputError

from . import approximate, flags, opening
from .running import rendered, running


@click.command()
@flags.model
@flags.state
@flags.history
@flags.phrases
@click.option("--host", default="127.0.0.1", show_default=True, help="Another lets other machines connect.")
@click.option("--port", type=click.IntRange(0, 65_535), default=0, metavar="N", help="[default: 0, any free one]")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@flags.solver
@flags.approximate
@flags.limit
def explore(no_browser: bool, **options: Any) -> None:
    """Open a page on which an expert can ask their own questions. It serves until Ctrl-C.

    Needs the explore extra. A time limit holds for the first solve, and then for each question; with
    --approximate, it is for making the plan. If the model
    has observations and no state is named, the expert enters what was done and seen.

    \b
    Example:
      factored-mse explore example:diabetes
    """
    is_approximate = approximate.is_wanted(options)
    how = {key: options[key] for key in ("steps_left", "phrases", "host", "port")}
    with running(options):
        if not all(map(find_spec, ("starlette", "uvicorn"))):
            raise InputError("the explorer needs starlette and uvicorn; install factored-mse[explore]")
        if is_approximate:
            plan, state = approximate.plan(options)
        else:
            job = opening.Job(options)
            solution = job.solution(at_state=job.mdp.start is None and not job.lacks_a_state, and_start=True)
            explorer = solution.explore(
                job.place, browser=not no_browser, wait=False, time_limit=options["time_limit"], **how
            )
    if is_approximate:
        with running(options | {"time_limit": None}):
            explorer = plan.explore(state, episodes=options["episodes"], browser=not no_browser, wait=False, **how)
    click.echo("Open that address to explore. Ctrl-C stops it.", err=True)
    explorer.wait()


def print_cases(options: opening.Options, rivals: list[str] | None, as_json: bool) -> None:
    """Only the table goes to the output, so that it can be saved as it is."""
    with running(options):
        if not os.path.exists(path := options["cases"]):
            raise InputError(f"{path}: there is no such file")
        job, how = opening.Job(options), {key: options[key] for key in ("steps_left", "phrases")}
        opening.check_action(job.mdp, rivals)
        cases = job.solution().why_cases(path, state=job.state, rival=rivals, **how)
        for line in [*filter(None, (row["error"] for row in cases.rows)), *cases.to_dict()["caveats"]]:
            warnings.warn(line, stacklevel=1)
    click.echo(rendered(cases, as_json))
