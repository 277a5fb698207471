"""The results as Markdown: the summary, then each section with its command and tables, then the method."""

from collections.abc import Iterator, Mapping
from statistics import harmonic_mean

from . import approximate_report, competition_report, hidden_state_report, model_report, simulator, summary
from .comparison import answered
from .method import METHOD
from .processes import Run
from .tables import Result, cause, duration, failure, label, provenance, ratio, size, table
from .threads import APART, ONE, TWO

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
    "hidden-state": "Hidden state",
    "approximate": "Approximate plans",
}
_OWN_REPORTS = {
    "competitions": competition_report,
    "hidden-state": hidden_state_report,
    "approximate": approximate_report,
}
"""Sections that have a command of their own, and need no summary or method beside them."""


def all_runs(section: Result) -> Iterator[tuple[str, Run]]:
    """Each with the name of its model."""
    for case in section.get("cases", ()):
        yield from ((case["name"], run) for run in case["jobs"] + case["solves"] + case["proofs"])
    yield from ((section["model"], run) for trial in section.get("trials", ()) for run in trial)
    yield from ((section["model"], run) for run in section.get("simulations", ()))
    yield from (
        (name, run) for name, file in section.get("files", {}).items() for run in [file["ours"], *file["peers"]]
    )
    yield from section.get("instances", {}).items()
    yield from (("reading", run) for run in section.get("runs", ()))


def markdown(sections: Mapping[str, Result]) -> str:
    parts = [section_markdown(name, sections[name]) for name in TITLES if name in sections]
    if len(sections) == 1 and sections.keys() <= _OWN_REPORTS.keys():
        return parts[0].removeprefix("#") + "\n"
    return "\n\n".join(["# Benchmark results", *summary.parts(sections), *parts, "## Method", METHOD]) + "\n"


def section_markdown(name: str, section: Result) -> str:
    others = {"threads": _threads, "simulator": simulator.parts, "reading": _reading, "start-up": _start_up}
    if name in others:
        parts = [*map(provenance, section["settings"]), *others[name](section)]
    else:
        parts = _OWN_REPORTS.get(name, model_report).parts(section)
    crashed = ((model, run) for model, run in all_runs(section) if run["status"] == "failed")
    if crashes := dict.fromkeys(f"- {model}, {label(run)}: `{cause(run)}`" for model, run in crashed):
        parts += ["Runs that crashed:", "\n".join(crashes)]
    return "\n\n".join([f"## {TITLES[name]}", *parts])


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
            rows.append([method, failure(next(run for run in trials[0] if not answered(run))), "", "", ""])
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
