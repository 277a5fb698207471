"""The results as Markdown: each target, met or missed, then the figures behind it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from . import cases as limits
from .comparison import SHORT_SECONDS, SOLVERS, TOLERANCE, answered, best
from .families import FAMILIES
from .processes import Run

Result = dict[str, Any]
Row = Sequence[str]

LABELS = {"ours": "factored-mse", "flat": "flat", "storm": "Storm"}
_READERS = ("load", "tokenise")
_NOT_MEASURED = "not measured"
_TITLES = {"targets": "Files with targets", "large": "Other large files", "frontier": "The frontier"}


class Speedup(NamedTuple):
    ratio: float
    at_least: bool
    """The peer was stopped at its cap, so the true ratio is higher."""

    def __str__(self) -> str:
        return f"{'> ' if self.at_least else ''}{_number(self.ratio)}x"


def seconds_of(run: Run | None, stage: str) -> float | None:
    """The time of a stage that was finished, in a run whose answer is not wrong."""
    return run.get(stage) if run and answered(run) else None


def speedup(case: Result, peer: str) -> Speedup | None:
    ours, other = seconds_of(best(case["runs"], "ours"), "solve"), best(case["runs"], peer)
    if not ours or not other:
        return None
    if theirs := seconds_of(other, "solve"):
        return Speedup(theirs / ours, at_least=False)
    return Speedup(other["cap"] / ours, at_least=True) if "cap" in other and other["stage"] == "solve" else None


def markdown(results: Result) -> str:
    verdicts = list(_verdicts(results))
    parts = ["# Benchmark results", _setting(results), "![The ratios and curves of the tables below](benchmark.png)"]
    if verdicts:
        kinds: dict[str, list[bool]] = {}
        for _, target, _, result in verdicts:
            kind = next((f"speed against {peer}" for peer in LABELS.values() if target.endswith(f"x {peer}")), "others")
            kinds.setdefault(kind, []).append(result == "met")
        parts += [
            "## Targets",
            "Met: " + "; ".join(f"{kind}, {sum(met)} of {len(met)}" for kind, met in kinds.items()) + ".",
        ]
        parts.append(_table(["work", "target", "measured", "result"], verdicts))
    groups = {title: [c for c in results["cases"] if c["section"] == section] for section, title in _TITLES.items()}
    for family in FAMILIES:
        title = f"Generated: {family.name}, {family.description}, by number of {family.unit}"
        groups[title] = [case for case in results["cases"] if case["family"] == family.name]
    for title, cases in groups.items():
        if cases:
            parts += [f"## {title}", _solving_table(cases)]
            if any(best(case["runs"], "ours") for case in cases):
                parts += ["factored-mse in detail:", _detail_table(cases)]
    crashes = [
        f"- {case['name']}, {_label(run)}: `{run['detail'].strip().splitlines()[-1]}`"
        for case in results["cases"]
        for run in case["runs"]
        if run["status"] == "failed"
    ]
    if crashes:
        parts += ["## Runs that crashed", "\n".join(crashes)]
    return "\n\n".join([*parts, "## Method", _method(results["options"])]) + "\n"


def _verdicts(results: Result) -> Iterator[Row]:
    solved = [(case, ours) for case in results["cases"] if (ours := best(case["runs"], "ours"))]
    for case, ours in solved:
        target, work = case["target"], f"{case['name']}, {_scope(case)}"
        for peer, wanted in target["speedups"].items():
            if not seconds_of(ours, "solve"):
                yield work, f"{wanted:g}x {LABELS[peer]}", _failure(ours), _verdict(False)
            elif (found := speedup(case, peer)) and (found.ratio >= wanted or not found.at_least):
                yield work, f"{wanted:g}x {LABELS[peer]}", str(found), _verdict(found.ratio >= wanted)
            else:
                yield work, f"{wanted:g}x {LABELS[peer]}", str(found or ""), _NOT_MEASURED
        if target["memory"] or target["seconds"]:
            yield work, *_within(ours, target["seconds"], target["memory"])
    for case, ours in solved:
        if case["large"]:
            yield f"{case['name']}, a large file", *_within(ours, limits.LARGE_SECONDS, limits.LARGE_BYTES)
    with_targets = [(case["name"], ours) for case, ours in solved if case["section"] == "targets"]
    for name, ours in with_targets:
        work, wanted = f"{name}, first explanation", f"at most {limits.FIRST_EXPLANATION:g}x the solve"
        if first := seconds_of(ours, "explain"):
            ratio = first / ours["solve"]
            yield work, wanted, f"{_number(ratio)}x", _verdict(ratio <= limits.FIRST_EXPLANATION)
        else:
            yield work, wanted, _failure(ours), _verdict(False)
    for name, ours in with_targets:
        allowed = max(limits.FURTHER_EXPLANATION * ours.get("solve", 0), limits.FURTHER_SECONDS)
        further = seconds_of(ours, "further")
        found_time = _time(further) if further else _failure(ours)
        met = further is not None and further < allowed
        yield f"{name}, further explanation", f"under {_time(allowed)}", found_time, _verdict(met)
    if reading := results.get("reading"):
        load, split = ([r["read"] for r in reading["runs"] if r["solver"] == s and "read" in r] for s in _READERS)
        work = f"reading ver26_15, unpacked ({_bytes(reading['bytes'])})"
        yield work, f"at most {limits.READING:g}x `re` tokenising", *_share(load, split, limits.READING)
    if start_up := results.get("start_up"):
        wanted = f"at most {limits.WHOLE_PROCESS:g}x importing {', '.join(start_up['libraries'])}"
        found_share = _share(start_up["explain"], start_up["imports"], limits.WHOLE_PROCESS)
        yield "`explain` on ford, whole process", wanted, *found_share


def _share(ours: list[float], yardstick: list[float], allowed: float) -> Row:
    if not ours or not yardstick:
        return "did not finish", _NOT_MEASURED if ours else _verdict(False)
    ratio = min(ours) / min(yardstick)
    return f"{_number(ratio)}x ({_time(min(ours))} against {_time(min(yardstick))})", _verdict(ratio <= allowed)


def _within(ours: Run, seconds: float | None, memory: float | None) -> Row:
    wanted = "explained within " + " and ".join(filter(None, [_time(seconds), _bytes(memory)]))
    if not seconds_of(ours, "explain"):
        return wanted, _failure(ours), _verdict(False)
    total = ours["read"] + ours["solve"] + ours["explain"]
    met = (seconds is None or total <= seconds) and (memory is None or ours["memory"] < memory)
    return wanted, f"{_time(total)}, {_bytes(ours['memory'])}", _verdict(met)


def _solving_table(cases: list[Result]) -> str:
    def cell(run: Run | None) -> str:
        if not run or not seconds_of(run, "solve"):
            return _failure(run) if run else ""
        return f"{_time(run['solve'])}, {_bytes(run['memory'])}" + (f" ({run['method']})" if run["method"] else "")

    def answers(runs: list[Run]) -> str:
        wrong = {_label(run) for run in runs if run.get("check") == "wrong"}
        checks = {run["check"] for run in runs if "check" in run}
        return f"**wrong: {', '.join(sorted(wrong))}**" if wrong else ", ".join(sorted(checks))

    rows = [
        [
            f"{case['name']}, {_scope(case)}",
            *(cell(best(case["runs"], solver)) for solver in SOLVERS),
            *(str(speedup(case, peer) or "") for peer in SOLVERS[1:]),
            answers(case["runs"]),
        ]
        for case in cases
    ]
    return _table(["solve time, peak memory", *LABELS.values(), "flat / ours", "Storm / ours", "answers"], rows)


def _detail_table(cases: list[Result]) -> str:
    rows = []
    for case in cases:
        if ours := best(case["runs"], "ours"):
            times = [_time(ours.get(stage)) for stage in ("read", "solve", "explain", "further")]
            if ours["status"] != "done" and "" in times:
                times[times.index("")] = _failure(ours)
            sizes = [ours.get("statistics", {}).get(key) for key in ("states", "blocks", "nodes", "circuit_terms")]
            memory = _bytes(ours.get("memory")) if "solve" in ours else ""  # a stopped solve leaves no true figure
            rows.append([case["name"], *times, memory, *map(_count, sizes)])
    stages = ["read", "solve", "first explanation", "further explanation"]
    return _table(["model", *stages, "peak memory", "states", "blocks", "nodes", "circuit terms"], rows)


def _setting(results: Result) -> str:
    machine = results["machine"]
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    return (
        f"`{results['command']}` at commit {machine['commit']}, on {machine['processor']} ({machine['cores']} cores, "
        f"{_bytes(machine['memory'])}), {machine['system']}, with {versions}."
    )


def _method(options: Result) -> str:
    return f"""\
