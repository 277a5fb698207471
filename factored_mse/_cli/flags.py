"""The options that several commands share."""

from collections.abc import Callable

import click

Command = Callable[..., None]


def _together(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


model = _together(
    click.argument("file"),
    click.option("--instance", metavar="FILE", help="The instance, when FILE is an RDDL or PPDDL domain."),
    click.option("--discount", type=float, metavar="G", help="Replace the model's discount."),
    click.option("--horizon", type=int, metavar="H", help="Replace the model's horizon, or give it one."),
    click.option("--goal", metavar="CONDITION", help="End the run where this holds, in place of the model's own goal."),
    click.option("--weight", multiple=True, metavar="TOPIC=X", help="Count a topic X times as much. May be repeated."),
)
solver = _together(
    click.option(
        "--objective",
        type=click.Choice(["cost", "probability"]),
        help="For a goal problem.  [default: cost if the goal can be made sure, else probability]",
    ),
    click.option("--dead-end-cost", type=float, metavar="D", help="For a goal problem: allow giving up, at this cost."),
    click.option(
        "--engine",
        type=click.Choice(["auto", "compiled", "dense", "explicit", "flat"]),
        help="How to solve: docs/method.md describes each engine.  [default: auto]",
    ),
    click.option(
        "--threads", type=int, metavar="N", help="They change no result.  [default: one for each usable core]"
    ),
    click.option("--all-states", is_flag=True, help="Solve every state, not only those that can be reached."),
    click.option("--epsilon", type=float, metavar="E", help="The largest error allowed in a value.  [default: 1e-6]"),
    click.option("--max-iterations", type=int, metavar="N", help="Stop after N backups, and say if that was too few."),
    click.option("--fully-observed", is_flag=True, default=None, help="With observations: take the state as known."),
    click.option(
        "--effort", type=float, metavar="X", help="With observations or --approximate: X times the work.  [default: 1]"
    ),
)
approximate = _together(
    click.option("--approximate", is_flag=True, help="For a model too large to solve: fit a plan, and simulate it."),
    click.option("--seed", type=int, metavar="N", help="With --approximate: it decides the result.  [default: 0]"),
    click.option(
        "--episodes", type=click.IntRange(1), metavar="N", help="With --approximate: the runs behind each figure."
    ),
)
state = _together(
    click.option("--state", multiple=True, metavar="X=A,Y=B", help="The state. The model's start fills in the rest."),
    click.option("--steps-left", type=int, metavar="N", help="With a horizon: the steps left.  [default: all]"),
)
history = click.option(
    "--history",
    metavar="TEXT",
    help="With observations: what was done and seen, as in 'listen: heard=left; listen: ...'.",
)
proof = _together(
    click.option(
        "--bound",
        type=click.Choice(["paper", "tight"]),
        default="paper",
        show_default=True,
        help="The tight bound also counts what the action avoids, and is never longer.",
    ),
    click.option(
        "--split",
        type=click.Choice(["none", "costs", "all"]),
        default="costs",
        show_default=True,
        help="Which of the rewards and costs that are written as one tree to split into their additive parts.",
    ),
)
limit = _together(
    click.option("--max-memory", metavar="SIZE", help="Such as 500MB or 2GiB.  [default: half of the machine's]"),
    click.option("--time-limit", type=float, metavar="SECONDS", help="Give up after this long."),
)
phrases = click.option("--phrases", metavar="FILE", help="A TOML file of the domain's own words.")
html = click.option("--html", metavar="OUT", help="Also write it as a page that needs no server or network.")
save = click.option("--save", metavar="OUT", help="Save the solution, which every command then takes in place of FILE.")
json = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
why_not = click.option(
    "--why-not",
    multiple=True,
    metavar="ACTION",
    callback=lambda _context, _option, given: list(given) or None,
    help="Compare with this action alone. Several, or a pattern with *, mean the best allowed one among them.",
)
plot = click.option("--plot", metavar="OUT", help="Also draw it, as .png, .svg or .pdf. Needs the plot extra.")
policy = click.option("--policy", metavar="FILE", help="Follow your own policy instead: a TOML file of rules.")
