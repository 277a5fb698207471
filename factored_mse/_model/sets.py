"""Sets of states, or of state-action pairs, as `dd` BDDs, and their short descriptions.

`dd` has Boolean variables only. Bit k of the number of x's value is the BDD variable `x_k`, and the action's
bits are `action.k`. No set holds a bit pattern that is not a value.
"""

import bisect
import functools
import itertools
import math
import operator
import weakref
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any

from .._diagrams import Add, Manager
from .._errors import InputError
from .._limits import checkpoint
from .bdd_depth import recursing
from .bdd_memory import MeteredLock
from .names import Names

Bdd = Any
"""A `dd.cudd.Function` or a `dd.autoref.Function`."""

Cube = dict[int, tuple[int, ...]]
"""The values that each tested diagram variable may have."""


def new_bdd_manager() -> Any:
    """CUDD where the `dd` wheel has it, and plain Python elsewhere."""
    import dd

    return dd.cudd.BDD(memory_estimate=1 << 26, initial_cache_size=1 << 12) if hasattr(dd, "cudd") else dd.BDD()


class StateSets:
    def __init__(self, names: Names, order: Sequence[int] | None = None) -> None:
        """`order` is that of the variables from the top down, and by default as declared."""
        self.bdd = new_bdd_manager()
        self.bdd.configure(reordering=False)
        self._selector = 2 * len(names.variables)
        self._arities = {
            self._selector: len(names.actions),
            **{x: names.arities[x] for x in order or range(len(names.variables))},
        }
        stems = {self._selector: "action.", **{x: f"{name}_" for x, name in enumerate(names.variables)}}
        self._bits = {
            x: [f"{stems[x]}{k}" for k in range((size - 1).bit_length())][::-1] for x, size in self._arities.items()
        }
        self.bdd.declare(*(bit for bits in self._bits.values() for bit in bits))
        self._spans: dict[tuple[int, int, int], Bdd] = {}
        self._valid: dict[int, Bdd] = {}
        # CUDD complains if it is freed before its nodes, as Python's cycle collector could arrange.
        for remembered in (self._spans, self._valid):
            weakref.finalize(self, remembered.clear)
        self.lock = MeteredLock(self.bdd)

    @recursing
    def of(self, manager: Manager, indicator: Add, over: Iterable[int]) -> Bdd:
        """The set where a diagram is nonzero, over variables that include all that it tests."""
        listing = manager.list_nodes([indicator])
        leaves = [self.bdd.true if leaf else self.bdd.false for leaf in listing.leaves[::-1]]
        nodes: list[Bdd] = [None] * len(listing.variables) + leaves  # so that negative references work too
        children, first, ite = listing.children.tolist(), 0, self.bdd.ite
        tests = {x: [self.bdd.var(bit) for bit in self._bits[x][::-1]] for x in set(listing.variables.tolist())}
        for i, x in enumerate(listing.variables.tolist()):
            if not i % 1024:
                checkpoint()
            branches = [nodes[child] for child in children[first : first + self._arities[x]]]
            first += len(branches)
            for bit in tests[x]:  # from the lowest bit up, each pair of branches becomes one
                pairs = itertools.zip_longest(branches[::2], branches[1::2])
                branches = [low if high is low or high is None else ite(bit, high, low) for low, high in pairs]
            nodes[i] = branches[0]
        return nodes[listing.roots[0]] & self._intersection(self._any_value(x) for x in reversed(list(over)))

    @recursing
    def indicator(self, manager: Manager, states: Bdd) -> Add:
        """The inverse of `of`, for a set of states."""
        if not hasattr(states, "bdd") or states.bdd is not self.bdd:
            raise InputError("a set of states must be a condition, or a dd function that came from the same model")
        tested = states.support
        if tested.intersection(self._bits[self._selector]):
            raise InputError("a set of states may not test the action")
        variables = [x for x in range(manager.n) if tested.intersection(self._bits[x])]
        layers = [{states: list[Bdd]()}]
        for x in variables:
            checkpoint()
            for node, children in layers[-1].items():
                children += (self.bdd.let(self._code(x, value), node) for value in range(self._arities[x]))
            layers.append({child: [] for children in layers[-1].values() for child in children})
        built = {self.bdd.true: manager.one, self.bdd.false: manager.zero}
        for x, layer in zip(variables[::-1], layers[-2::-1], strict=True):
            built = {node: manager.branch(x, [built[c] for c in children]) for node, children in layer.items()}
        return built[states]

    @recursing
    def cover(self, members: Bdd, over: Sequence[int], most: int) -> tuple[list[Cube], bool]:
        """An irredundant cover of a set by prime cubes, largest first, and whether `most` cubes were enough for it.

        `over` lists the variables that it may test, from the top down.
        """
        left, cubes = members, list[tuple[Cube, Bdd]]()
        while left != self.bdd.false and len(cubes) < most:
            checkpoint()
            cubes.append(self._prime(members, self._first_point(left, over)))
            left &= ~cubes[-1][1]
        cubes.sort(key=lambda cube: -self._share(cube[0]))
        before = [self.bdd.false]
        for _, box in cubes:
            before.append(before[-1] | box)
        kept, after = [], self.bdd.false
        for (cube, box), earlier in zip(cubes[::-1], before[-2::-1], strict=True):
            if not box <= earlier | after:
                kept.append(cube)
                after |= box
        return kept[::-1], left == self.bdd.false

    def _share(self, cube: Cube) -> Fraction:
        return Fraction(math.prod(map(len, cube.values())), math.prod(self._arities[x] for x in cube))

    def _first_point(self, members: Bdd, over: Sequence[int]) -> dict[int, int]:
        ones, true, false = set(), self.bdd.true, self.bdd.false
        while members != true:
            low, high = (~members.low, ~members.high) if members.negated else (members.low, members.high)
            if low == false:
                ones.add(members.var)
            members = high if low == false else low
        return {x: sum((bit in ones) << k for k, bit in enumerate(self._bits[x][::-1])) for x in over}

    def _prime(self, members: Bdd, point: dict[int, int]) -> tuple[Cube, Bdd]:
        """Widen a point to a cube within a set: first drop whole variables, then add values to the others.

        Each step tests only the cube's part below a variable, against what the part above leaves of the set.
        """
        left = [members]
        for x, value in point.items():
            left.append(self.given(left[-1], x, value))
        box, below, cube = self.bdd.true, {}, Cube()
        for x, within in zip(reversed(point), left[-2::-1], strict=True):
            below[x], box = box, box & self._any_value(x)
            if not box <= within:
                cube[x], box = (point[x],), box & self.span(x, point[x])
        cube = dict(reversed(cube.items()))
        narrow, within = {x for x in cube if self._arities[x] > 2}, members
        if not narrow:
            return cube, box
        for x in itertools.takewhile(lambda _: narrow, point):
            parts = list(self._parts(within, x, 0, len(self._bits[x])))
            if x in cube:
                parts = [(values, part) for values, part in parts if below[x] <= part]
                cube[x] = tuple(value for values, _ in parts for value in values)
            within = self._intersection(part for _, part in parts)
            narrow.discard(x)
        return cube, self.box(cube) & self._intersection(map(self._any_value, reversed(point)))

    def given(self, members: Bdd, x: int, value: int) -> Bdd:
        """What is left of a set that tests no variable above x, once x has this value."""
        for k, bit in enumerate(self._bits[x], 1):
            if members.var == bit:
                child = members.high if value >> len(self._bits[x]) - k & 1 else members.low
                members = ~child if members.negated else child
        return members

    def _code(self, x: int, value: int) -> dict[str, bool]:
        return {bit: bool(value >> k & 1) for k, bit in enumerate(self._bits[x][::-1])}

    # A variable may have a million values, so these work on spans of them: the 2^k values from `first` on.

    def span(self, x: int, first: int, k: int = 0) -> Bdd:
        if (key := (x, first, k)) not in self._spans:
            self._spans[key] = self.bdd.cube(dict(list(self._code(x, first).items())[k:]))
        return self._spans[key]

    def _parts(self, members: Bdd, x: int, first: int, k: int) -> Iterator[tuple[range, Bdd]]:
        """`given` for each value, by spans that leave the same."""
        if first >= self._arities[x]:
            return
        if members.var not in self._bits[x]:
            yield range(first, min(first + (1 << k), self._arities[x])), members
            return
        halves = [members, members]
        if members.var == self._bits[x][-k]:
            halves = [~members.low, ~members.high] if members.negated else [members.low, members.high]
        yield from self._parts(halves[0], x, first, k - 1)
        yield from self._parts(halves[1], x, first + (1 << k - 1), k - 1)

    def _one_of(self, x: int, values: list[int], first: int, k: int) -> Bdd:
        if len(values) in (1, 1 << k):
            return self.span(x, values[0], len(values).bit_length() - 1)
        if not values:
            return self.bdd.false
        split = bisect.bisect_left(values, middle := first + (1 << k - 1))
        return self._one_of(x, values[:split], first, k - 1) | self._one_of(x, values[split:], middle, k - 1)

    def _intersection(self, sets: Iterable[Bdd]) -> Bdd:
        return functools.reduce(operator.and_, sets, self.bdd.true)

    def box(self, cube: Cube) -> Bdd:
        return self._intersection(
            self._one_of(x, sorted(values), 0, len(self._bits[x])) for x, values in reversed(cube.items())
        )

    def _any_value(self, x: int) -> Bdd:
        """The bit patterns that are values: those below the arity."""
        if x not in self._valid:
            below = self.bdd.false
            for k, bit in enumerate(self._bits[x][::-1]):
                below = below | ~self.bdd.var(bit) if self._arities[x] >> k & 1 else below & ~self.bdd.var(bit)
            self._valid[x] = self.bdd.true if self._arities[x] == 1 << len(self._bits[x]) else below
        return self._valid[x]
