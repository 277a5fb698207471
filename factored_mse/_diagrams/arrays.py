"""Dense arrays with named axes, and the kernel's loops over arrays."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _kernel
from .._limits import current_budget
from .manager import Ints


class Factor(NamedTuple):
    """An array whose axes have numbers, in ascending order."""

    axes: tuple[int, ...]
    array: NDArray[Any]

    def along(self, axes: Sequence[int]) -> NDArray[Any]:
        """A view with these axes, which include its own. The others have length 1."""
        lengths = dict(zip(self.axes, self.array.shape, strict=True))
        array = self.array.transpose([self.axes.index(axis) for axis in axes if axis in lengths])
        return array.reshape([lengths.get(axis, 1) for axis in axes])


def joined(operation: np.ufunc, factors: Sequence[Factor]) -> Factor:
    """The sum or product of at least one factor."""
    axes = tuple(sorted({axis for factor in factors for axis in factor.axes}))
    first, *others = (factor.along(axes) for factor in factors)
    for other in others:
        first = operation(first, other)
    return Factor(axes, np.asarray(first))


def number_rows(array: NDArray[Any]) -> tuple[Ints, Ints]:
    """A number for each entry of the first axis, the same for equal bits; and the first entry with each number."""
    rows = np.ascontiguousarray(array).reshape(len(array), math.prod(array.shape[1:]))
    return _kernel.number_rows(current_budget(), rows.view(np.uint32))
