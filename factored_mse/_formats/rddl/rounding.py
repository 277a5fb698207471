"""Where rounding can decide a result, as in [sum_{?o : t} P(?o)] >= 1.0, we round as pyRDDLGym's simulator does.

It holds an expression as a numpy array with an axis for each parameter in scope. numpy takes the terms of an
aggregation in the order of memory, and adds those that lie side by side pairwise. So tiny arrays are put through the
same steps here, to find how the simulator's are laid out.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..._diagrams import Add, Floats
from ..._limits import checkpoint
from .syntax import Expr, parts, roots, within
from .task import INTERMEDIATE, Task
from .values import Arithmetic, Value

COMPARISONS = ("==", "~=", "<", "<=", ">", ">=")
STEPS = ("floor", "ceil", "round", "sgn", "div", "mod", "fmod")
"""The functions that jump."""

_NOISE = 1e-14
_MOST_PAIRS = 1_000_000
"""Of nodes, in two diagrams that are added. Interleaved partial sums can be far larger than a running total."""
_LANES, _BLOCK = 8, 128
"""numpy's pairwise sum halves its terms down to a block, and keeps several running totals within one."""

_T = TypeVar("_T")
_Scope = Sequence[tuple[str, str]]


class Order(NamedTuple):
    """How the simulator goes through the terms of an aggregation."""

    typed: Sequence[Any]
    """Its parameters, the slowest first."""
    run: int
    """How many terms at a time lie side by side."""


class TooLarge(Exception):
    pass


def orders(task: Task) -> dict[int, Order]:
    """By `id`, for each sum, avg and prod that goes into a comparison or a function that jumps."""
    decisive, layouts = set(_decisive(task)), _Layouts(task)
    if decisive:
        defined = {id(expr): typed for typed, expr in task.lifted.cpfs.values()}
        for root in roots(task.lifted.ast.domain):
            layouts.of(root, defined.get(id(root), []))
    return {key: order for key, order in layouts.orders.items() if key in decisive}


def total(arithmetic: Arithmetic, terms: Sequence[Value], run: int) -> Value:
    """The sum as numpy rounds it. Raises TooLarge."""

    def add(a: Value, b: Value) -> Value:
        checkpoint()
        if _size(a) * _size(b) > _MOST_PAIRS:
            raise TooLarge
        return arithmetic.binary("+", a, b)

    return functools.reduce(add, (_pairwise(terms[i : i + run], add) for i in range(0, len(terms), run)))


def is_whole(value: Value) -> bool:
    return not np.any(_numbers(value) % 1)


def close_call(a: Value, b: Value, *, least: float, ties: bool) -> tuple[float, float] | None:
    """Values that the two can have together, apart by no more than the rounding of numbers as large as `least`."""
    for x, y in _near(_numbers(a), _numbers(b), least):
        if (ties or x != y) and not (_where(a, x) * _where(b, y)).is_zero:
            return x, y
    return None


def _near(xs: Floats, ys: Floats, least: float) -> Iterator[tuple[float, float]]:
    slack = _NOISE * np.maximum(np.abs(xs), least)
    first, last = np.searchsorted(ys, xs - slack), np.searchsorted(ys, xs + slack, side="right")
    for i in np.flatnonzero(first < last):
        checkpoint()
        yield from ((float(xs[i]), y) for y in ys[first[i] : last[i]].tolist())


def _numbers(value: Value) -> Floats:
    return np.array(sorted(value)) if isinstance(value, dict) else value.leaves()


def _where(value: Value, number: float) -> Add:
    return value[number] if isinstance(value, dict) else value.equals(number)


def _size(value: Value) -> int:
    return sum(p.size() for p in value.values()) if isinstance(value, dict) else value.size()


