"""Charts."""

import io
import textwrap
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from .._diagrams import Floats
from .._questions.survey import Lengths
from . import survey_text
from .numbers import decimals_apart, number

ADVICE, RIVAL, _BROAD, _PALE, _GREY = "#1660a8", "#b4500a", "#5b97d3", "#a9c6e4", "#555f6b"

_LINES = ADVICE, RIVAL, "#2e7d4f", "#7b4ea3", "#a8821a", "#b03060", "#1b8a99", _GREY
_DASHES = "-", "--", "-.", ":"

_STYLE: dict[Any, Any] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.titlesize": "medium",
    "grid.color": "#e6e9ed",
    "legend.frameon": False,
    "text.parse_math": False,  # a name may hold dollar signs
    "svg.hashsalt": "factored-mse",  # or its ids would differ from run to run
}
_UNDATED: dict[str, dict[str, None]] = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}
_LABELLED_TERMS = 12
_FAR_BELOW = 100
"""A bound is off the chart if it is this many times the values' own size below them."""

_styling = threading.Lock()
"""Matplotlib's style belongs to the process, so two threads could each restore the other's."""


@contextmanager
def _figure(width: float, height: float) -> Iterator[Figure]:
    with _styling, matplotlib.style.context(["default", _STYLE]):
        yield Figure(figsize=(width, height), layout="constrained")


def _image(figure: Figure, kind: str = "svg") -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=150, metadata=_UNDATED.get(kind))
    return buffer.getvalue()


def _whole_numbers(most: int = 8) -> MaxNLocator:
    return MaxNLocator(most, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)


def rising_bound(bounds: Sequence[float], threshold: float, width: float) -> bytes:
    """The bound after 0, 1, 2, ... terms, with each term's gain as a bar, and the threshold to pass."""
    terms, decimals, gap = len(bounds) - 1, decimals_apart(bounds[-1], threshold), abs(bounds[-1] - threshold)
    start, top = bounds[0], max(bounds[-1], threshold)
    lowest = min(threshold, *(b for b in bounds if top - b <= _FAR_BELOW * max(abs(bounds[-1]), abs(threshold))))
    bottom = lowest - 0.3 * (top - lowest or 1.0)
    if cut := start < bottom:
        bounds = [max(bound, 2 * bottom - lowest) for bound in bounds]
    too_close_to_see = 1e-9 * abs(threshold) < gap < 0.04 * (bounds[-1] - bounds[0])
    with _figure(width, 2.9) as figure:
        grid = figure.add_gridspec(1, 2, width_ratios=(width - 1.8, 0.7))
        axes = figure.add_subplot(grid[0] if too_close_to_see else grid[:])
        _staircase(axes, bounds, threshold)
        above: dict[str, Any] = {
            "xytext": (0, 5),
            "textcoords": "offset points",
            "xycoords": axes.get_yaxis_transform(),
        }
        axes.annotate(f"runner-up {number(threshold, decimals)}", (0.02, threshold), color=RIVAL, **above)
        axes.margins(y=0.14)
        if cut:
            axes.set_ylim(bottom, top + 0.16 * (top - bottom))
        axes.xaxis.set_major_locator(_whole_numbers(_LABELLED_TERMS if terms < 10 or width > 5 else 6))
        axes.set_xlabel("terms stated" + f"\n(from {number(start)}, off the chart)" * bool(cut))
        axes.set(ylabel="value", xlim=(-0.4, terms + 0.5))
        if too_close_to_see:
            axes = figure.add_subplot(grid[1])
            _staircase(axes, bounds, threshold)
            axes.set(xlabel="close-up", xlim=(terms - 0.5, terms + 0.5), xticks=[terms])
            axes.set_ylim(threshold - 4 * gap, threshold + 2 * gap)
            axes.set_yticks([threshold, bounds[-1]], [number(y, decimals) for y in (threshold, bounds[-1])])
        else:
            axes.annotate(f"bound {number(bounds[-1], decimals)}", (0.98, top), color=ADVICE, ha="right", **above)
        return _image(figure)


def _staircase(axes: Axes, bounds: Sequence[float], threshold: float) -> None:
    axes.use_sticky_edges = False
    colours = [ADVICE if bound > threshold else _PALE for bound in bounds[1:]]
    axes.bar(range(1, len(bounds)), np.diff(bounds), 0.6, bottom=bounds[:-1], color=colours)
    style = "o-" if len(colours) <= _LABELLED_TERMS else "-"
    axes.plot(bounds, style, drawstyle="steps-post", color=ADVICE, linewidth=1, markersize=4)
    axes.axhline(threshold, color=RIVAL, linestyle="--", linewidth=1.5)


