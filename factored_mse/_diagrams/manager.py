"""The typed face of the kernel: a store of diagrams over one set of variables."""

import itertools
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _kernel
from .._kernel import Add
from .._limits import checkpoint, current_budget

Floats = NDArray[np.float64]
Ints = NDArray[np.int32]
Integers = NDArray[np.integer[Any]]
"""Of any width."""
Mask = NDArray[np.bool_]

EPSILON = sys.float_info.epsilon


class Listing(NamedTuple):
    """Diagrams as plain data. A reference r is `leaves[-1 - r]` when negative, and otherwise node r.

    Node i tests `variables[i]`. Nodes come after their children, and `children` holds each node's references in turn.
    """

    variables: Ints
    children: Ints
    leaves: Floats
    roots: Ints


class Manager:
    """Diagrams over n many-valued state variables.

    Variable i is the current value of the i-th, `next(i)` is its next value, and `selector` is one more
    variable above them all. `order` lists the state variables from the top down. Memory is charged to the
    budget in force at creation. Diagrams release themselves, and refuse to mix with another manager's.
    """

    def __init__(
        self,
        arities: Sequence[int],
        *,
        order: Sequence[int] | None = None,
        selector_arity: int = 1,
        cache_slots: int = 1 << 24,
    ) -> None:
        self.n = len(arities)
        self.order = tuple(range(self.n) if order is None else order)
        self.selector = 2 * self.n
        self.arities = (*arities, *arities, selector_arity)
        self.kernel = _kernel.Manager(arities, selector_arity, self.order, current_budget(), cache_slots)
        self.zero, self.one = self.constant(0), self.constant(1)

    def next(self, variable: int) -> int:
        return self.n + variable

    def constant(self, value: float) -> Add:
        return self.kernel.constant(value)

    def branch(self, variable: int, children: Sequence[Add]) -> Add:
        """The function that is `children[v]` where `variable` is v. The children may test any variable."""
        return self.kernel.branch(variable, children)

    def table(self, variables: Sequence[int], values: ArrayLike) -> Add:
        """The function given by an array with one axis for each of `variables`."""
        return self.kernel.table(variables, np.ascontiguousarray(values, dtype=np.float64).ravel())

    def indicator(self, variable: int, value: int) -> Add:
        return self.kernel.indicator(variable, value)

    def same(self, variable: int) -> Add:
        """1 where the variable's next value is its current one."""
        return self.branch(variable, [self.indicator(self.next(variable), v) for v in range(self.arities[variable])])

    def cube(self, assignment: Mapping[int, int]) -> Add:
        """1 where each of these variables has the given value."""
        cube, levels = self.one, [self.selector, *self.order, *map(self.next, self.order)]
        for variable in filter(assignment.__contains__, reversed(levels)):
            children = [self.zero] * self.arities[variable]
            children[assignment[variable]] = cube
            cube = self.branch(variable, children)
        return cube

    def sum(self, terms: Iterable[Add]) -> Add:
        return sum(terms, self.zero)

    def transfer(self, diagrams: Sequence[Add], renaming: Mapping[int, int] | None = None) -> list[Add]:
        """Copy diagrams from a manager over the same variables (this one too), in whatever order it has them."""
        renaming = renaming or {}
        return self.kernel.transfer(diagrams, [renaming.get(v, v) for v in range(self.selector + 1)])

    def tested(self, f: Add) -> list[int]:
        """The selector and the current variables that `f` tests, from the top down."""
        support = set(f.support())
        return [x for x in (self.selector, *self.order) if x in support]

    def witness(self, f: Add) -> dict[int, int]:
        """The first values of the tested variables that make `f` nonzero."""
        assignment = {}
        while not f.is_constant:
            variable = f.support()[0]
            value = self.possible_values(f, variable)[0]
            assignment[variable], f = value, f.restrict(variable, value)
        return assignment

    def count(self, states: Add) -> int:
        """The exact size of a 0/1 diagram over current variables. `Add.total` is far quicker, but is a float."""
        listing, every = self.list_nodes([states]), math.prod(self.arities[: self.n])
        counts = [0] * len(listing.variables) + [every * int(leaf) for leaf in listing.leaves[::-1]]
        children = iter(listing.children.tolist())
        for i, x in enumerate(listing.variables.tolist()):
            checkpoint()
            counts[i] = sum(counts[child] for child in itertools.islice(children, self.arities[x])) // self.arities[x]
        return counts[int(listing.roots[0])]

    def possible_values(self, f: Add, variable: int) -> list[int]:
        """Those with which `f` can be nonzero."""
        if self.arities[variable] <= 64:
            return [v for v in range(self.arities[variable]) if not f.restrict(variable, v).is_zero]
        somewhere = 1 - f.equals(0)
        for other in set(somewhere.support()) - {variable}:
            somewhere = somewhere.max_over(other)
        return list(np.flatnonzero(self.to_table(somewhere, [variable])).tolist())

    def to_table(self, f: Add, variables: Sequence[int]) -> Floats:
        """The inverse of `table`."""
        shape = [self.arities[variable] for variable in variables]
        size, width, chunk = int(np.prod(shape)), max(variables, default=0) + 1, 1 << 14
        values = np.empty(size)
        for first in range(0, size, chunk):
            places = np.arange(first, min(first + chunk, size))
            rows = np.full((len(places), width), -1, dtype=np.int32)
            for variable, arity in zip(variables[::-1], shape[::-1], strict=True):
                places, rows[:, variable] = np.divmod(places, arity)
            values[first : first + chunk] = f.at_each(rows)
        return values.reshape(shape)

    def list_nodes(self, roots: Sequence[Add]) -> Listing:
        return Listing(*self.kernel.list_nodes(roots))

    def build_nodes(self, listing: Listing) -> list[Add]:
        """The inverse of `list_nodes`. Raises ValueError if the listing is not sound."""
        return self.kernel.build_nodes(*listing)

    def collect(self) -> int:
        """Free what no diagram uses now, and count the nodes left. The kernel also does this as needed."""
        return self.kernel.collect()
