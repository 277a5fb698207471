"""The results as Markdown: a table for each section, then the method."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from .comparison import PEERS, RELEASES, SHORT_SECONDS, SOLVERS, TOLERANCE, answered, best, releases_agree
from .families import FAMILIES
from .processes import Run

Result = dict[str, Any]
Row = Sequence[str]

LABELS = {"ours": "factored-mse", "earlier": "earlier release", "flat": "flat", "storm": "Storm", "why": "`why`"}
_READERS = ("load", "tokenise")
_TITLES = {"main": "Main files", "large": "Other large files", "frontier": "The frontier"}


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
    parts = ["# Benchmark results", _setting(results), "![The ratios and curves of the tables below](benchmark.png)"]
    if results["earlier"] and results["cases"]:
        parts += ["## Against an earlier release", _earlier_setting(results), _earlier_table(results["cases"])]
    groups = {title: [c for c in results["cases"] if c["section"] == section] for section, title in _TITLES.items()}
    for family in FAMILIES:
        title = f"Generated: {family.name}, {family.description}, by number of {family.unit}"
        groups[title] = [case for case in results["cases"] if case["family"] == family.name]
    for title, cases in groups.items():
        if cases:
            parts += [f"## {title}", _solving_table(cases)]
            if any(best(case["runs"], "ours") for case in cases):
                parts += ["factored-mse in detail:", _detail_table(cases)]
    if overheads := list(_overheads(results)):
        parts += ["## Reading and start-up", _table(["work", "time", "yardstick", "its time", "ratio"], overheads)]
    crashes = [
        f"- {case['name']}, {_label(run)}: `{run['detail'].strip().splitlines()[-1]}`"
        for case in results["cases"]
        for run in case["runs"] + case["why_runs"]
        if run["status"] == "failed"
    ]
    if crashes:
        parts += ["## Runs that crashed", "\n".join(crashes)]
    return "\n\n".join([*parts, "## Method", _method(results["options"])]) + "\n"


def _overheads(results: Result) -> Iterator[Row]:
    def row(work: str, ours: list[float], yardstick: str, theirs: list[float]) -> Row:
        own, other = (_time(min(times)) if times else "did not finish" for times in (ours, theirs))
        return work, own, yardstick, other, _ratio(min(ours, default=None), min(theirs, default=None))

    if reading := results.get("reading"):
        load, split = ([r["read"] for r in reading["runs"] if r["solver"] == s and "read" in r] for s in _READERS)
        yield row(f"reading ver26_15, unpacked ({_bytes(reading['bytes'])})", load, "tokenising it with `re`", split)
    if start_up := results.get("start_up"):
        imports = f"importing {', '.join(start_up['libraries'])}"
        yield row("`explain` on ford, whole process", start_up["explain"], imports, start_up["imports"])


def _earlier_table(cases: list[Result]) -> str:
    def least(runs: list[Run], solver: str, figure: str) -> float | None:
        stage = "explain" if figure == "memory" else figure  # peaks compare only if both include the explanation
        return min((run[figure] for run in runs if run["solver"] == solver and seconds_of(run, stage)), default=None)

    def cells(runs: list[Run], figure: str, written: Callable[[float], str]) -> Row:
        found = {solver: least(runs, solver, figure) for solver in RELEASES}
        texts = [written(x) if x else _failure(best(runs, solver) or {}) for solver, x in found.items()]
        return " / ".join(texts), _ratio(*found.values())

    rows = [
        [
            f"{case['name']}, {_scope(case)}",
            *cells(case["runs"], "solve", _time),
            *cells(case["runs"], "explain", _time),
            *cells(case["runs"], "memory", _bytes),
            {True: "same", False: "**different**", None: ""}[releases_agree(case["runs"])],
        ]
        for case in cases
    ]
    figures = ["solve", "ratio", "first explanation", "ratio", "peak memory", "ratio"]
    return _table(["ours / earlier", *figures, "answers"], rows)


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
            *(str(speedup(case, peer) or "") for peer in PEERS),
            answers(case["runs"]),
        ]
        for case in cases
    ]
    solvers = [LABELS[solver] for solver in SOLVERS]
    return _table(["solve time, peak memory", *solvers, "flat / ours", "Storm / ours", "answers"], rows)


def _detail_table(cases: list[Result]) -> str:
    rows = []
    for case in cases:
        if ours := best(case["runs"], "ours"):
            times = [_time(ours.get(stage)) for stage in ("read", "solve", "explain", "further")]
            if ours["status"] != "done" and "" in times:
                times[times.index("")] = _failure(ours)
            sizes = [ours.get("statistics", {}).get(key) for key in ("states", "blocks", "nodes", "circuit_terms")]
            memory = _bytes(ours.get("memory")) if "solve" in ours else ""  # a stopped solve leaves no true figure
            share = _ratio(ours.get("explain"), ours.get("solve"))
            why = _why_cells(case["why_runs"])
            rows.append([case["name"], *times[:2], *why, *times[2:], share, memory, *map(_count, sizes)])
    stages = ["read", "solve", "first why", "why / solve, time", "why / solve, memory"]
    stages += ["first explanation", "further explanation", "first explanation / solve"]
    return _table(["model", *stages, "peak memory", "states", "blocks", "nodes", "circuit terms"], rows)


def _why_cells(runs: list[Run]) -> Row:
    if not (done := [run for run in runs if "why" in run]):
        return [_failure(runs[0]) if runs else "", "", ""]
    figures = ("why", "solve", "memory_after_why", "memory_after_solve")
    why, solve, after, before = (min(run[figure] for run in done) for figure in figures)
    return [_time(why), _ratio(why, solve), f"{_ratio(after, before)} ({_bytes(after)})"]


def _setting(results: Result) -> str:
    machine = results["machine"]
    return (
        f"`{results['command']}` at commit {machine['commit']}, on {machine['processor']} ({machine['cores']} cores, "
        f"{_bytes(machine['memory'])}), {machine['system']}, with {_versions(machine['versions'])}."
    )


def _earlier_setting(results: Result) -> str:
    return f"""\
