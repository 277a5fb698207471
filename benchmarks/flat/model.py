"""A model as plain data. With n variables, x is a variable's current value and n + x its next one."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.integer[Any]]
State = tuple[int, ...]


@dataclass(eq=False)
class Function:
    """A decision tree with shared branches. A reference r is `leaves[-1 - r]` when negative, and otherwise node r.

    Node i tests `tested[i]`. Nodes come after their children, and `children` holds each node's references in turn.
    """

    tested: Indices
    children: Indices
    leaves: Floats
    root: int


@dataclass
class Model:
    """Equal tables are one object."""

    arities: list[int]
    """Of the current variables, and again of the next ones."""
    order: list[int]
    """In which the trees test the variables. Current ones come first."""
    cpts: list[list[Function]]
    """By action and variable: the probability of the next value."""
    reward: list[Function]
    costs: list[tuple[Function, ...]]
    allowed: list[Function | None]
    """By action: 1 where it may be taken, or None if that is everywhere."""
    discount: float
    horizon: int | None

    @property
    def n(self) -> int:
        return len(self.arities) // 2

    @property
    def states(self) -> int:
        return math.prod(self.arities[: self.n])

    @property
    def distinct_cpts(self) -> list[tuple[int, Function]]:
        """Each with its variable."""
        return list(dict.fromkeys(pair for action in self.cpts for pair in enumerate(action)))
