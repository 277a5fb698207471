"""The blocks of the dense engine: the points of the tensor at which there is a state."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..._diagrams import Add, Factor, Floats, Forest, Ints, Manager, Partition, from_tensor, joined
from ..._limits import checkpoint, held_by, reserving, zeros
from .axes import Axes

_ROW = 1 << 10


def occupied(manager: Manager, axes: Axes, states: Add) -> Factor:
    """Whether each point has a state of the set."""
    for group in (group for group in axes.groups if group.merges and states != manager.one):
        by_value = [manager.zero] * group.arity
        for member, value in group.value_of.items():
            rest = states
            for x, v in zip(group.variables, member, strict=True):
                rest = rest.restrict(x, v)
            by_value[value] |= rest
        states = manager.sum(rest * group.cube(manager, m) for rest, m in zip(by_value, group.firsts, strict=True))
    tested, table = axes.table(states)
    return Factor(tested, table > 0)


class Grid:
    """Blocks are numbered in the tensor's row-major order, with its axes as in `order`."""

    def __init__(
        self,
        manager: Manager,
        states: Add,
        axes: Axes,
        order: Sequence[int],
        has_state: Factor,
        finer: Callable[[Sequence[Add]], "Grid"],
    ) -> None:
        self._manager, self.states, self.axes, self.order, self._finer = manager, states, axes, order, finer
        self.shape = [axes.lengths[g] for g in order]
        self.strides = {g: math.prod(self.shape[j + 1 :]) for j, g in enumerate(order)}
        self.places: Ints | None = None
        """The index of each block in the tensor, unless every point is one."""
        if not has_state.array.all():
            with reserving(13 * axes.points):
                self.places = np.flatnonzero(self.by_block(has_state)).astype(np.int32)
            held_by(self, self.places.nbytes)
        self.size = axes.points if self.places is None else len(self.places)
        self.merges = any(group.merges for group in axes.groups)

    def by_block(self, factor: Factor) -> NDArray[Any]:
        checkpoint()
        array, middle = factor.along(self.order), sum(stride >= _ROW for stride in self.strides.values())
        # numpy is slow to broadcast over many short axes, so the early and the late ones are each made one.
        rows, columns = (
            np.broadcast_to(np.arange(math.prod(own)).reshape(own), every).ravel()
            for own, every in ((array.shape[part], self.shape[part]) for part in (slice(middle), slice(middle, None)))
        )
        with reserving(2 * array.itemsize * self.axes.points):
            table = array.reshape(rows[-1] + 1, -1).take(columns, axis=1)
            if self.places is None:
                return table.take(rows, axis=0).ravel()
            row, column = np.divmod(self.places, len(columns))
            return np.asarray(table[rows[row], column])

    def total(self, factors: Sequence[Factor]) -> NDArray[Any]:
        """The sum in each block. Those on late axes are added first, so that the sum is large only at the end."""
        place = {g: j for j, g in enumerate(self.order)}
        moved = [
            Factor(axes := tuple(sorted(place[g] for g in factor.axes)), factor.along([self.order[j] for j in axes]))
            for factor in factors
        ]
        with reserving(16 * self.axes.points):
            axes, array = joined(np.add, sorted(moved, key=lambda factor: -min(factor.axes, default=len(place))))
            named = [self.order[j] for j in axes]
            return self.by_block(Factor(tuple(sorted(named)), array.transpose(np.argsort(named))))

    def block_of(self, state: Sequence[int]) -> int:
        if not self.states.at(state):
            return -1
        groups = ((self.axes.groups[g], stride) for g, stride in self.strides.items())
        place = sum(stride * group.value_of[tuple(state[x] for x in group.variables)] for group, stride in groups)
        return place if self.places is None else int(self.places.searchsorted(np.int32(place)))

    def blocks_of(self, states: Ints) -> Ints:
        is_inside, places = self._offsets.sums(states, 0, [0] + [1] * len(self.order), 2).astype(np.int32).T
        blocks = places if self.places is None else self.places.searchsorted(places).astype(np.int32)
        return np.where(is_inside > 0, blocks, np.int32(-1))

    def diagram(self, values: ArrayLike) -> Add:
        with reserving(8 * self.axes.points):
            tensor = np.ascontiguousarray(values, dtype=float) if self.places is None else np.zeros(self.axes.points)
            if self.places is not None:
                tensor[self.places] = values
            top_down = [(self.strides[g], self._having[g]) for g in sorted(self.order)]
            return from_tensor(self._manager.kernel, top_down, tensor) * self.states

    def refined(self, functions: Sequence[Add]) -> tuple["Grid", Ints, Floats]:
        every = np.arange(self.size, dtype=np.int32)
        if not self.merges or all(map(self._ignores_merges, functions)):
            return self, every, self._values_of(functions)
        split, block, values = self._partition.refined(functions)
        if split.size == self.size:
            return self, every, values[np.argsort(block)]
        finer = self._finer(functions)
        return finer, self._blocks_of(finer), finer._values_of(functions)

    def _values_of(self, functions: Sequence[Add]) -> Floats:
        table = zeros(len(functions), self.size)
        for row, f in zip(table, functions, strict=True):
            row[:] = self.by_block(self.axes.table(f))
        return table.T

    def _blocks_of(self, finer: "Grid") -> Ints:
        """Our block for each of its."""
        ours, theirs = self.axes.groups, finer.axes.groups
        offsets = [Factor((g,), ours[g].value[theirs[g].firsts] * self.strides.get(g, 0)) for g in finer.order]
        places: Ints = finer.total(offsets)
        return places if self.places is None else self.places.searchsorted(places).astype(np.int32)

    def _ignores_merges(self, f: Add) -> bool:
        """Whether members of one value leave the same function. If not, it may still be constant on each block."""
        tested = set(f.support())
        for group in self.axes.groups:
            left: dict[int, Add] = {}
            for member, value in group.value_of.items() if group.merges and tested & {*group.variables} else ():
                rest = f
                for x, v in zip(group.variables, member, strict=True):
                    rest = rest.restrict(x, v) if x in tested else rest
                if left.setdefault(value, rest) != rest:
                    return False
        return True

    @cached_property
    def _having(self) -> dict[int, list[Add]]:
        """For each axis, the states that have each of its values."""
        having = {g: [self._manager.zero] * self.axes.lengths[g] for g in self.order}
        for g, by_value in having.items():
            for member, value in enumerate((group := self.axes.groups[g]).value.tolist()):
                by_value[value] |= group.cube(self._manager, member)
        return having

    @cached_property
    def _offsets(self) -> Forest:
        """The set of states; and what each axis adds to a state's place."""
        manager, each = self._manager, self._having.items()
        offsets = [manager.sum(f * (v * self.strides[g]) for v, f in enumerate(by_value)) for g, by_value in each]
        return Forest(manager, [[self.states, *offsets]])

    @cached_property
    def _partition(self) -> Partition:
        return Partition(self.diagram(np.arange(1, self.size + 1)), self.size)
