"""The command `python -m benchmarks.approximate`: what fitted plans earn on the instances of IPPC 2011 and 2014."""

import re
import sys
from pathlib import Path

import click

from .approximate_report import verdict
from .cases import DOMAINS, INSTANCES, ROOT, competition_case, have_competitions
from .competition_report import FEWEST_EPISODES
from .processes import Runner
from .rddl_competitions import instances_named
from .report import section_markdown
from .results import Results, setting

_SECTION = "approximate"
_SECONDS, _WHY_SECONDS, _MAX_MEMORY = 60.0, 30.0, 4 * 10**9
_SIMULATION = {"episodes": 500, "fewest": FEWEST_EPISODES, "seconds": 15.0}
_SOLVED = ROOT / "docs" / "benchmark" / "competitions" / "benchmark.md"


@click.command(context_settings={"show_default": True})
@click.option("--case", "cases", default="all", metavar="LIST", help="Run these, such as SysAdmin_9,Tamarisk.")
@click.option("--confirm", default="", metavar="LIST", help="Also run the plans of these in pyRDDLGym.")
@click.option(
    "--solved",
    default=_SOLVED,
    type=click.Path(exists=True, path_type=Path),
    show_default=False,
    help="The report of benchmarks.rddl_competitions, for the optima.",
)
@click.option("--output", default="build/benchmark/approximate", type=click.Path(file_okay=False, path_type=Path))
def main(cases: str, confirm: str, solved: Path, output: Path) -> None:
    """Make a plan for each instance, with default options, and ask it `why`. The folder keeps its other instances.

    The exit code is 1 if a run failed, if a plan is said to earn more than the optimum, or if pyRDDLGym disagrees.
    """
    if not have_competitions():
        raise click.UsageError("the instances need pyRDDLGym and rddlrepository: pip install '.[benchmark]'")
    chosen, to_confirm = instances_named(cases, "--case"), instances_named(confirm, "--confirm")
    results, runner, now = Results(output), Runner(_SECONDS, _MAX_MEMORY), setting("benchmarks.approximate")
    section, optima = results.sections.get(_SECTION, {"instances": {}}), optima_in(solved.read_text())
    for domain in DOMAINS:
        for case in (competition_case(domain, number + 1, _SECTION) for number in range(INSTANCES)):
            if case.name in chosen:
                job = case.job | {"solver": "plan"} | ({"simulation": _SIMULATION} if case.name in to_confirm else {})
                run = runner.measure(case.name, job, {"why": _WHY_SECONDS, "simulate": 10 * _SECONDS})
                section["instances"][case.name] = run | {"optimum": optima.get(case.name), "setting": now}
                results.save(_SECTION, section)
    click.echo(section_markdown(_SECTION, section))
    runs = section["instances"].values()
    sys.exit(any(run["status"] != "done" or verdict(run) in ("differs", "above the optimum") for run in runs))


def optima_in(report: str) -> dict[str, float]:
    """The start values in its table of instances."""
    rows = re.findall(r"^\| (\w+) (\d+) \|(?:[^|]*\|){4} (-?\d+\.\d+) \|", report, re.MULTILINE)
    return {f"{domain}_{number}": float(value) for domain, number, value in rows}


if __name__ == "__main__":
    main()
