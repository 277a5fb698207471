"""`--approximate`: the commands that a fitted plan answers."""

import os
import zipfile
from collections.abc import Callable
from typing import cast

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
    before = cast(fm.Plan, fm.load_solution(options["file"])) if _is_saved_plan(options) else None
    given = {key: options[key] for key in _OF_A_PLAN if options[key] is not None}
    kept: opening.Options = before.options if before else {"for_states": [None]}
    standing = before if before and options["instance"] is None and opening.is_as_saved(options, before.mdp) else None
    mdp = standing.mdp if standing else opening.model(options)
    state = opening.state(options, mdp)
    opening.check_action(mdp, rivals)
    if standing and kept == kept | given:
        return standing, state
    if state and (mdp.start or len(state) == len(mdp.variables)):
        kept["for_states"].append(state)
    if options["episodes"]:
        given["episodes"] = options["episodes"]
    return fm.approximate(mdp, **kept | given), state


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
