"""The command `python -m benchmarks.hidden_state`: our bounds on the public POMDPs, beside those of other solvers."""

import json
import sys
from collections.abc import Collection
from importlib.util import find_spec
from pathlib import Path

import click

from .hidden_state_checks import Entry, mistakes
from .hidden_state_report import PEERS, STEPS
from .processes import Run, Runner
from .report import all_runs, section_markdown
from .results import Results, setting

_SECTION = "hidden-state"
_SECONDS, _HAND_OVER_SECONDS, _MAX_MEMORY = 60.0, 20.0, 4 * 10**9
_MOST_PEER_STATES = 20_000
_LIBRARIES = {"skdecide": ("skdecide", "scikit-decide"), "storm": ("stormpy", "stormpy")}
"""Each peer's module, and its name on PyPI."""
_FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)


@click.command(context_settings={"show_default": True})
@click.option("--case", "cases", multiple=True, metavar="FILE", help="Run only this file, such as hallway.pomdp.")
@click.option("--peer-case", "peer_cases", multiple=True, metavar="FILE", help="Give the peers only this file.")
@click.option("--no-peer", is_flag=True, help="Run no other solver.")
@click.option("--seconds", default=10.0, type=click.FloatRange(0, min_open=True), help="The time for a peer's solve.")
@click.option("--pomdp", default="../shared/pomdp", type=_FOLDER, help="The public POMDP files and expected.json.")
@click.option("--output", default="build/benchmark/hidden-state", type=_FOLDER, help="For benchmark.md and .json.")
def main(
    cases: tuple[str, ...], peer_cases: tuple[str, ...], no_peer: bool, seconds: float, pomdp: Path, output: Path
) -> None:
    """Solve each POMDP at its start belief, and check the bounds. --case and --peer-case may be repeated.

    The exit code is 1 if a bound is wrong, or a run crashed.
    """
    if not (listing := pomdp / "expected.json").exists():
        raise click.BadParameter(f"there is no {listing}", param_hint="--pomdp")
    entries = {Path(entry["file"]).name: entry for entry in json.loads(listing.read_text())}
    chosen, for_peers = _named(cases, entries, "--case"), _named(peer_cases, entries, "--peer-case")
    peers = [] if no_peer else _installed_peers()
    results, runner = Results(output), Runner(_SECONDS, _MAX_MEMORY)
    now = setting("benchmarks.hidden_state", [_LIBRARIES[peer][1] for peer in peers])
    files = results.sections.get(_SECTION, {}).get("files", {}) if cases else {}
    for name in chosen:
        entry = entries[name]
        ours, *others = _runs(runner, pomdp, entry, peers if name in for_peers else [], seconds)
        files[name] = {"entry": entry, "setting": now, "ours": ours, "peers": others}
        results.save(_SECTION, {"files": {name: files[name] for name in entries if name in files}})
    section = results.sections[_SECTION]
    click.echo(section_markdown(_SECTION, section))
    sys.exit(any(run["status"] == "failed" or run["mistakes"] for _, run in all_runs(section)))


def _named(names: Collection[str], known: Collection[str], option: str) -> list[str]:
    """All, if none is named."""
    if unknown := [name for name in names if name not in known]:
        raise click.BadParameter(f"there is no {unknown[0]!r}: give one of {', '.join(known)}", param_hint=option)
    return [name for name in known if name in names or not names]


def _installed_peers() -> list[str]:
    peers = [peer for peer in PEERS if find_spec(_LIBRARIES[peer][0])]
    if missing := [_LIBRARIES[peer][1] for peer in PEERS if peer not in peers]:
        click.echo(f"Skipping {' and '.join(missing)}: pip install '.[benchmark]'", err=True)
    return peers


def _runs(runner: Runner, folder: Path, entry: Entry, peers: list[str], seconds: float) -> list[Run]:
    """Ours, then the peers', each with its mistakes. Only the handwashing models have bounds and no `sarsop`."""
    name, is_handwashing = Path(entry["file"]).name, "value_between" in entry and "sarsop" not in entry
    job = {"hidden_state": True, "path": str(folder / entry["file"]), "horizon": entry.get("exact", {}).get("steps")}
    own = {"solver": "ours", "refuse": "refuse" in entry, "steps": STEPS if is_handwashing else 0}
    runs = [runner.measure(name, job | own)]
    for peer in peers if "sarsop" in entry else ():
        if entry["states"] > _MOST_PEER_STATES:
            detail = f"over {_MOST_PEER_STATES:,} states"
            runs.append({"solver": peer, "method": None, "status": "not run", "detail": detail})
        else:
            caps = {"hand_over": _HAND_OVER_SECONDS, "solve": seconds}
            runs.append(runner.measure(name, job | {"solver": peer, "seconds": seconds}, caps) | {"seconds": seconds})
    return [run | {"mistakes": mistakes(entry, run)} for run in runs]


if __name__ == "__main__":
    main()
