"""Members of a group that nothing tells apart share a value. That is how a dead variable is forgotten.

Two members are alike if swapping them, whatever the other groups hold, changes no reward, cost or precondition, and no
group's chance of any next value. So the tensor's points are the classes of a bisimulation (Givan, Dean and Greig 2003).
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._diagrams import Add, Factor, Ints, number_rows
from ..._limits import checkpoint
from .axes import Axes, Group

_LARGEST_TABLE = 1 << 20
"""The groups that a larger function tests are not merged."""
_MOST_ROUNDS = 12
"""Nor is one that keeps splitting, as a long counter does at one value a round."""


def merged(axes: Axes, functions: Sequence[Add], tables: Sequence[Sequence[Factor]], values: list[Ints]) -> list[Group]:
    """`axes` has a value for each member, and `tables[g]` are the distinct CPTs of group g on them.

    Members that `values` tells apart stay apart.
    """
    count, values = axes.count, list(values)
    open_to_merging = {g for g in range(count) if axes.lengths[g] > 1}
    changed = set(open_to_merging)

    def split(g: int, by: Ints) -> None:
        finer, firsts = number_rows(np.column_stack([values[g], by]))
        if len(firsts) > values[g].max() + 1:
            values[g] = finer
            changed.add(g)
        if len(firsts) == len(finer):
            open_to_merging.remove(g)

    def respect(factor: Factor, own: int | None = None) -> None:
        for place, axis in enumerate(factor.axes):
            if axis != own and axis % count in open_to_merging:
                split(axis % count, number_rows(factor.array.swapaxes(0, place))[0])

    for f in functions:
        if open_to_merging.intersection(tested := axes.tested_by(f)) and axes.size(tested) <= _LARGEST_TABLE:
            respect(axes.table(f))
            continue
        for g in open_to_merging.intersection(tested):
            split(g, axes.groups[g].value)
    rounds = [0] * count
    while changed and open_to_merging:
        checkpoint()
        rounds[g := min(changed)] += 1
        if rounds[g] > _MOST_ROUNDS and g in open_to_merging:
            split(g, axes.groups[g].value)
        changed.remove(g)
        for table in tables[g] if values[g].any() else ():
            if open_to_merging.intersection(axis % count for axis in table.axes):
                respect(by_next_value(table, count + g, values[g]), count + g)
    return [replace(group, value=value) for group, value in zip(axes.groups, values, strict=True)]


def by_next_value(table: Factor, axis: int, value: Ints) -> Factor:
    """The chance of each value of a next-step axis, from that of each member."""
    if value[-1] == len(value) - 1:
        return table
    order, place = np.argsort(value, kind="stable"), table.axes.index(axis)
    starts = np.searchsorted(value[order], np.arange(value.max() + 1))
    return Factor(table.axes, np.add.reduceat(table.array.take(order, place), starts, place))
