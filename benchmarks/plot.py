"""The summary as a picture: a row for each public model, with our time and the best peer's solve over ours."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from .comparison import answered, spent
from .figures import against_peer, best_peer, finished, job
from .summary import short_name
from .tables import LABELS, Result, duration, failure

_OURS, _LOSS, _GREY = "#0072B2", "#D55E00", "#777777"


def plot(cases: list[Result], path: Path) -> None:
    """The quickest models come first."""
    cases = sorted(cases, key=lambda case: (not finished(job(case)), spent(job(case))))
    figure = Figure(figsize=(10, 1.5 + 0.28 * len(cases)), layout="constrained")
    times, ratios = figure.subplots(1, 2, sharey=True)
    _times(times, cases)
    _ratios(ratios, cases)
    times.set_yticks(range(len(cases)), [short_name(case) for case in cases])
    times.set_ylim(len(cases) - 0.4, -0.6)
    for axes, written in ((times, duration), (ratios, "{:g}x".format)):
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _, written=written: written(value)))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.tick_params(left=False)
        axes.grid(color="#eeeeee")
        axes.set_axisbelow(True)
    figure.legend(loc="outside lower left", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)


def _times(axes: Axes, cases: list[Result]) -> None:
    ours = {row: run for row, case in enumerate(cases) if finished(run := job(case))}
    earlier = {row: spent(run) for row, case in enumerate(cases) if finished(run := job(case, "earlier"))}
    rows, solves, wholes = list(ours), [run["solve"] for run in ours.values()], list(map(spent, ours.values()))
    axes.hlines(rows, solves, wholes, color=_OURS)
    axes.plot(solves, rows, "o", color=_OURS, markerfacecolor="white", label="solved")
    axes.plot(wholes, rows, "o", color=_OURS, label="explained")
    if earlier:
        axes.plot(list(earlier.values()), list(earlier), "x", color=_GREY, label="explained by the earlier release")
    for row in range(len(ours), len(cases)):
        place = {"xycoords": ("axes fraction", "data"), "ha": "right", "va": "center"}
        axes.annotate(failure(job(cases[row])), (1, row), color=_LOSS, **place)
    _log_scale(axes, [*solves, *wholes, *earlier.values()], room=1.5)
    axes.set_title("Time from a loaded model")


def _ratios(axes: Axes, cases: list[Result]) -> None:
    values = [1.0]
    for row, case in enumerate(cases):
        if ratio := against_peer(case, peer := best_peer(case)):
            colour = _GREY if ratio.at_least else _OURS if ratio.value >= 1 else _LOSS
            axes.barh(row, ratio.value - 1, left=1, height=0.6, color=colour)
            text = f"{ratio} {LABELS[peer['solver']]}" if answered(peer) else f"{ratio}, all stopped"
            text += " (goal probability)" * (case["section"] == "goals")
            axes.annotate(text, (max(ratio.value, 1), row), (4, 0), textcoords="offset points", va="center", size=9)
            values.append(ratio.value)
    axes.axvline(1, color=_GREY, linewidth=1)
    _log_scale(axes, values, room=40)
    axes.set_title("The best peer's solve / ours")


def _log_scale(axes: Axes, values: list[float], *, room: float) -> None:
    """At least a power of ten wide, so that it has a tick. `room` is the factor that is left free on the right."""
    lowest = min(values, default=1) / 1.5
    axes.set(xscale="log", xlim=(lowest, max(10 * lowest, room * max(values, default=1))))
