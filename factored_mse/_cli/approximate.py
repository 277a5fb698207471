"""`--approximate`: the commands that a fitted plan answers."""

import os
import zipfile
from collections.abc import Callable

import click

import factored_mse as fm

from . import opening
from .running import rendered, running

_OF_A_PLAN = "effort", "seed"
_OF_A_SOLVE = "engine", "epsilon", "max_iterations", "objective", "dead_end_cost", "all_states"
_NEEDING_A_SOLVE = "history", "policy", "tipping", "cases"

State = dict[str, str] | None


def is_wanted(options: opening.Options) -> bool:
    """A saved plan asks for it too. Options that do not go with the answer are refused."""
    wanted = options["approximate"] or _is_saved_plan(options)
    others = (*_OF_A_SOLVE, *_NEEDING_A_SOLVE) if wanted else ("seed", "episodes")
    if name := next((key for key in others if options.get(key) is not None and options[key] is not False), None):
        flag, plan = f"--{name.replace('_', '-')}", "--approximate" if options["approximate"] else "a saved plan"
        raise click.UsageError(f"{flag} does not combine with {plan}" if wanted else f"{flag} needs --approximate")
    return wanted


def _is_saved_plan(options: opening.Options) -> bool:
    try:
        with zipfile.ZipFile(options["file"] if os.path.isfile(options["file"]) else "") as archive:
            return "header_of_plan.npy" in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


def plan(options: opening.Options, rivals: list[str] | None = None) -> tuple[fm.Plan, State]:
    """A saved one stands unless the options ask for another. What they leave out stays as saved."""
    before = fm.load_solution(options["file"]) if _is_saved_plan(options) else None
    mdp, given = opening.model(options), {key: options[key] for key in _OF_A_PLAN if options[key] is not None}
    state = opening.state(options, mdp)
    opening.check_action(mdp, rivals)
    kept: opening.Options = before.options if isinstance(before, fm.Plan) else {"for_states": [None]}
    if isinstance(before, fm.Plan) and kept == kept | given and opening.is_as_saved(options, before.mdp):
        return before, state
    if state and (mdp.start or len(state) == len(mdp.variables)):
        kept["for_states"].append(state)
    return fm.approximate(
        mdp, **kept | given | ({"episodes": options["episodes"]} if options["episodes"] else {})
    ), state


def answer(
    options: opening.Options,
    as_json: bool,
    ask: Callable[[fm.Plan, State], fm.Report],
    *,
    rivals: list[str] | None = None,
    save: str | None = None,
    html: str | None = None,
    plot: str | None = None,
) -> None:
    """The time limit is for making the plan, so that there is time to tell of the best so far."""
    with running(options):
        opening.check_outputs(options, save, html, plot=plot)
        made, state = plan(options, rivals)
    with running(options | {"time_limit": None}):
        if save is not None:
            made.save(save)
        output = rendered(ask(made, state), as_json)
    click.echo(output)
