"""The commands."""

import warnings
from typing import Any

import click

from .._api import questions
from .._api.explanation import Report
from .._api.page import page
from .._api.survey import plotter
from .._api.workspace import FEW_STATES
from .._errors import InputError, blaming
from .._formats.files import read_toml, write_text
from .._presenting import summary_text
from . import flags, opening
from .running import rendered, running


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="factored-mse")
def main() -> None:
    """Solve a factored Markov decision process, and prove its best action in words.

    FILE is a SPUDD file in any dialect, plain or gzipped; an RDDL domain, with --instance; a solution saved by
    solve --save; or one of example:ford, example:hazard, example:sysadmin, example:handwashing and
    example:course-advising.

    Exit codes: 0 done, 2 bad usage or input, 3 a limit on memory, time or size was reached.
    """


@main.command()
@flags.model
@flags.limit
@flags.json
def info(as_json: bool, **options: Any) -> None:
    """Describe a model without solving it.

    \b
    Example:
      factored-mse info domains/ford.spudd
    """
    with running(options["max_memory"], options["time_limit"]):
        mdp = opening.model(options)
        facts = {"variables": {name: list(values) for name, values in mdp.variables.items()}, "actions": mdp.actions}
        more = {"states": mdp.state_count, "discount": mdp.discount, "horizon": mdp.horizon, "start": mdp.start}
        output = rendered(Report(summary_text.info(mdp._model, mdp._problem.start), facts | more), as_json)
    click.echo(output)


@main.command("solve")
@flags.model
@flags.state
@click.option("--save", metavar="OUT", help="Save the solution, which every command then takes in place of FILE.")
@flags.solver
@flags.limit
@flags.json
def solve_command(as_json: bool, save: str | None, steps_left: int | None, **options: Any) -> None:
    """Give the best action and every Q at a state.

    With no state, and no start in the model, summarise all states.

    \b
    Examples:
      factored-mse solve domains/ford.spudd
      factored-mse solve domains/ford.spudd --state place=bridge --horizon 5 --json
      factored-mse solve domains/ford.spudd --save ford.npz
    """
    with running(options["max_memory"], options["time_limit"]):
        opening.refuse_overwriting(options, save)
        job = opening.Job(options)
        at_state = bool(job.state or job.mdp.start)
        # A saved solution will be asked about other states, so it takes the solver's wider default.
        solution = job.solution(
            from_state=at_state and (save is None or bool(job.state and job.mdp.state_count > FEW_STATES))
        )
        if at_state:
            report = questions.decision_report(solution._workspace, job.state, steps_left)
        else:
            report = questions.overview(solution._workspace, steps_left)
        if save is not None:
            solution.save(save)
        output = rendered(report, as_json)
    click.echo(output)


@main.command()
@flags.model
@flags.state
@click.option("--why-not", metavar="ACTION", help="Compare the advice with this action.")
@click.option("--policy", metavar="FILE", help="Explain your own policy instead: a TOML file of rules.")
@flags.proof
@click.option("--max-terms", type=int, metavar="N", help="Show the best N terms, and say what they leave open.")
@click.option("--steps", type=int, metavar="N", help="Add each stated scenario's probability at the first N steps.")
@click.option("--phrases", metavar="FILE", help="A TOML file of the domain's own words.")
@click.option("--html", metavar="OUT", help="Also write a self-contained page with charts. Needs the plot extra.")
@flags.solver
@flags.limit
@flags.json
def explain(as_json: bool, html: str | None, why_not: str | None, max_terms: int | None, **options: Any) -> None:
    """Prove the best action at a state, in the fewest statements about where it leads.

    \b
    Examples:
      factored-mse explain domains/ford.spudd
      factored-mse explain domains/ford.spudd --state boots=wet --bound tight
      factored-mse explain domains/ford.spudd --why-not wade --steps 6
    """
    with running(options["max_memory"], options["time_limit"]):
        opening.refuse_overwriting(options, html)
        job, policy = opening.Job(options), options["policy"]
        how = {key: options[key] for key in ("steps_left", "split", "phrases")}
        explanation: Report
        if policy is not None:
            if (why_not, max_terms, options["steps"], html, options["bound"]) != (None, None, None, None, "paper"):
                raise InputError("--policy does not combine with --why-not, --max-terms, --steps, --html or --bound")
            rules, solution = read_toml(policy), job.solution(from_state=True)
            with blaming(policy):
                evaluation = solution.evaluate(rules)
            explanation = evaluation.explain(job.state, **how)
        else:
            if why_not is not None:
                job.mdp._model.names.action(why_not)  # a slip should not cost a solve
                if max_terms is not None and html is None and not as_json:
                    warnings.warn("--max-terms shortens the proof, which --why-not does not print", stacklevel=1)
            question = questions.Question(
                job.state, bound=options["bound"], rival=why_not, max_terms=max_terms, steps=options["steps"], **how
            )
            workspace = job.solution(from_state=True)._workspace
            explanation = questions.explanation(workspace, question)
            if html is not None:
                write_text(html, page(workspace, question))
        output = rendered(explanation, as_json)
    click.echo(output)


@main.command()
@flags.model
@click.option(
    "--max-states", type=int, default=1000, show_default=True, metavar="N", help="Sample when there are more."
)
@click.option("--seed", type=int, default=0, show_default=True, help="For the sample.")
@click.option("--steps-left", type=int, metavar="N", help="With a horizon: the steps left.  [default: all]")
@click.option("--plot", metavar="OUT", help="Also draw the results, as .png, .svg or .pdf. Needs the plot extra.")
@flags.proof
@flags.solver
@flags.limit
@flags.json
def survey(as_json: bool, plot: str | None, **options: Any) -> None:
    """Measure the explanations of all reachable states: their lengths, templates, ties and margins.

    \b
    Example:
      factored-mse survey domains/ford.spudd --bound tight
    """
    with running(options["max_memory"], options["time_limit"]):
        opening.refuse_overwriting(options, plot)
        if plot is not None:
            plotter(plot)  # a slip should not cost a survey
        how = {key: options[key] for key in ("bound", "split", "steps_left", "all_states", "max_states", "seed")}
        job = opening.Job(options)
        results = job.solution(from_state=False).survey(**how)
        if plot is not None:
            results.plot(plot)
        output = rendered(results, as_json)
    click.echo(output)


@main.command()
@flags.model
@click.argument("out")
@flags.limit
def convert(out: str, **options: Any) -> None:
    """Write a model as compact SPUDD, gzipped if OUT ends in .gz.

    \b
    Example:
      factored-mse convert example:hazard hazard.spudd
    """
    with running(options["max_memory"], options["time_limit"]):
        opening.refuse_overwriting(options, out)
        opening.model(options).to_spudd(out)