def step_by_step(series: Sequence[Floats]) -> bytes:
    """One scenario's probability at each step: after the advice, and then after a rival if there is one."""
    with _figure(3.4, 1.9) as figure:
        axes = figure.subplots()
        # The advice is the broader line, so that it still shows where the two coincide.
        for row, colour, line, width in zip(series, (_BROAD, RIVAL), ("-", "--"), (3.5, 1.5), strict=False):
            axes.plot(row, line + "o" * (len(row) <= 8), color=colour, linewidth=width, markersize=2 * width)
        highest = max(float(row.max()) for row in series) or 1.0
        axes.set(xlabel="steps from now", ylim=(-0.05 * highest, 1.05 * highest))
        axes.xaxis.set_major_locator(_whole_numbers(5))
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(lambda probability, _: f"{100 * probability:g}%")
        return _image(figure)


def survey(title: str, proved: Lengths, kind: str) -> bytes:
    with _figure(9.5, 4) as figure:
        figure.suptitle(title, fontsize="medium")
        if proved.lengths:
            left, right = figure.subplots(1, 2, width_ratios=(2, 3))
            _lengths(left, proved.lengths)
            _length_against_margin(right, proved)
        else:
            figure.text(0.5, 0.5, "No state has a proof to measure.", ha="center")
        return _image(figure, kind)


def loss_by_rules(losses: Mapping[int, float | None], kind: str) -> bytes:
    with _figure(6, 3.6) as figure:
        axes, rows = figure.subplots(), {length: loss for length, loss in losses.items() if loss is not None}
        axes.plot(list(rows), list(rows.values()), "o-", color=ADVICE, clip_on=False)
        if not rows:
            figure.text(0.5, 0.5, "No list that was found is sure to arrive.", ha="center")
        axes.xaxis.set_major_locator(_whole_numbers(10))
        axes.set(xlabel="rules", ylabel="loss against the optimal policy", ylim=(0, None))
        return _image(figure, kind)


def chance_over_time(title: str, steps: str, lines: Sequence[tuple[str, Sequence[float]]], kind: str) -> bytes:
    """A line for each action, the best first. Past a few, the others are grey."""
    with _figure(7.5, 4.4) as figure:
        axes, drawn = figure.subplots(), []
        for place, (_, so_far) in enumerate(lines):
            named: dict[str, Any] = (
                {"color": _LINES[place], "linestyle": _DASHES[place % 4]}
                if place < len(_LINES)
                else {"color": "#c5cad1"}
            )
            width = 3.5 if place == 0 else 1.7 if place < len(_LINES) else 0.8
            drawn += axes.plot([0, *so_far], linewidth=width, zorder=3 if place < len(_LINES) else 2, **named)
        labels = [words for words, _ in lines[: len(_LINES)]] + ["the others"] * (len(lines) > len(_LINES))
        if lines:
            figure.legend(drawn[: len(labels)], labels, loc="outside lower center", ncols=2, fontsize="small")
        axes.set(title=textwrap.fill(title, 80), xlabel=f"{steps} from now", ylabel="chance so far", ylim=(0, None))
        axes.xaxis.set_major_locator(_whole_numbers(10))
        axes.yaxis.set_major_formatter(lambda chance, _: f"{100 * chance:g}%")
        return _image(figure, kind)


def _lengths(axes: Axes, lengths: list[int]) -> None:
    distinct, states = np.unique(lengths, return_counts=True)
    axes.bar(distinct, states / len(lengths), color=ADVICE)
    axes.xaxis.set_major_locator(_whole_numbers())
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set(xlabel="terms", ylabel="share of the proofs", title=f"Mean length: {np.mean(lengths):.2f}")
    axes.set_xlim(min(lengths) - 1, max(lengths) + 1)


def _length_against_margin(axes: Axes, proved: Lengths) -> None:
    spots = Counter(zip((float(f"{margin:.3g}") for margin in proved.margins), proved.lengths, strict=True))
    (margins, lengths), states = np.array(list(spots)).T, np.array(list(spots.values()))
    areas = np.maximum(10, states * min(25, 300 / states.max()))
    axes.scatter(margins, lengths, areas, color=ADVICE, alpha=0.4, linewidths=0, label="states (by area)")
    middles = [np.median([m for m in proved.margins if b.min_margin <= m <= b.max_margin]) for b in proved.bins]
    axes.plot(middles, [b.mean_length for b in proved.bins], "s--", color=RIVAL, markersize=4, label="mean of each bin")
    if margins.max() > 30 * middles[len(middles) // 2]:
        axes.set_xscale("log")
    axes.yaxis.set_major_locator(_whole_numbers())
    axes.set(
        xlabel="margin of the best action over the runner-up", ylabel="terms", title=survey_text.correlation(proved)
    )
    spread = max(1, np.ptp(lengths))
    axes.set_ylim(lengths.min() - 0.15 * spread, lengths.max() + 0.25 * spread)
    axes.legend(loc="upper right", ncols=2, fontsize="small", markerscale=0.7)
