"""The command: `python -m benchmarks`."""

import sys
import tempfile
from fnmatch import fnmatchcase
from importlib.util import find_spec
from pathlib import Path

import click

from . import overheads, simulator
from .cases import (
    LARGEST_FILE,
    Case,
    competition_case,
    dense_case,
    dense_cases,
    generated_cases,
    goal_cases,
    have_competitions,
    public_cases,
)
from .comparison import LIBRARIES, SOLVERS, Comparison, releases_agree
from .earlier import prepared
from .families import FAMILIES
from .processes import Runner
from .report import all_runs, section_markdown
from .results import Results, setting
from .summary import public_models
from .tables import Result
from .threads import threads

_OF_MODELS = ("main", "large", "families", "dense", "goals")
SECTIONS = (*_OF_MODELS, "threads", "simulator", "reading", "start-up", "frontier")
_POSITIVE = click.FloatRange(0, min_open=True)
_FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)


@click.command(context_settings={"show_default": True})
@click.option("--section", "sections", multiple=True, type=click.Choice(SECTIONS), help="[default: all but frontier]")
@click.option("--case", "patterns", multiple=True, help="Only models whose names hold this; * matches anything.")
@click.option("--solver", "solvers", multiple=True, type=click.Choice(SOLVERS), help="[default: all that are there]")
@click.option("--earlier", metavar="COMMIT|PYTHON", help="Also time this commit, or the release that this Python has.")
@click.option("--frontier", is_flag=True, help="Also try the files with no known answer, and all of factory6.")
@click.option("--tenfold", is_flag=True, help="Also run each family at ten times its largest usual size.")
@click.option("--seconds", default=60.0, type=_POSITIVE, help="The cap on wall time, for every solver's solve and why.")
@click.option("--gigabytes", default=8.0, type=_POSITIVE, help="The cap on a process's resident memory.")
@click.option(
    "--stop-peers",
    type=(_POSITIVE, _POSITIVE),
    metavar="MULTIPLE SECONDS",
    help="Stop a peer at this multiple of our solve's time, or after these seconds if that is more.",
)
@click.option("--repeats", default=3, type=click.IntRange(1), help="Runs of each short job.")
@click.option("--files", default="../shared/spudd", type=_FOLDER, help="The public SPUDD files and expected.json.")
@click.option("--ppddl", default="../shared/ppddl", type=_FOLDER, help="The public PPDDL files and expected.json.")
@click.option("--output", default="build/benchmark", type=_FOLDER, help="For benchmark.md, .json and .png.")
def main(
    sections: tuple[str, ...],
    patterns: tuple[str, ...],
    solvers: tuple[str, ...],
    earlier: str | None,
    frontier: bool,
    tenfold: bool,
    seconds: float,
    gigabytes: float,
    stop_peers: tuple[float, float] | None,
    repeats: int,
    files: Path,
    ppddl: Path,
    output: Path,
) -> None:
    """Time factored-mse up to its first explanation, time the peers' solves, and check every answer.

    --section, --case and --solver may be repeated. The models and sections that the output folder has from other runs
    stay in the report. The exit code is 1 if a solver of this repository gave a wrong answer or crashed, or if the
    earlier release's answers, or pyRDDLGym's mean return, differ from ours.
    """
    chosen = set(sections or (_OF_MODELS if patterns else SECTIONS[:-1])) | ({"frontier"} if frontier else set())
    if find_spec("matplotlib") is None:
        raise click.UsageError("the plot needs matplotlib: pip install matplotlib")
    missing = {peer: library for peer, library in LIBRARIES.items() if find_spec(library) is None}
    for peer, library in missing.items():
        if peer in solvers:
            raise click.UsageError(f"--solver {peer} needs {library}: pip install {library}")
        if not solvers:
            click.echo(f"The peer {peer} is left out, since {library} is not installed.", err=True)
    solvers = solvers or tuple(solver for solver in SOLVERS if solver not in missing)
    if "ours" not in solvers:
        if earlier or stop_peers:
            raise click.UsageError("--earlier and --stop-peers need our time: add --solver ours")
        chosen -= {
            "threads",
            "simulator",
            "reading",
            "start-up",
            *([] if {"flat", "spudd"} & {*solvers} else ["dense"]),
        }
        chosen -= set() if "storm" in solvers else {"goals"}
    try:
        python, versions = prepared(earlier) if earlier else (None, None)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--earlier") from error
    if not (have_files := (files / "expected.json").exists()) and chosen & {"main", "large", "frontier", "reading"}:
        click.echo(f"The public files are left out, since {files} has no expected.json.", err=True)
        chosen -= {"reading"}
    if "goals" in chosen and not (ppddl / "expected.json").exists():
        click.echo(f"The goal problems are left out, since {ppddl} has no expected.json.", err=True)
        chosen -= {"goals"}
    if not have_competitions():
        click.echo("The RDDL models are left out, since pyRDDLGym or rddlrepository is not installed.", err=True)
        chosen -= {"dense", "threads", "simulator"}

    results, runner = Results(output), Runner(seconds, int(gigabytes * 1e9), python)
    comparison = Comparison(runner, solvers, repeats, stop_peers)
    libraries = [library for peer, library in LIBRARIES.items() if peer in solvers]
    shared: Result = {"settings": [setting("benchmarks", libraries)], "earlier": versions}
    shared["options"] = {"seconds": seconds, "max_memory": runner.max_memory, "repeats": repeats, "stop": stop_peers}
    measured: dict[str, Result] = {}

    def save(name: str, figures: Result) -> None:
        measured[name] = shared | figures
        results.save(name, measured[name])

    with tempfile.TemporaryDirectory() as scratch:
        cases = public_cases(files) if have_files else []
        cases += [case for family in FAMILIES for case in generated_cases(family, Path(scratch), tenfold=tenfold)]
        cases += dense_cases() if "dense" in chosen else []
        cases += goal_cases(ppddl) if "goals" in chosen else []
        for case in _matching([case for case in cases if case.section in chosen], patterns):
            figures = shared | comparison.run_case(case)
            measured.setdefault(case.section, {"cases": []})["cases"].append(figures)
            results.save_case(figures, [each.name for each in cases])
        if "threads" in chosen:
            save("threads", threads(runner, repeats, dense_case("SysAdmin", 3)))
        if "simulator" in chosen:
            save("simulator", simulator.measured(runner, competition_case("SysAdmin", 9, "simulator")))
        if "reading" in chosen:
            save("reading", overheads.reading(runner, repeats, files / LARGEST_FILE, Path(scratch)))
        if "start-up" in chosen:
            save("start-up", overheads.start_up(runner, repeats))
    if not measured:
        raise click.UsageError("these sections, solvers and files leave nothing to measure")

    if models := public_models(results.sections):
        from .plot import plot  # not sooner: a child's peak memory starts from its parent's

        plot(models, output / "benchmark.png")
    click.echo("\n\n".join(section_markdown(name, section) for name, section in measured.items()))
    click.echo(f"The report and its figures are in {output}.", err=True)
    sys.exit(any(map(_has_fault, measured.values())))


def _matching(cases: list[Case], patterns: tuple[str, ...]) -> list[Case]:
    matches = {pattern: [case for case in cases if fnmatchcase(case.name, f"*{pattern}*")] for pattern in patterns}
    if unmatched := [pattern for pattern, found in matches.items() if not found]:
        names = ", ".join(case.name for case in cases)
        raise click.UsageError(f"no model matches {unmatched[0]!r}; these sections hold: {names}")
    return [case for case in cases if not patterns or any(case in found for found in matches.values())]


def _has_fault(section: Result) -> bool:
    runs = [run for _, run in all_runs(section) if run["solver"] not in LIBRARIES]
    differ = any(releases_agree(case["jobs"]) is False for case in section.get("cases", ()))
    differ |= simulator.agree(section) is False if "simulations" in section else False
    return differ or any(run["status"] == "failed" or run.get("check") == "wrong" for run in runs)


if __name__ == "__main__":
    main()
