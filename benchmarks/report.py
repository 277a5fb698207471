"""The results as Markdown: each section with its command and tables, then the method."""

from collections.abc import Callable, Iterator, Mapping
from statistics import geometric_mean, harmonic_mean
from typing import NamedTuple

from . import competition_report, simulator
from .comparison import PEERS, RELEASES, SHORT_SECONDS, SOLVERS, TOLERANCE, answered, best, releases_agree
from .families import FAMILIES
from .processes import Run
from .tables import Result, Row, cause, count, duration, number, ratio, size, table, without_paths
from .threads import APART, ONE, TWO

LABELS = {"ours": "factored-mse", "earlier": "earlier release", "flat": "flat", "storm": "Storm"}
TITLES = {
    "main": "Main files",
    "large": "Other large files",
    "families": "Generated families",
    "dense": "Dense models",
    "goals": "Goal problems",
    "threads": "Threads",
    "simulator": "Simulation",
    "reading": "Reading",
    "start-up": "Start-up",
    "frontier": "The frontier",
    "competitions": "The 2011 and 2014 competitions",
}
PLOTTED = {"main", "families"}

_METHOD = f"""\
- Times are wall time, with the CPU time of all threads beside it. Each solver runs in a fresh process, after its
  imports, with all the cores and the same caps on time and memory. Another's time over ours is a loss when below 1.
- Solving excludes reading, and ends with the answer at one state. A solve under {SHORT_SECONDS:g} s is repeated,
  whatever the solver, and the fastest run is shown. The solvers take turns.
- factored-mse has its default options, and the engine that it chose is named.
- A peer is shown by its fastest method. A method is stopped once it is slower than one of the same peer that finished.
  One that passes the full cap on time or memory is *not run* on larger members of the same family.
- Flat is `benchmarks/flat`, which works by tensor contraction over all states or a sparse matrix over the states in
  question. It shares factored-mse's reachability, stopping rules and policy backups.
- Storm's methods are its sparse, hybrid and pure decision-diagram (dd) engines. The last two give Sylvan all the cores,
  and one that finishes is tried on one thread too. Storm's time is building plus checking a PRISM export, over the
  same states as the others: all, or those reachable from one.
- Discounted models go to Storm's sparse engine through `Cdiscount`. Its other engines lack that operator, and get a
  model that stops at each step with probability 1 - discount. Each is asked for an absolute error of {TOLERANCE:g}, as
  we are. Same-step parents are not exported: a PRISM update sees only the current state, so one command would have to
  list every joint outcome of the linked variables.
- Storm's hybrid and dd engines go wrong on negative rewards. So they get rewards raised by a constant, which is taken
  off the answer, and dd gets costs to minimise where that needs a smaller constant.
- Answers are *right* when they are within {TOLERANCE:g} (relative, or absolute below 1) of the known ones: every
  action's Q where those are known and given, or else the value. With no known answer they are *agreed* when two solvers
  give the same. A wrong run's time is never used. Two releases are the *same* within {2 * TOLERANCE:g} in every Q.
- Peak memory is the whole process's, when the stage ended. The first `why` and the first explanation (the proof) each
  follow a solve in a process of their own, since they share caches. A further explanation is the mean over up to 20
  sampled states."""
_GOALS = """\
Each solver finds the highest probability of reaching the goal: we from the PPDDL files, and Storm from their JANI twin.
Storm's time is building plus checking, and its builder is given the property, so that it can stop at the goal. Reading
is in neither time. Ours includes grounding the problem and making each action's diagrams, and the twin is already
ground. The zenotravel twin lacks a `forall` precondition of the PPDDL, and so has more states. The twins' published
counts for elevators and tireworld 45 are higher than those here, since they let goal states go on."""


class Speedup(NamedTuple):
    ratio: float
    at_least: bool
    """The other solver was stopped at its cap, so the true ratio is higher."""

    def __str__(self) -> str:
        return f"{'> ' if self.at_least else ''}{number(self.ratio)}x"


def least(runs: list[Run], solver: str, figure: str) -> float | None:
    """Over the solver's runs that have the figure, and whose answer is not wrong."""
    return min(
        (run[figure] for run in runs if run["solver"] == solver and answered(run) and figure in run), default=None
    )


def speedup(case: Result, solver: str) -> Speedup | None:
    ours, other = least(case["runs"], "ours", "solve"), best(case["runs"], solver)
    if not ours or not other:
        return None
    if answered(other):
        return Speedup(other["solve"] / ours, at_least=False)
    return Speedup(other["cap"] / ours, at_least=True) if "cap" in other and other["stage"] == "solve" else None


def all_runs(section: Result) -> Iterator[tuple[str, Run]]:
    """Each with the name of its model."""
    yield from ((case["name"], run) for case in section.get("cases", ()) for run in case["runs"] + case["why_runs"])
    yield from ((section["model"], run) for trial in section.get("trials", ()) for run in trial)
    yield from ((section["model"], run) for run in section.get("simulations", ()))
    yield from (("reading", run) for run in section.get("runs", ()))