- Times are CPU time on one thread, each solver in a fresh process, after its imports. A ratio below 1 is a loss.
- Solving excludes reading, and ends with the answer at one state. On the files with targets, a solve under
  {SHORT_SECONDS:g} s is run {options["repeats"]} times and the fastest run is shown, whatever the solver.
- Each stage is stopped after {options["seconds"]:g} s, or at {_bytes(options["max_memory"])} resident. Where no target
  depends on them, flat and Storm are stopped after {options["peer_seconds"]:g} s. A method that passes a cap is not run
  on larger members of the same family. A peer's second method is stopped once it is clearly slower than its first.
- Flat is this package's own flat solver: the faster of tensor contraction over all states, and sparse matrices over the
  states in question. With no horizon it runs plain value iteration and stops by span bounds, at an error of 1e-6.
  factored-mse stops by the same bounds but adds backups of one policy, so part of its lead there is not the diagrams'.
- Storm is the faster of its sparse and hybrid engines, on a PRISM export, over the states reachable from the start.
  Its time is building plus checking. The export covers undiscounted models with no same-step parents.
- Answers are *right* when they are within {TOLERANCE:g} (relative, or absolute below 1) of the known ones: every
  action's Q, or for Storm and the generated models the value. With no known answer they are *agreed* when two solvers
  give the same. A wrong run's time is never used.
- Peak memory is the whole process's, and for factored-mse includes the first explanation. A further explanation is the
  mean over up to 20 sampled states."""


def _table(header: Row, rows: Iterable[Row]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _label(run: Run) -> str:
    return f"{LABELS[run['solver']]} {run['method'] or ''}".strip()


def _scope(case: Result) -> str:
    return "all states" if case["target"]["all_states"] else "from one state"


def _verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def _failure(run: Run) -> str:
    if run.get("check") == "wrong":
        return "wrong answer"
    if "cap" in run:
        return f"over {_time(run['cap'])}"
    return f"not exported: {run['detail']}" if run["status"] == "not exported" else str(run["status"])


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _count(count: int | None) -> str:
    return "" if count is None else f"{count:,}" if count < 10**12 else f"{count:.2e}"


def _time(seconds: float | None) -> str:
    return "" if seconds is None else f"{_number(seconds)} s" if seconds >= 1 else f"{_number(1000 * seconds)} ms"


def _bytes(size: float | None) -> str:
    return "" if size is None else f"{_number(size / 1e9)} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