The earlier installation has {_versions(results["earlier"])}.
Here a ratio above 1 is a loss. The two releases take turns, with {results["options"]["repeats"]} runs each on a main
file and one elsewhere, and each figure is the least of its runs. Answers are the *same* when every action's Q agrees
within {2 * TOLERANCE:g} (relative, or absolute below 1)."""


def _versions(versions: dict[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in versions.items())


def _method(options: Result) -> str:
    return f"""\
- Times are CPU time on one thread, each solver in a fresh process, after its imports. A peer's time over ours
  is a loss when below 1.
- Solving excludes reading, and ends with the answer at one state. On the main files, a solve under
  {SHORT_SECONDS:g} s is run {options["repeats"]} times and the fastest run is shown, whatever the solver.
- Each stage is stopped after {options["seconds"]:g} s, or at {_bytes(options["max_memory"])} resident. Outside the
  main files, flat and Storm are stopped after {options["peer_seconds"]:g} s. A method that passes a cap is not run
  on larger members of the same family. A peer's second method is stopped once it is clearly slower than its first.
- Flat is this package's flat engine, by the faster of its methods: tensor contraction over all states, or a sparse
  matrix over the states in question. It shares factored-mse's reachability, stopping rules and policy backups.
- Storm is the faster of its sparse and hybrid engines, on a PRISM export, over the states reachable from the start.
  Its time is building plus checking. The export covers undiscounted models with no same-step parents.
- Answers are *right* when they are within {TOLERANCE:g} (relative, or absolute below 1) of the known ones: every
  action's Q, or for Storm and the generated models the value. With no known answer they are *agreed* when two solvers
  give the same. A wrong run's time is never used.
- Peak memory is the whole process's, and for factored-mse includes the first explanation. A further explanation is the
  mean over up to 20 sampled states.
- The first `why` and the first explanation (the proof) each follow a solve in a process of their own, since they share
  caches. The ratios for `why` are to its own process's solve: its time, and the peak memory when that solve ended."""


def _table(header: Row, rows: Iterable[Row]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _label(run: Run) -> str:
    return f"{LABELS[run['solver']]} {run['method'] or ''}".strip()


def _scope(case: Result) -> str:
    return "all states" if case["all_states"] else "from one state"


def _ratio(ours: float | None, other: float | None) -> str:
    return f"{_number(ours / other)}x" if ours and other else ""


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