def markdown(sections: Mapping[str, Result]) -> str:
    picture = ["![The ratios and curves of the tables below](benchmark.png)"] if PLOTTED & sections.keys() else []
    parts = [section_markdown(name, sections[name]) for name in TITLES if name in sections]
    return "\n\n".join(["# Benchmark results", *picture, *parts, "## Method", _METHOD]) + "\n"


def section_markdown(name: str, section: Result) -> str:
    special = {
        "goals": _goals,
        "threads": _threads,
        "simulator": simulator.parts,
        "reading": _reading,
        "start-up": _start_up,
        "competitions": competition_report.parts,
    }
    parts = [f"## {TITLES[name]}", *map(_setting, section["settings"]), *special.get(name, _comparison)(section)]
    crashes = [
        f"- {model}, {_label(run)}: `{cause(run)}`" for model, run in all_runs(section) if run["status"] == "failed"
    ]
    return "\n\n".join([*parts, *(["Runs that crashed:", "\n".join(crashes)] if crashes else [])])


def _setting(setting: Result) -> str:
    machine = setting["machine"]
    return (
        f"`{without_paths(setting['command'])}` at commit {machine['commit']}, on {machine['processor']} "
        f"({machine['cores']} cores, {size(machine['memory'])}), {machine['system']}, "
        f"with {_versions(machine['versions'])}."
    )


def _caps(options: Result) -> str:
    caps = f"{options['seconds']:g} s for each stage, and {size(options['max_memory'])}"
    return f"The caps are {caps}. Runs of a short solve: {options['repeats']}."


def _comparison(section: Result) -> list[str]:
    parts = [_caps(section["options"])]
    if section["earlier"]:
        parts[0] += f" The earlier release has {_versions(section['earlier'])}."
    titles = {f.name: [f"### {f.name}: {f.description}, by number of {f.unit}"] for f in FAMILIES}
    for family in dict.fromkeys(case["family"] for case in section["cases"]):
        cases = [case for case in section["cases"] if case["family"] == family]
        parts += [*titles.get(family, []), _solving_table(cases)]
        if any(best(case["runs"], "ours") for case in cases):
            parts += ["factored-mse in detail:", _detail_table(cases)]
        if section["earlier"]:
            parts += ["Against the earlier release:", _earlier_table(cases), *_mean_speedup(cases)]
    return parts


def _solving_table(cases: list[Result]) -> str:
    def cell(run: Run | None) -> str:
        if not run or not answered(run):
            return _failure(run)
        times = f"{duration(run['solve'])} ({duration(run['solve_cpu'])})"
        return f"{times}, {size(run['memory_after_solve'])}, {run['method'] or run['engine']}"

    def answers(runs: list[Run]) -> str:
        wrong = {_label(run) for run in runs if run.get("check") == "wrong"}
        checks = {run["check"] for run in runs if "check" in run}
        return f"**wrong: {', '.join(sorted(wrong))}**" if wrong else ", ".join(sorted(checks))

    rows = [
        [
            f"{case['name']}, {'all states' if case['all_states'] else 'from one state'}",
            *(cell(best(case["runs"], solver)) for solver in SOLVERS),
            *(str(speedup(case, peer) or "") for peer in PEERS),
            answers(case["runs"]),
        ]
        for case in cases
    ]
    solvers = [LABELS[solver] for solver in SOLVERS]
    return table(["solve time (CPU), peak memory, method", *solvers, "flat / ours", "Storm / ours", "answers"], rows)


def _detail_table(cases: list[Result]) -> str:
    def row(case: Result) -> Row:
        def question(runs: list[Run], stage: str) -> Row:
            seconds = least(runs, "ours", stage)
            stopped = next((run for run in runs if run["solver"] == "ours" and run["stage"] == stage), None)
            memory = least(runs, "ours", f"memory_after_{stage}")
            return duration(seconds) or _failure(stopped), ratio(seconds, solve), size(memory)

        runs, ours = case["runs"], best(case["runs"], "ours") or {}
        solve = least(runs, "ours", "solve")
        sizes = [ours.get("statistics", {}).get(key) for key in ("states", "blocks", "nodes", "circuit_terms")]
        return [
            *(case["name"], duration(ours.get("read")), duration(solve) or _failure(ours)),
            *question(case["why_runs"], "why"),
            *question(runs, "explain"),
            duration(least(runs, "ours", "further")),
            *map(count, sizes),
        ]

    questions = ["first why", "why / solve", "memory after why"]
    questions += ["first explanation", "explanation / solve", "memory after explanation", "further explanation"]
    return table(["model", "read", "solve", *questions, "states", "blocks", "nodes", "circuit terms"], map(row, cases))


