"""The CPTs of one axis, as the distinct distributions that states give it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._diagrams import Add, Factor, Floats, Ints, joined, number_rows
from ..._limits import checkpoint, require_within, reserving
from .axes import MAX_POINTS, Axes
from .merging import by_next_value

MAX_CLASSES = 1 << 16
_WIDEST_NOISE = 16


def distinct_cpts(cpts: Sequence[Sequence[Add]], variables: Sequence[int]) -> tuple[list[tuple[Add, ...]], Ints]:
    """What the actions have for these variables, the commonest first; and each action's number among those."""
    by_action = [tuple(tables[x] for x in variables) for tables in cpts]
    number = {own: i for i, (own, _) in enumerate(Counter(by_action).most_common())}
    return list(number), np.array([number[own] for own in by_action], dtype=np.int32)


def joint_tables(axes: Axes, g: int, cpts: Sequence[tuple[Add, ...]]) -> list[Factor]:
    """For each choice of CPTs, the chance of each next member of group g."""
    checkpoint()
    tables = {cpt: axes.table(cpt) for cpt in dict.fromkeys(cpt for own in cpts for cpt in own)}
    anything = Factor((axes.count + g,), np.ones(axes.lengths[g]))
    joints = []
    for own in cpts:
        factors = sorted([anything, *(tables[cpt] for cpt in own)], key=lambda factor: factor.array.size)
        with reserving(16 * axes.size(list({axis for factor in factors for axis in factor.axes}))):
            joints.append(joined(np.multiply, factors))
    return joints


def on_merged(axes: Axes, g: int, table: Factor) -> Factor:
    """A table over members, as one over the values of axes that merge some."""
    kept, array = by_next_value(table, axes.count + g, axes.groups[g].value)
    for place, axis in enumerate(kept):
        if axis != axes.count + g and (group := axes.groups[axis % axes.count]).merges:
            array = array.take(group.firsts, place)
    long = tuple(axis for axis in kept if axes.lengths[axis] > 1 or axis == axes.count + g)
    return Factor(long, array.reshape([axes.lengths[axis] for axis in long]))


@dataclass(frozen=True, eq=False)
class Distributions:
    """States of one class have the same distribution, or *row*, in each of the axis's tables."""

    classes: Factor
    row_of: Ints
    """By class and table."""
    rows: Floats
    """By row, context and next value. A context gives a next value to each of the `same_step` axes."""
    same_step: tuple[int, ...]
    table_of: Ints
    """For each action."""
    noise: Floats | None = None
    """If given, the true rows. They are applied to the whole tensor first, and `rows` then just pick one."""

    @staticmethod
    def of(axes: Axes, g: int, tables: Sequence[Factor], table_of: Ints) -> "Distributions":
        tested = sorted({axis for table in tables for axis in table.axes} - {own := axes.count + g})
        parents, same_step = [a for a in tested if a < axes.count], [a for a in tested if a >= axes.count]
        size = max(axes.size(parents) * len(tables), *(table.array.size * axes.size(same_step) for table in tables))
        require_within(size, MAX_POINTS, "for the dense engine, the number of entries in one table")
        row_shape = [axes.lengths[axis] for axis in (*same_step, own)]
        with reserving(24 * size):
            numbers, rows, before = np.empty([*(axes.lengths[a] for a in parents), len(tables)], np.int32), [], 0
            for t, table in enumerate(tables):
                array = table.along([*parents, *same_step, own])
                shape = array.shape[: len(parents)]
                array = np.broadcast_to(array, [*shape, *row_shape]) if same_step else array
                every = array.reshape(-1, axes.size(same_step), row_shape[-1])
                number, firsts = number_rows(every)
                numbers[..., t], before = (number + before).reshape(shape), before + len(firsts)
                rows.append(every[firsts])
            row, firsts = number_rows(stacked := np.concatenate(rows))
            classes, class_firsts = number_rows(by_point := row[numbers.reshape(-1, len(tables))])
        require_within(len(class_firsts), MAX_CLASSES, "for the dense engine, the number of distinct rows of one CPT")
        by_parents = Factor(tuple(parents), classes.reshape(numbers.shape[:-1]))
        return Distributions(by_parents, by_point[class_firsts], stacked[firsts], tuple(same_step), table_of)

    @staticmethod
    def constant(actions: int) -> "Distributions":
        """For an axis of one value."""
        first = np.zeros((1, 1), dtype=np.int32)
        return Distributions(Factor((), first.reshape(())), first, np.ones((1, 1, 1)), (), first[0].repeat(actions))

    def by_afterstate(self) -> "Distributions":
        """Where there are no more rows than values, a step is a choice of row and then independent noise."""
        count, contexts, arity = self.rows.shape
        if count > arity or contexts > 1 or arity > _WIDEST_NOISE or not self.terms.any():
            return self
        noise = np.vstack([self.rows[:, 0], np.zeros((arity - count, arity))])
        return Distributions(self.classes, self.row_of, np.eye(arity)[:count, None], (), self.table_of, noise)

    @cached_property
    def terms(self) -> Ints:
        """The products that each row takes: none if it is certain."""
        possible = self.rows.any(axis=1).sum(axis=1)
        terms: Ints = np.where((possible == 1) & (self.rows.sum(axis=2) == 1).all(axis=1), 0, np.maximum(possible, 1))
        return terms

    @cached_property
    def wide_terms(self) -> Ints:
        """For each class, the values that some table gives a chance."""
        terms: Ints = np.asarray(self.rows.any(axis=1))[self.row_of].any(axis=1).sum(axis=1)
        return terms
