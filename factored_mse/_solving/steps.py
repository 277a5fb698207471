"""The values and best actions for each number of steps left. What would not fit is computed again when asked."""

from collections.abc import Iterator

import numpy as np

from .._diagrams import Floats, Integers, Ints
from .._limits import checkpoint, current_budget, held_by, zeros
from .protocols import Operator, backed_up

_WORTH_THINNING, _HUGE = 1 << 28, 1 << 25
"""Bytes."""


def kept_steps(count: int, stride: int) -> Ints:
    """The checkpoints, and the last two, which the first decision needs."""
    last = max(count - 2, 0)
    return np.concatenate([np.arange(0, last, stride, dtype=np.int32), np.arange(last, count, dtype=np.int32)])


def stride_for(count: int, blocks: int, at_least: int = 1) -> int:
    """Beyond the square root of `count`, the steps between two checkpoints would outnumber the checkpoints.

    Huge vectors are thinned further, since most questions need only the last of them, and the noted actions.
    """
    stride, room = at_least, min(_WORTH_THINNING, current_budget().limit // 4)
    while 8 * blocks * count > stride * room and (stride if 8 * blocks > _HUGE else stride**2) < count:
        stride *= 2
    return stride


def compact(actions: Integers, operator: Operator) -> Integers:
    """In a byte each, if the model has few enough."""
    return actions.astype(np.min_scalar_type(len(operator.dynamics.allowed)), copy=False)


class Steps:
    """Item t holds the values with t steps left. Without a horizon there is one item."""

    def __init__(self, operator: Operator, kept: Floats, count: int = 1, stride: int = 1) -> None:
        self._operator, self.kept, self._count, self.stride = operator, kept, count, stride
        self._steps = kept_steps(count, stride)
        self._again: dict[int, Floats] = {}
        self.noted: dict[int, Integers] = {}
        """For some items, the action that their backup found best in each cell."""
        self._noted_bytes = 0

    @staticmethod
    def blank(operator: Operator, count: int, stride: int = 1) -> "Steps":
        stride = stride_for(count, operator.blocks.size, stride)
        return Steps(operator, zeros(len(kept_steps(count, stride)), operator.blocks.size), count, stride)

    def refined(self, operator: Operator, parent: Ints, done: int) -> "Steps":
        """The first `done` items, on finer blocks."""
        finer = Steps.blank(operator, self._count, self.stride)
        wanted = finer._steps[finer._steps < done]
        rows = slice(len(wanted)) if finer.stride == self.stride else self._steps.searchsorted(wanted)
        self.kept[rows].take(parent, axis=1, out=finer.kept[: len(wanted)], mode="clip")
        return finer

    def note(self, t: int, actions: Integers) -> None:
        """Keeps them, while they take under a quarter of the memory limit. Steps that decide alike share an array."""
        actions = compact(actions, self._operator)
        if (before := self.noted.get(t - 1)) is not None and np.array_equal(actions, before):
            self.noted[t] = before
        elif self._noted_bytes + actions.nbytes <= min(
            (budget := current_budget()).limit / 4, budget.limit - budget.used
        ):
            held_by(actions, actions.nbytes * actions.flags.owndata)  # the kernel's own arrays are charged already
            self.noted[t], self._noted_bytes = actions, self._noted_bytes + actions.nbytes

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Floats]:
        return map(self.__getitem__, range(self._count))

    def __setitem__(self, t: int, values: Floats) -> None:
        if (row := self._row(t)) is not None:
            self.kept[row] = values

    def __getitem__(self, t: int) -> Floats:
        if (row := self._row(t)) is not None:
            return np.asarray(self.kept[row])
        if (known := self._again.get(t)) is not None:
            return known
        first, budget = t - t % self.stride, current_budget()
        if 2 * budget.used > budget.limit:
            self._again = {step: values for step, values in self._again.items() if first < step < t}
        first = max((step for step in self._again if first < step < t), default=first)
        values, operator = self[first], self._operator
        for step in range(first + 1, t + 1):
            checkpoint()
            if budget.used + values.nbytes > 0.75 * budget.limit and values.nbytes > _HUGE:
                self._again = {}
            known = zeros(operator.blocks.size)
            known[:] = operator.by_block(backed_up(operator, values))
            values = self._again[step] = known
        return values

    def _row(self, t: int) -> int | None:
        if t >= self._count - 2:
            return len(self.kept) - (self._count - t)
        return None if t % self.stride else t // self.stride
