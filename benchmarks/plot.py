"""The results as a picture: the speed-ups on the main files, and a curve for each generated family."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .comparison import PEERS, SOLVERS, best
from .families import FAMILIES, Family
from .report import LABELS, least, speedup
from .tables import Result

_COLOURS = {"ours": "#0072B2", "flat": "#E69F00", "storm": "#009E73"}


def plot(sections: Mapping[str, Result], path: Path) -> None:
    cases = [case for section in sections.values() for case in section.get("cases", ())]
    figure = Figure(figsize=(11, 9), layout="constrained")
    files, families = figure.subfigures(2)
    _speedups(files.subplots(), [case for case in cases if case["section"] == "main"])
    for family, axes in zip(FAMILIES, families.subplots(1, len(FAMILIES)), strict=True):
        _sweep(axes, family, [case for case in cases if case["family"] == family.name])
    figure.savefig(path, dpi=110)


def _speedups(axes: Axes, cases: list[Result]) -> None:
    bars = [(case, peer, found) for case in cases for peer in PEERS if (found := speedup(case, peer))]
    if not bars:
        axes.set_visible(False)
        return
    for row, (_, peer, found) in enumerate(bars):
        axes.barh(row, found.ratio - 1, left=1, color=_COLOURS[peer])
        axes.annotate(str(found), (1.01, row), xycoords=("axes fraction", "data"), va="center")
    axes.use_sticky_edges = False
    axes.axvline(1, color="grey", linewidth=1)
    axes.set_yticks(range(len(bars)), [f"{case['name']}: {LABELS[peer]}" for case, peer, _ in bars])
    axes.invert_yaxis()
    axes.set(xscale="log", title="Main files", xlabel="their solve time / ours")


def _sweep(axes: Axes, family: Family, cases: list[Result]) -> None:
    for solver in SOLVERS:
        runs = {case["size"]: run for case in cases if (run := best(case["runs"], solver))}
        if times := {size: time for size, run in runs.items() if (time := least([run], solver, "solve"))}:
            axes.plot(list(times), list(times.values()), "o-", color=_COLOURS[solver], label=LABELS[solver])
        if caps := {size: run["cap"] for size, run in runs.items() if "cap" in run and size not in times}:
            axes.plot(list(caps), list(caps.values()), "^", color=_COLOURS[solver], label=f"{LABELS[solver]}, stopped")
    if not axes.lines:
        axes.set_visible(False)
        return
    axes.set(xscale="log", yscale="log", xlabel=family.unit, ylabel="solve time (seconds)")
    axes.set_xticks(sizes := [case["size"] for case in cases], [f"{size:,}" for size in sizes])
    axes.set_xticks([], minor=True)
    axes.set_title(f"{family.name}: {family.description}")
    axes.legend(fontsize="small")