def _pairwise(terms: Sequence[_T], add: Callable[[_T, _T], _T]) -> _T:
    if len(terms) < _LANES:
        return functools.reduce(add, terms)
    if len(terms) > _BLOCK:
        half = len(terms) // 2 // _LANES * _LANES
        return add(_pairwise(terms[:half], add), _pairwise(terms[half:], add))
    full = len(terms) // _LANES * _LANES
    lanes = [functools.reduce(add, terms[i:full:_LANES]) for i in range(_LANES)]
    while len(lanes) > 1:
        lanes = list(map(add, lanes[::2], lanes[1::2]))
    return functools.reduce(add, terms[full:], lanes[0])


def _decisive(task: Task) -> Iterator[int]:
    waiting = [
        expr
        for root in roots(task.lifted.ast.domain)
        for expr in within(root)
        if expr[0] in (*COMPARISONS, "argmin", "argmax") or (expr[0] == "func" and expr[1][0] in STEPS)
    ]
    seen = set[str]()
    while waiting:
        for expr in within(waiting.pop()):
            if expr[0] in ("sum", "avg", "prod") and task.may_be_fractional(expr[1][-1]):
                yield id(expr)
            elif expr[0] == "pvar_expr" and task.kinds.get(name := expr[1][0]) in INTERMEDIATE and name not in seen:
                seen.add(name)
                waiting.append(task.lifted.cpfs[name][1])


class _Layouts:
    def __init__(self, task: Task) -> None:
        self.task, self.orders = task, dict[int, Order]()
        self._intermediate: dict[str, Any] = {}

    def of(self, expr: Expr, scope: _Scope) -> Any:
        """An array with the axes of the simulator's, in the same order in memory."""
        if expr[0] == "pvar_expr":
            return self._reference(expr[1][0], expr[1][1] or (), scope)
        inside = list(parts(expr[1]))
        typed = [part for part in inside if part[0] == "typed_var"]
        inner = [*scope, *(parameter for _, parameter in typed)]
        operands = [self.of(part, inner) for part in inside if part[0] != "typed_var"]
        if not operands or (expr[0] == "randomvar" and "Delta" not in expr[1][0]):
            return self._fresh([kind for _, kind in scope])
        array = functools.reduce(np.maximum, (np.asarray(1 * operand) for operand in operands))
        if typed:
            self.orders[id(expr)] = self._order(array, typed, len(scope))
        return array.max(axis=tuple(range(len(scope), len(inner))))

    def _order(self, array: Any, typed: Sequence[Any], outer: int) -> Order:
        axes, run = sorted(range(array.ndim), key=lambda axis: -array.strides[axis]), 1
        for axis in reversed(axes):
            if axis >= outer:
                run *= len(self.task.objects[typed[axis - outer][1][1]])
            elif array.shape[axis] > 1:
                break
        return Order([typed[axis - outer] for axis in axes if axis >= outer], run)

    def _fresh(self, kinds: Sequence[str]) -> Any:
        return np.zeros([min(len(self.task.objects[kind]), 2) for kind in kinds], dtype=np.int8)

    def _reference(self, name: str, arguments: Sequence[Any], scope: _Scope) -> Any:
        task, whole = self.task, self._fresh([kind for _, kind in scope])
        if nested := [self.of(argument, scope) for argument in arguments if not isinstance(argument, str)]:
            return 1 * nested[0]
        if name not in task.kinds or not arguments:
            return np.broadcast_to(np.int8(0), whole.shape) if name in task.kinds or name[0] == "?" else whole
        if task.kinds[name] in INTERMEDIATE:
            if name not in self._intermediate:
                typed, definition = task.lifted.cpfs[name]
                self._intermediate[name] = self.of(definition, typed)
            stored = self._intermediate[name]
        else:
            stored = self._fresh(task.lifted.variable_params[name])
        strides = [
            sum(stride for stride, argument in zip(stored.strides, arguments, strict=True) if argument == parameter)
            for parameter, _ in scope
        ]
        return np.lib.stride_tricks.as_strided(stored, whole.shape, strides, writeable=False)
