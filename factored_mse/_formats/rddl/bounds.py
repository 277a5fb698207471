"""The least and greatest values that the constraints leave to each int fluent.

Each comparison that must hold is read as a linear inequality, sum of c * x <= 0, which bounds each of its fluents
given the bounds of the others. What is not linear is passed over, so a bound may be loose but is never too tight.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ..._diagrams import Manager
from ..._limits import checkpoint
from .expressions import Compiler
from .rounding import COMPARISONS
from .syntax import Expr
from .task import Binding, Fluent, Task, ground_fluent

_TRUTHS = (*COMPARISONS, "^", "&", "|", "~", "=>", "<=>", "forall", "exists")
_PASSES = 20
"""Bounds that still tighten after so many are left as they are."""
_SLACK = 1e-9


class Bounds(NamedTuple):
    low: float = -math.inf
    high: float = math.inf


_Summand = tuple[float, Fluent | Bounds]
"""A coefficient, times a fluent or a whole number of which only the bounds are known."""
_ONE, _TRUTH = Bounds(1, 1), Bounds(0, 1)


def bounds_of(task: Task) -> dict[Fluent, Bounds]:
    """For each int state or action fluent. A precondition cannot bound a state: it only leaves it with no action."""
    fluents = [*task.states, *task.actions]
    bounds = {fluent: Bounds() for fluent in fluents if task.is_int(fluent)}
    reader = _BoundsReader(task)
    for constraints, own in ((task.invariants + task.assertions, task.states), (task.action_constraints, task.actions)):
        if not (tightened := bounds.keys() & own):
            continue
        inequalities: list[Sequence[_Summand]] = []
        for subject, expr in constraints:
            with reader.compiler.compiling(subject):
                inequalities += reader.inequalities(expr, {})
        for _ in range(_PASSES):
            before = dict(bounds)
            for summands in inequalities:
                _tighten(bounds, summands, tightened)
            if bounds == before:
                break
    return bounds


def _tighten(bounds: dict[Fluent, Bounds], summands: Sequence[_Summand], fluents: Collection[Fluent]) -> None:
    """c * x <= -(the least that the other summands can be)."""
    checkpoint()
    least = [min(c * end for end in (bounds[x] if isinstance(x, Fluent) else x)) for c, x in summands]
    finite, endless = math.fsum(filter(math.isfinite, least)), least.count(-math.inf)
    for (c, x), own in zip(summands, least, strict=True):
        if isinstance(x, Fluent) and x in fluents and endless == (own == -math.inf):
            low, high = bounds[x]
            if math.isfinite(limit := ((0 if endless else own) - finite) / c):
                if c > 0:
                    bounds[x] = Bounds(low, min(high, math.floor(limit + _SLACK)))
                else:
                    bounds[x] = Bounds(max(low, math.ceil(limit - _SLACK)), high)


class _BoundsReader:
    def __init__(self, task: Task) -> None:
        self.task, self.compiler = task, Compiler(task, Manager([2]), (), {}, {})

    def inequalities(self, expr: Expr, binding: Binding) -> Iterator[Sequence[_Summand]]:
        """Sums that are at most 0 wherever the expression holds."""
        operator, operands = expr[0], expr[1]
        if operator == "forall":
            for conjunct in self.compiler.conjuncts(expr, binding):
                yield from self.inequalities(*conjunct)
        elif operator in ("^", "&"):
            for operand in operands:
                yield from self.inequalities(operand, binding)
        elif operator == "=>" and self.compiler.constant(operands[0], binding):
            yield from self.inequalities(operands[1], binding)
        elif operator in COMPARISONS:
            if operator in ("<", "<=", "=="):
                yield from self._at_most(operands[0], operands[1], binding, strictly=operator == "<")
            if operator in (">", ">=", "=="):
                yield from self._at_most(operands[1], operands[0], binding, strictly=operator == ">")

    def _at_most(self, small: Expr, large: Expr, binding: Binding, *, strictly: bool) -> Iterator[Sequence[_Summand]]:
        smalls = [(e, 1) for e in _arguments(small, "max")]
        if small[0] == "func" and small[1][0] == "abs":
            smalls = [(e, sign) for e in small[1][1] for sign in (1, -1)]
        for left, sign in smalls:
            for right in _arguments(large, "min"):
                fluents, others = defaultdict[Fluent, float](float), list[_Summand]()
                for c, x in (*self._summands(left, binding, sign), *self._summands(right, binding, -1)):
                    if isinstance(x, Fluent):
                        fluents[x] += c
                    else:
                        others.append((c, x))
                summands = [*((c, x) for x, c in fluents.items()), *others]
                gap = strictly and all(c % 1 == 0 for c, _ in summands)
                yield [(c, x) for c, x in (*summands, (float(gap), _ONE)) if c]

    def _summands(self, expr: Expr, binding: Binding, scale: float) -> Iterator[_Summand]:
        operator, operands, constant = expr[0], expr[1], self.compiler.constant
        if (number := constant(expr, binding)) is not None:
            yield scale * number, _ONE
        elif operator in ("+", "-"):
            for operand in operands[:-1]:
                yield from self._summands(operand, binding, scale)
            yield from self._summands(operands[-1], binding, -scale if operator == "-" else scale)
        elif operator == "sum":
            for inner in self.task.bindings(operands[:-1], binding):
                yield from self._summands(operands[-1], inner, scale)
        elif operator == "*" and len(operands) == 2 and (number := constant(operands[0], binding)) is not None:
            yield from self._summands(operands[1], binding, scale * number)
        elif operator == "*" and len(operands) == 2 and (number := constant(operands[1], binding)) is not None:
            yield from self._summands(operands[0], binding, scale * number)
        elif operator == "pvar_expr" and operands[0] in self.task.given and _is_plain(operands[1] or ()):
            fluent = ground_fluent(operands[0], operands[1] or (), binding)
            is_truth = self.task.lifted.variable_ranges[fluent.name] == "bool"
            yield scale, fluent if self.task.is_int(fluent) else _TRUTH if is_truth else Bounds()
        else:
            yield scale, _TRUTH if operator in _TRUTHS else Bounds()


def _is_plain(arguments: Sequence[object]) -> bool:
    return all(isinstance(argument, str) for argument in arguments)


def _arguments(expr: Expr, function: str) -> Sequence[Expr]:
    """Those of the function, if the expression calls it, or else the expression itself."""
    return list(expr[1][1]) if expr[0] == "func" and expr[1][0] == function else [expr]
