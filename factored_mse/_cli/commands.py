"""The commands."""

import os
import warnings
from typing import Any

import click

from factored_mse import InputError, Plan, Report, __version__

from . import approximate, flags, opening
from .estimate import estimate
from .explore import explore, print_cases
from .running import Commands, rendered, running


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__)
def main() -> None:
    """Solve a factored Markov decision process, and say why its best action is best.

    FILE is a SPUDD, .pomdp or POMDPX file, plain or gzipped; an RDDL or PPDDL domain, with --instance; a solution
    or plan saved by solve --save; or one of example:ford, example:road, example:hazard, example:sysadmin,
    example:diabetes, example:handwashing and example:course-advising; or, with a hidden state, example:tiger and
    example:handwashing-hidden.

    Exit codes: 0 done, 2 bad usage or input, 3 a limit on memory, time or size was reached.
    """


main.add_command(estimate)
main.add_command(explore)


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
    with running(options):
        output = rendered(opening.model(options).info(), as_json)
    click.echo(output)


@main.command("solve")
@flags.model
@flags.state
@flags.history
@flags.save
@flags.solver
@flags.approximate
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
      factored-mse solve example:sysadmin --approximate
    """
    if approximate.is_wanted(options):
        approximate.answer(
            options,
            as_json,
            lambda plan, state: plan.advice(state, steps_left=steps_left, episodes=options["episodes"]),
            save=save,
        )
        return
    with running(options):
        opening.check_outputs(options, save)
        solution = (job := opening.Job(options)).solution_to_tell(to_be_saved=save is not None)
        output = rendered(solution.advice(job.place, steps_left=steps_left), as_json)
        if save is not None:
            solution.save(save)
    click.echo(output)


@main.command()
@flags.model
@flags.state
@flags.history
@flags.why_not
@flags.policy
@click.option("--tipping", is_flag=True, help="Add the weight of each topic at which the advice changes.")
@click.option("--cases", metavar="FILE", help="A CSV file with a case in each row: print it with the advice added.")
@flags.phrases
@flags.html
@flags.save
@flags.solver
@flags.approximate
@flags.limit
@flags.json
def why(
    as_json: bool, html: str | None, save: str | None, why_not: list[str] | None, tipping: bool, **options: Any
) -> None:
    """Say what goes better with the best action, what goes worse, and what would change it.

    \b
    Examples:
      factored-mse why domains/ford.spudd
      factored-mse why domains/ford.spudd --why-not wade --tipping
      factored-mse why example:hazard --weight pit=0.5
      factored-mse why example:tiger --history 'listen: heard=left'
    """
    how = {key: options[key] for key in ("steps_left", "phrases")}
    if approximate.is_wanted(options | {"tipping": tipping}):

        def of_the_plan(plan: Plan, state: approximate.State) -> Report:
            if html is not None:
                return plan.report(state, path=html, why_not=why_not, episodes=options["episodes"], **how)
            return plan.why(state, rival=why_not, episodes=options["episodes"], **how)

        approximate.answer(options, as_json, of_the_plan, save=save, html=html, rivals=why_not)
        return
    if options["cases"] is not None:
        if tipping or (html, save, options["policy"], options["history"]) != (None,) * 4:
            raise click.UsageError("--cases does not combine with --policy, --history, --tipping, --html or --save")
        print_cases(options, why_not, as_json)
        return
    with running(options):
        opening.check_outputs(options, html, save)
        job = opening.Job(options)
        opening.check_action(job.mdp, why_not)
        if options["policy"] is not None:
            if tipping or save is not None:
                raise InputError("--policy does not combine with --tipping or --save")
            evaluation = job.evaluation(options["policy"], beside_solution=False)
            answer = evaluation.why(job.state, rival=why_not, **how)
            if html is not None:
                evaluation.report(job.state, path=html, **how)
        else:
            solution = job.solution(at_state=not job.lacks_a_state, and_start=True)
            answer = solution.why(job.place, rival=why_not, tipping=tipping, **how)
            if html is not None:
                solution.report(job.place, path=html, why_not=why_not, tipping=tipping, **how)
            if save is not None:
                solution.save(save)
        output = rendered(answer, as_json)
    click.echo(output)
    if job.lacks_a_state and not as_json:
        click.echo(f"\nTo ask about another state, change the values in:\n  {job.command_at(answer.state)}")


@main.command()
@flags.model
@click.option(
    "--event", required=True, metavar="CONDITION", help="A condition, or the name of an event in the phrases."
)
@click.option("--within", type=int, metavar="K", help="So many steps.  [default: the event's, or all]")
@flags.state
@flags.history
@flags.policy
@flags.plot
@flags.phrases
@flags.solver
@flags.approximate
@flags.limit
@flags.json
def forecast(as_json: bool, event: str, plot: str | None, **options: Any) -> None:
    """Give the chance of an event, and how soon it comes, after each action.

    \b
    Examples:
      factored-mse forecast domains/ford.spudd --event "place = river" --within 3
      factored-mse forecast example:diabetes --event "a severe hypo"
    """
    how = {key: options[key] for key in ("within", "steps_left", "phrases")}
    if approximate.is_wanted(options):

        def of_the_plan(plan: Plan, state: approximate.State) -> Report:
            found = plan.forecast(event, state, episodes=options["episodes"], **how)
            if plot is not None:
                found.plot(plot)
            return found

        approximate.answer(options, as_json, of_the_plan, plot=plot)
        return
    with running(options):
        opening.check_outputs(options, plot=plot)
        job = opening.Job(options)
        if options["policy"] is None:
            found = job.solution(at_state=not job.lacks_a_state).forecast(event, job.place, **how)
        else:
            found = job.evaluation(options["policy"], beside_solution=False).forecast(event, job.state, **how)
        if plot is not None:
            found.plot(plot)
        output = rendered(found, as_json)
    click.echo(output)


@main.command()
@flags.model
@click.argument("out", required=False)
@flags.limit
def phrases(out: str | None, **options: Any) -> None:
    """Write a phrases file to fill in, with every name that the answers can use. With no OUT, print it.

    \b
    Example:
      factored-mse phrases domains/ford.spudd
    """
    with running(options):
        if out is not None and os.path.lexists(out):
            raise InputError(f"{out}: it exists, and may hold phrases that would be lost; choose another name")
        text = opening.model(options).phrases_template(out)
    if out is None:
        click.echo(text.encode(), nl=False)


@main.command()
@flags.model
@flags.state
@flags.history
@flags.why_not
@flags.policy
@flags.proof
@click.option("--max-terms", type=int, metavar="N", help="Show the best N terms, and say what they leave open.")
@click.option("--steps", type=int, metavar="N", help="Add each stated scenario's probability at the first N steps.")
@flags.phrases
@flags.html
@flags.solver
@flags.limit
@flags.json
def explain(as_json: bool, html: str | None, why_not: list[str] | None, max_terms: int | None, **options: Any) -> None:
    """Prove the best action at a state, in the fewest statements about where it leads.

    \b
    Examples:
      factored-mse explain domains/ford.spudd
      factored-mse explain domains/ford.spudd --state boots=wet --bound tight
      factored-mse explain domains/ford.spudd --why-not wade --steps 6
    """
    with running(options):
        opening.check_outputs(options, html)
        job, policy = opening.Job(options), options["policy"]
        how = {key: options[key] for key in ("steps_left", "split", "phrases")}
        explanation: Report
        if policy is not None:
            if (why_not, max_terms, options["steps"], options["bound"]) != (None, None, None, "paper"):
                raise InputError("--policy does not combine with --why-not, --max-terms, --steps or --bound")
            explanation = (evaluation := job.evaluation(policy, beside_solution=True)).explain(job.state, **how)
            if html is not None:
                evaluation.report(job.state, path=html, steps_left=how["steps_left"], phrases=how["phrases"])
        else:
            opening.check_action(job.mdp, why_not)
            solution = job.solution(at_state=True, and_start=html is not None)
            how |= {"bound": options["bound"], "steps": options["steps"], "max_terms": max_terms}
            if why_not is None:
                explanation = solution.explain(job.place, **how)
            else:
                if max_terms is not None and html is None and not as_json:
                    warnings.warn("--max-terms shortens the proof, which --why-not does not print", stacklevel=1)
                explanation = solution.why_not(why_not, job.place, **how)
            if html is not None:
                solution.report(job.place, path=html, why_not=why_not, **how)
        output = rendered(explanation, as_json)
    click.echo(output)


@main.command()
@flags.model
@click.option(
    "--max-states", type=int, default=1000, show_default=True, metavar="N", help="Sample when there are more."
)
@click.option("--seed", type=int, default=0, show_default=True, help="For the sample.")
@click.option("--steps-left", type=int, metavar="N", help="With a horizon: the steps left.  [default: all]")
@flags.plot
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
    with running(options):
        opening.check_outputs(options, plot=plot)
        how = {key: options[key] for key in ("bound", "split", "steps_left", "all_states", "max_states", "seed")}
        results = opening.Job(options).solution().survey(**how)
        if plot is not None:
            results.plot(plot)
        output = rendered(results, as_json)
    click.echo(output)


@main.command()
@flags.model
@click.option("--max-rules", type=int, metavar="N", help="At most this many.  [default: 10, or 50 with --max-loss]")
@click.option("--max-loss", type=float, metavar="X", help="Add rules until they lose at most this from the start.")
@click.option("--toml", metavar="OUT", help="Also write the rules, as --policy reads them.")
@flags.html
@flags.plot
@flags.phrases
@flags.solver
@flags.limit
@flags.json
def summary(as_json: bool, toml: str | None, html: str | None, plot: str | None, **options: Any) -> None:
    """Give the whole policy in a few rules, and what they lose.

    \b
    Example:
      factored-mse summary example:sysadmin --max-rules 4
    """
    with running(options):
        opening.check_outputs(options, toml, html, plot=plot)
        how = {key: options[key] for key in ("max_rules", "max_loss", "phrases")}
        rules = opening.Job(options).solution().summary(**how)
        if toml is not None:
            rules.to_toml(toml)
        if html is not None:
            rules.to_html(html)
        if plot is not None:
            rules.plot(plot)
        output = rendered(rules, as_json)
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
    with running(options):
        opening.check_outputs(options, out)
        opening.model(options).to_spudd(out)
