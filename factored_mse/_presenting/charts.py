"""The geometry of the pages' charts. The templates draw it as SVG, so that names stay text."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import networkx as nx
import numpy as np

from .._diagrams import Floats
from .numbers import percents, significant

_MOST_POINTS, _LISTED_STEPS = 200, 60
_LEVEL, _LETTER = 84, 7.5
"""Pixels: between two rows of a diagram, and for one letter."""


class Bar(NamedTuple):
    text: str
    amount: str
    share: float
    """Of the longest bar in its chart."""
    side: str
    """Its colour: that of the advice, the rival or any other."""


def bars(rows: Sequence[tuple[str, float]], *, signed: bool = False) -> list[Bar]:
    longest = max((abs(amount) for _, amount in rows), default=0) or 1.0
    return [
        Bar(text, ("+" if signed and x > 0 else "") + significant(x), abs(x) / longest, "advice" if x > 0 else "rival")
        for text, x in rows
    ]


class Curves(NamedTuple):
    """Chances over time. Points are in percent of the plot's width and height."""

    title: str
    unit: str
    names: list[str]
    figures: list[str]
    """One for each name."""
    points: list[str]
    top: str
    last_step: int
    rows: list[tuple[str, ...]]
    """The same as a table."""


def curves(title: str, unit: str, lines: Sequence[tuple[str, str, Floats]]) -> Curves:
    """Each line has a name, a figure to go with that, and a chance at each step from 0 on."""
    names, figures, series = (list(each) for each in zip(*lines, strict=True))
    last, highest = len(series[0]) - 1, max(float(row.max()) for row in series) or 1.0
    scale = 10.0 ** math.floor(math.log10(highest))
    top = next(step * scale for step in (1, 1.5, 2, 3, 4, 5, 6, 8, 10) if step * scale >= highest * (1 - 1e-9))

    def steps(most: int) -> list[int]:
        return list(np.unique(np.linspace(0, last, most).round().astype(int)).tolist())

    points = [
        " ".join(f"{100 * t / (last or 1):.2f},{100 - 100 * row[t] / top:.2f}" for t in steps(_MOST_POINTS))
        for row in series
    ]
    rows = [(unit, *names), *((f"{t:,}", *(percents(row[t])[0] for row in series)) for t in steps(_LISTED_STEPS))]
    return Curves(title, unit, names, figures, points, f"{100 * top:g}%", last, rows)


class Drawing(NamedTuple):
    width: float
    height: float
    nodes: list[tuple[float, float, float, str, bool]]
    """The centre, the width, the label, and whether it is a leaf."""
    edges: list[tuple[float, float, float, float, str]]


def drawing(graph: nx.DiGraph, variables: Sequence[str]) -> Drawing:
    """A row for each of a diagram's variables, from the top down, and one for its leaves."""
    rows: dict[int, list[int]] = {}
    for node in nx.dfs_preorder_nodes(graph, 0):
        variable = graph.nodes[node].get("variable")
        rows.setdefault(len(variables) if variable is None else variables.index(variable), []).append(node)
    widths = {node: 18 + _LETTER * len(label) for node, label in graph.nodes(data="label")}
    width = max(360, *(len(row) * (max(map(widths.__getitem__, row)) + 12) for row in rows.values()))
    place = {
        node: (width * (i + 0.5) / len(rows[level]), 18.0 + _LEVEL * depth)
        for depth, level in enumerate(sorted(rows))
        for i, node in enumerate(rows[level])
    }
    nodes = [(*place[node], widths[node], data["label"], "value" in data) for node, data in graph.nodes(data=True)]
    edges = [(*place[source], *place[target], label) for source, target, label in graph.edges(data="label")]
    return Drawing(width, 36 + _LEVEL * (len(rows) - 1), nodes, edges)
