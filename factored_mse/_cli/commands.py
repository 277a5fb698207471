"""The commands and their options."""

import re
from collections.abc import Callable
from typing import Any, get_args

import click

from .._api.explanation import Report
from .._api.loading import load
from .._api.mdp import MDP
from .._api.solution import Solution, solve
from .._errors import InputError, quoted
from .._explaining.mse import BoundKind
from .._model.components import Split
from .._presenting import summary_text
from .._solving.value_iteration import DEFAULT_EPSILON
from .running import rendered, running

Command = Callable[..., None]


def _together(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


_model_options = _together(
    click.argument("file"),
    click.option("--discount", type=float, metavar="G", help="Replace the model's discount."),
    click.option("--horizon", type=int, metavar="H", help="Replace the model's horizon, or give it one."),
)
_solver_options = _together(
    click.option("--all-states", is_flag=True, help="Solve every state, not only those that can be reached."),
    click.option("--epsilon", type=float, metavar="E", help="The largest error allowed in a value.  [default: 1e-6]"),
    click.option("--max-iterations", type=int, metavar="N", help="Stop after N backups, and say if that was too few."),
)
_state_options = _together(
    click.option("--state", multiple=True, metavar="X=A,Y=B", help="The state. The model's start fills in the rest."),
    click.option("--steps-left", type=int, metavar="N", help="With a horizon: the steps left.  [default: all]"),
)
_proof_options = _together(
    click.option(
        "--bound",
        type=click.Choice(get_args(BoundKind)),
        default="paper",
        show_default=True,
        help="The tight bound also counts what the action avoids, and is never longer.",
    ),
    click.option(
        "--split",
        type=click.Choice(get_args(Split)),
        default="costs",
        show_default=True,
        help="Which of the rewards and costs that are written as one tree to split into their additive parts.",
    ),
)
_limit_options = _together(
    click.option("--max-memory", metavar="SIZE", help="Such as 500MB or 2GiB.  [default: half of the machine's]"),
    click.option("--time-limit", type=float, metavar="SECONDS", help="Give up after this long."),
)
_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="factored-mse")
def main() -> None:
    """Solve a factored Markov decision process, and prove its best action in words.

    FILE is a SPUDD file in any dialect, plain or gzipped.

    Exit codes: 0 done, 2 bad usage or input, 3 a limit on memory, time or size was reached.
    """


@main.command()
@_model_options
@_limit_options
@_json_option
def info(as_json: bool, **options: Any) -> None:
    """Describe a model without solving it.

    \b
    Example:
      factored-mse info domains/ford.spudd
    """
    with running(options["max_memory"], options["time_limit"]):
        mdp = _loaded(options)
        facts = {"variables": {name: list(values) for name, values in mdp.variables.items()}, "actions": mdp.actions}
        more = {"states": mdp.state_count, "discount": mdp.discount, "horizon": mdp.horizon, "start": mdp.start}
        output = rendered(Report(summary_text.info(mdp._model, mdp._start), facts | more), as_json)
    click.echo(output)


@main.command("solve")
@_model_options
@_state_options
@_solver_options
@_limit_options
@_json_option
def solve_command(as_json: bool, steps_left: int | None, **options: Any) -> None:
    """Give the best action and every Q at a state.

    With no state, and no start in the model, summarise all states.

    \b
    Examples:
      factored-mse solve domains/ford.spudd
      factored-mse solve domains/ford.spudd --state place=bridge --horizon 5 --json
    """
    with running(options["max_memory"], options["time_limit"]):
        mdp, state = _loaded(options), _state(options)
        if state or mdp.start:
            report = _solved(mdp, state, options)._at(state, steps_left)
        else:
            report = _solved(mdp, None, options)._overview(steps_left)
        output = rendered(report, as_json)
    click.echo(output)


@main.command()
@_model_options
@_state_options
@click.option("--why-not", metavar="ACTION", help="Compare the advice with this action.")
@_proof_options
@click.option("--max-terms", type=int, metavar="N", help="Show the best N terms, and say what they leave open.")
@click.option("--steps", type=int, metavar="N", help="Add each stated scenario's probability at the first N steps.")
@click.option("--phrases", metavar="FILE", help="A TOML file of the domain's own words.")
@_solver_options
@_limit_options
@_json_option
def explain(as_json: bool, why_not: str | None, max_terms: int | None, **options: Any) -> None:
    """Prove the best action at a state, in the fewest statements about where it leads.

    \b
    Examples:
      factored-mse explain domains/ford.spudd
      factored-mse explain domains/ford.spudd --state boots=wet --bound tight
      factored-mse explain domains/ford.spudd --why-not wade --steps 6
    """
    with running(options["max_memory"], options["time_limit"]):
        mdp, state = _loaded(options), _state(options)
        how = {key: options[key] for key in ("bound", "steps_left", "split", "steps", "phrases")}
        if why_not is None:
            explanation = _solved(mdp, state, options).explain(state, max_terms=max_terms, **how)
        else:
            mdp._model.names.action(why_not)  # a slip should not cost a solve
            explanation = _solved(mdp, state, options).why_not(why_not, state, **how)
        output = rendered(explanation, as_json)
    click.echo(output)


def _loaded(options: dict[str, Any]) -> MDP:
    return load(options["file"], discount=options["discount"], horizon=options["horizon"])


def _solved(mdp: MDP, state: dict[str, str] | None, options: dict[str, Any]) -> Solution:
    epsilon = DEFAULT_EPSILON if options["epsilon"] is None else options["epsilon"]
    return solve(
        mdp, start=state, all_states=options["all_states"], epsilon=epsilon, max_iterations=options["max_iterations"]
    )


def _state(options: dict[str, Any]) -> dict[str, str]:
    """Commas part the assignments, except within the brackets of a name such as at(x1,y2)."""
    state: dict[str, str] = {}
    for item in re.findall(r"(?:\([^()]*\)|[^,])+", ",".join(options["state"])):
        variable, equals, value = (part.strip() for part in item.partition("="))
        if not (variable and equals and value):
            raise InputError(f"--state: expected VARIABLE=VALUE, found {quoted(item.strip())}")
        if state.setdefault(variable, value) != value:
            raise InputError(f"--state gives {variable} two values")
    return state
