"""The axes of the tensor. Each stands for a group of variables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from ..._diagrams import Add, Factor, Ints, Manager, tabulate
from ..._limits import require_within

MAX_POINTS = 2**31 - 1


@dataclass(frozen=True, eq=False)
class Group:
    variables: tuple[int, ...]
    members: Ints
    """The combinations of their values that occur, a row each."""
    value: Ints
    """The axis's value for each member, numbered by first occurrence. Members that nothing tells apart share one."""

    @staticmethod
    def of(variables: Sequence[int], members: Ints) -> "Group":
        return Group(tuple(variables), members, np.arange(len(members), dtype=np.int32))

    @cached_property
    def arity(self) -> int:
        return int(self.value.max()) + 1

    @property
    def merges(self) -> bool:
        return self.arity < len(self.members)

    @cached_property
    def firsts(self) -> Ints:
        """The member that stands for each value."""
        return np.unique(self.value, return_index=True)[1].astype(np.int32) if self.merges else self.value

    @cached_property
    def value_of(self) -> dict[tuple[int, ...], int]:
        return dict(zip(map(tuple, self.members.tolist()), self.value.tolist(), strict=True))

    def cube(self, manager: Manager, member: int) -> Add:
        return manager.cube(dict(zip(self.variables, self.members[member].tolist(), strict=True)))


class Axes:
    """With m groups, axis g is the current value of group g, and m + g its next one. Those of length 1 are left out."""

    def __init__(self, manager: Manager, groups: Sequence[Group]) -> None:
        self.groups, self.count = groups, len(groups)
        self.lengths = [group.arity for group in groups] * 2
        self.points = math.prod(self.lengths[: self.count])
        self._columns: dict[int, tuple[int, Ints]] = {}
        self._support = cache(Add.support)
        for g, group in enumerate(groups):
            for x, values in zip(group.variables, np.ascontiguousarray(group.members[group.firsts].T), strict=True):
                self._columns[x], self._columns[manager.next(x)] = (g, values), (self.count + g, values)

    def size(self, axes: Sequence[int]) -> int:
        return math.prod(self.lengths[axis] for axis in axes)

    def tested_by(self, f: Add) -> list[int]:
        return self._long([self._columns[x][0] for x in self._support(f)])

    def table(self, f: Add) -> Factor:
        """The function at the members that stand for each value."""
        tested = [(x, *self._columns[x]) for x in self._support(f)]
        axes = self._long([axis for _, axis, _ in tested])
        require_within(self.size(axes), MAX_POINTS, "for the dense engine, the number of entries in one table")
        shape, place = [self.lengths[axis] for axis in axes], {axis: i for i, axis in enumerate(axes)}
        columns = [(x, place.get(axis, len(axes)), values) for x, axis, values in tested]
        return Factor(tuple(axes), tabulate(f, [*shape, 1], columns).reshape(shape))

    def _long(self, axes: list[int]) -> list[int]:
        return sorted({axis for axis in axes if self.lengths[axis] > 1})