def _earlier_table(cases: list[Result]) -> str:
    def cells(runs: list[Run], figure: str, written: Callable[[float | None], str]) -> Row:
        ours, earlier = (least(runs, solver, figure) for solver in RELEASES)
        return f"{written(earlier)} / {written(ours)}" if ours and earlier else "", ratio(earlier, ours)

    def row(case: Result) -> Row:
        runs = case["runs"]
        solves = (duration(least(runs, solver, "solve")) or _failure(best(runs, solver)) for solver in RELEASES[::-1])
        return [
            *(case["name"], " / ".join(solves), str(speedup(case, "earlier") or "")),
            *cells(runs, "solve_cpu", duration),
            *cells(runs, "memory_after_solve", size),
            *cells(runs, "explain", duration),
            {True: "same", False: "**different**", None: ""}[releases_agree(runs)],
        ]

    figures = ["solve", "ratio", "its CPU time", "ratio", "its peak memory", "ratio", "first explanation", "ratio"]
    return table(["earlier / ours", *figures, "answers"], map(row, cases))


def _mean_speedup(cases: list[Result]) -> list[str]:
    found = [each for case in cases if case["section"] == "main" and (each := speedup(case, "earlier"))]
    if not found:
        return []
    mean = Speedup(geometric_mean(each.ratio for each in found), any(each.at_least for each in found))
    files = f"{len(found)} of {len(cases)} files"
    return [f"The geometric mean of the solve's ratios, over {files}, is **{mean}**. The lowest is {min(found)}."]


def _goals(section: Result) -> list[str]:
    def sizes(case: Result) -> Row:
        ours, storm = (best(case["runs"], solver) or {} for solver in ("ours", "storm"))
        value = next((f"{run['value']:.6f}" for run in (ours, storm) if answered(run)), "")
        states = (count(run.get("statistics", {}).get("states")) for run in (ours, storm))
        return [case["name"], value, *states, duration(ours.get("read")), duration(storm.get("read"))]

    def asked(name: str, run: Run) -> Row:
        cells = [name, run.get("objective", "")]
        for stage in ("solve", "why"):
            if stage in run and run.get("check") != "wrong":
                cells += [duration(run[stage]), size(run[f"memory_after_{stage}"])]
            else:
                cells += [_failure(run) if stage == "solve" or "solve" in run else "", ""]
        return [*cells, run.get("check", "")]

    cases = section["cases"]
    parts = [_caps(section["options"]), _GOALS, _solving_table(cases)]
    columns = ["model", "goal probability", "our states", "Storm's states", "our reading", "Storm's reading"]
    parts.append(table(columns, map(sizes, cases)))
    if rows := [asked(case["name"], run) for case in cases for run in case["why_runs"]]:
        columns = ["model", "objective", "solve", "memory after solve", "first why", "memory after why", "answer"]
        parts += ["factored-mse under its default objective:", table(columns, rows)]
    return parts


def _threads(section: Result) -> list[str]:
    """The time of two processes is their harmonic mean, since their rates of work add up."""
    rows, rates = [], {}
    for method in (ONE, TWO, APART):
        trials = [trial for trial in section["trials"] if trial[0]["method"] == method]
        if done := [trial for trial in trials if all(map(answered, trial))]:
            seconds, trial = min(((harmonic_mean(run["solve"] for run in t), t) for t in done), key=lambda x: x[0])
            rates[method] = len(trial) / seconds
            figures = [duration(seconds), duration(trial[0]["solve_cpu"]), size(trial[0]["memory_after_solve"])]
            rows.append([method, *figures, ratio(rates[method], rates.get(ONE))])
        else:
            rows.append([method, _failure(next(run for run in trials[0] if not answered(run))), "", "", ""])
    parts = [
        f"The dense engine on {section['model']}. Figures are for one process, in the best of "
        f"{section['options']['repeats']} trials. The gain is solves per second, over those of one thread.",
        table(["arrangement", "solve", "CPU", "peak memory", "gain"], rows),
    ]
    if TWO in rates and APART in rates:
        parts.append(f"Two threads get **{rates[TWO] / rates[APART]:.0%}** of the gain of two processes.")
    return parts


def _reading(section: Result) -> list[str]:
    runs = section["runs"]
    load, split = ([run["read"] for run in runs if run["solver"] == s and "read" in run] for s in ("load", "tokenise"))
    return _overhead(f"reading ver26_15, unpacked ({size(section['bytes'])})", load, "tokenising it with `re`", split)


def _start_up(section: Result) -> list[str]:
    imports = f"importing {', '.join(section['libraries'])}"
    return _overhead("`explain` on ford, whole process", section["explain"], imports, section["imports"])


def _overhead(work: str, ours: list[float], yardstick: str, theirs: list[float]) -> list[str]:
    own, other = (min(times, default=None) for times in (ours, theirs))
    row = work, duration(own) or "did not finish", yardstick, duration(other) or "did not finish", ratio(own, other)
    return [table(["work", "time", "yardstick", "its time", "ratio"], [row])]


def _versions(versions: dict[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in versions.items())


def _label(run: Run) -> str:
    return f"{LABELS.get(run['solver'], run['solver'])} {run['method'] or ''}".strip()


def _failure(run: Run | None) -> str:
    if not run:
        return ""
    if run.get("check") == "wrong":
        return "wrong answer"
    if "cap" in run:
        return f"over {duration(run['cap'])}" + ("" if "read" in run else " before solving")
    return f"{run['status']}: {run['detail']}" if run["status"] in ("not exported", "not run") else str(run["status"])
