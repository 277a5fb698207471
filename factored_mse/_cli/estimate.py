"""The command that simulates a policy."""

import os
import warnings
from typing import Any

import click

import factored_mse as fm

from . import flags, opening
from .running import rendered, running


@click.command()
@flags.model
@click.option("--policy", required=True, metavar="FILE", help="A TOML file of rules, or else the name of one action.")
@flags.state
@click.option("--why", is_flag=True, help="Also compare the policy's action with each other one.")
@flags.why_not
@click.option("--episodes", type=int, metavar="N", help="The number of runs.  [default: as many as are needed]")
@click.option("--max-steps", type=int, metavar="N", help="Cut each run off after N steps.")
@click.option("--seed", type=int, default=0, show_default=True, help="It alone decides the result.")
@click.option("--confidence", type=float, default=0.95, show_default=True, help="That all intervals hold together.")
@flags.phrases
@flags.limit
@flags.json
def estimate(as_json: bool, policy: str, why: bool, why_not: list[str] | None, **options: Any) -> None:
    """Estimate a policy's value by simulation, with no solve, however many states there are.

    With no --state, runs begin in states drawn from the model's start.

    \b
    Example:
      factored-mse estimate domains/ford.spudd --policy walk --why-not wade
    """
    with running(options):
        how = {key: options[key] for key in ("steps_left", "episodes", "max_steps", "seed", "confidence", "phrases")}
        mdp = opening.model(options)
        rules = policy if policy in mdp.actions and not os.path.isfile(policy) else fm.load_rules(policy)
        state = opening.state(options, mdp)
        opening.check_action(mdp, why_not)
        with opening.blaming(policy):
            found = fm.estimate(mdp, rules, state=state, **how)
        answer: fm.Report = found
        try:
            answer = found.why(rival=why_not, with_value=True) if why or why_not else found
        except fm.TimeLimitError:
            warnings.warn("the time limit left no time to compare the actions", stacklevel=1)
        output = rendered(answer, as_json)
    click.echo(output)
