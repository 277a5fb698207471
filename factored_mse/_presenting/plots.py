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

from .._questions.survey import Lengths
from . import survey_text

ADVICE, RIVAL, _GREY = "#1660a8", "#b4500a", "#555f6b"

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
