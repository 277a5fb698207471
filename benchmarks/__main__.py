"""The command: `python -m benchmarks`."""

import json
import shlex
import sys
import tempfile
from fnmatch import fnmatchcase
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from . import machine
from .cases import LARGEST_FILE, generated_cases, public_cases
from .comparison import SOLVERS, Comparison, releases_agree
from .families import FAMILIES
from .report import markdown

SECTIONS = ("main", "large", "families", "reading", "start-up", "frontier")
_POSITIVE = click.FloatRange(0, min_open=True)
_FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)
_PYTHON = click.Path(exists=True, dir_okay=False, executable=True, path_type=Path)


@click.command(context_settings={"show_default": True})
@click.option("--section", "sections", multiple=True, type=click.Choice(SECTIONS), help="[default: all but frontier]")
@click.option("--case", "patterns", multiple=True, help="Only models whose names hold this; * matches anything.")
@click.option("--solver", "solvers", multiple=True, type=click.Choice(SOLVERS), help="[default: all that are there]")
@click.option("--earlier", type=_PYTHON, metavar="PYTHON", help="Also time the factored-mse that this Python has.")
@click.option("--frontier", is_flag=True, help="Also try the files with no known answer, and all of factory6.")
@click.option("--tenfold", is_flag=True, help="Also run each family at ten times its largest usual size.")
@click.option("--seconds", default=120.0, type=_POSITIVE, help="The cap on CPU time for each stage.")
@click.option("--peer-seconds", default=10.0, type=_POSITIVE, help="The cap on flat and Storm outside the main files.")
@click.option("--gigabytes", default=8.0, type=_POSITIVE, help="The cap on a process's resident memory.")
@click.option("--repeats", default=3, type=click.IntRange(1), help="Runs of each short solve of a main file.")
@click.option("--files", default="../shared/spudd", type=_FOLDER, help="The public SPUDD files and expected.json.")
@click.option("--output", default="build/benchmark", type=_FOLDER, help="For benchmark.md, .json and .png.")
def main(
    sections: tuple[str, ...],
    patterns: tuple[str, ...],
    solvers: tuple[str, ...],
    earlier: Path | None,
    frontier: bool,
    tenfold: bool,
    seconds: float,
    peer_seconds: float,
    gigabytes: float,
    repeats: int,
    files: Path,
    output: Path,
) -> None:
    """Time factored-mse, flat enumeration and Storm, and check their answers.

    --section, --case and --solver may be repeated. The exit code is 1 if factored-mse or flat enumeration gave a wrong
    answer or crashed, or if the earlier release's answers differ from ours.
    """
    chosen = set(sections or (SECTIONS[:3] if patterns else SECTIONS[:-1])) | ({"frontier"} if frontier else set())
    if find_spec("matplotlib") is None:
        raise click.UsageError("the plot needs matplotlib: pip install matplotlib")
    if find_spec("stormpy") is None:
        if "storm" in solvers:
            raise click.UsageError("Storm needs stormpy: pip install stormpy")
        click.echo("Storm is left out, since stormpy is not installed.", err=True)
        solvers = solvers or SOLVERS[:2]
    solvers = solvers or SOLVERS
    earlier_versions = None
    if earlier:
        if "ours" not in solvers:
            raise click.UsageError("--earlier is compared with ours: add --solver ours")
        earlier = earlier.absolute()  # not resolved: a virtual environment's Python is a link that leads out of it
        try:
            earlier_versions = machine.describe_earlier(earlier)
        except ValueError as error:
            raise click.BadParameter(str(error), param_hint="--earlier") from error
    if not (have_files := (files / "expected.json").exists()):
        click.echo(f"The public files are left out, since {files} has no expected.json.", err=True)

    options: dict[str, Any] = {"seconds": seconds, "peer_seconds": peer_seconds, "repeats": repeats}
    options["max_memory"] = int(gigabytes * 1e9)
    comparison = Comparison(solvers, earlier=earlier, **options)
    results: dict[str, Any] = {
        "command": shlex.join(["python", "-m", "benchmarks", *sys.argv[1:]]),
        "machine": machine.describe(with_storm="storm" in solvers),
        "earlier": earlier_versions,
        "options": options,
        "cases": [],
    }

    def save() -> None:
        output.mkdir(parents=True, exist_ok=True)
        (output / "benchmark.json").write_text(json.dumps(results, indent=1) + "\n")
        (output / "benchmark.md").write_text(markdown(results))

    with tempfile.TemporaryDirectory() as scratch:
        cases = public_cases(files) if have_files else []
        cases += [case for family in FAMILIES for case in generated_cases(family, Path(scratch), tenfold=tenfold)]
        cases = [case for case in cases if case.section in chosen]
        if patterns:
            matches = {p: [case for case in cases if fnmatchcase(case.name, f"*{p}*")] for p in patterns}
            if unmatched := [pattern for pattern, found in matches.items() if not found]:
                names = ", ".join(case.name for case in cases)
                raise click.UsageError(f"no model matches {unmatched[0]!r}; these sections hold: {names}")
            cases = [case for case in cases if any(case in found for found in matches.values())]
        for case in cases:
            results["cases"].append(comparison.run_case(case))
            save()
        if "reading" in chosen and "ours" in solvers and have_files:
            results["reading"] = comparison.run_reading(files / LARGEST_FILE, Path(scratch))
            save()
        if "start-up" in chosen and "ours" in solvers:
            results["start_up"] = comparison.run_start_up(Path(scratch))
    save()

    from .plot import plot  # not sooner: a child's peak memory starts from its parent's

    plot(results, output / "benchmark.png")
    click.echo(markdown(results))
    click.echo(f"The table, the figures and the plot are in {output}.", err=True)
    runs = [run for group in (*results["cases"], results.get("reading", {})) for run in group.get("runs", ())]
    runs += [run for case in results["cases"] for run in case["why_runs"]]
    faults = [run for run in runs if run["status"] == "failed" or run.get("check") == "wrong"]
    differ = any(releases_agree(case["runs"]) is False for case in results["cases"])
    sys.exit(differ or any(run["solver"] != "storm" for run in faults))


if __name__ == "__main__":
    main()
