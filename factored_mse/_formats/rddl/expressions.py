"""From RDDL's expressions to diagrams."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from pyRDDLGym.core.parser.expr import Expression

from ..._diagrams import Add, Manager
from ..._errors import ModelError, quoted, suggestion
from ..._limits import checkpoint
from . import rounding
from .faults import Fault
from .ordering import Reordered, alternatives, arranged
from .syntax import Divisor, Expr, cases, within
from .task import INTERMEDIATE, Binding, Fluent, Task, ground_fluent
from .values import BINARY, UNARY, Arithmetic, Value

_AGGREGATIONS = {"sum": "+", "avg": "+", "prod": "*", "min": "min", "max": "max", "forall": "^", "exists": "|"}
_LOGICAL = ("^", "|", "<=>")
_DECISIVE = {"^": 0, "*": 0, "|": 1}
"""The operand that makes the others not matter."""
_RANDOM_NUMBER = "a random intermediate fluent must be Boolean or enumerated, or an int that the next state depends on"
_FEW_NODES = 5_000
"""No other order is tried for a diagram as small as this."""
_GAIN = 4
"""Another order must make a diagram so many times smaller."""


class Escape(NamedTuple):
    """An outcome of an int fluent that is not among its values."""

    probability: Add
    value: Add


class Compiler:
    """`fluents` are the manager's variables, and `known` has the value of each state and action fluent. `variables`
    has a diagram variable for each next-state fluent and each random intermediate one, through which other expressions
    see how its one draw came out. Any method raises `Reordered` if it finds that another order is far better.
    """

    def __init__(
        self,
        task: Task,
        manager: Manager,
        fluents: Sequence[Fluent],
        known: Mapping[Fluent, Add],
        variables: Mapping[Fluent, int],
    ) -> None:
        self.task, self.manager, self.variables = task, manager, variables
        self._watch = _Watch(task, manager, fluents, known, variables, _FEW_NODES)
        self.arithmetic = Arithmetic(manager, self._watch)
        self.tables: dict[int, Add] = {}
        """The CPT of each of `variables` that has been compiled, with parents before their children."""
        self.escapes: dict[Fluent, list[Escape]] = {}
        """Their probability is missing from the fluent's CPT."""
        self.close_calls: list[str] = []
        """The places where a result hangs on rounding."""
        self._orders, self._rounds_as_simulator = rounding.orders(task), True
        self._known = {fluent: (value, list[Fault]()) for fluent, value in known.items()}

    @contextmanager
    def compiling(self, subject: str) -> Iterator[None]:
        """Name the subject in the errors and faults of the enclosed work."""
        faults = self.arithmetic.faults
        first, first_call = len(faults), len(self.close_calls)
        try:
            yield
        except ModelError as error:
            raise ModelError(f"{subject}: {error}") from None
        except OverflowError:
            raise ModelError(f"{subject}: a number is too large") from None
        faults[first:] = [Fault(f"{subject}: {complaint}", where) for complaint, where in faults[first:]]
        self.close_calls[first_call:] = [f"{subject}: {call}" for call in self.close_calls[first_call:]]

    def fluent(self, fluent: Fluent) -> Add:
        if fluent not in self._known:
            if fluent.name in self.task.given:
                return self.manager.constant(self.task.given_number(fluent))
            faults = self.arithmetic.faults
            first = len(faults)
            with self.compiling(self.task.name(fluent)):
                value = self._defined(fluent)
            self._known[fluent] = value, list(dict.fromkeys(faults[first:]))
            del faults[first:]
        value, own_faults = self._known[fluent]
        self.arithmetic.faults += own_faults
        return value

    def tabulate(self, fluent: Fluent) -> None:
        """Add to `tables` the CPT of one of `variables` that is also `known`."""
        with self.compiling(self.task.name(fluent)):
            self._defined(fluent)

    def _defined(self, fluent: Fluent) -> Add:
        task, manager = self.task, self.manager
        value = self.value(*task.definition(fluent))
        if task.is_finite(fluent) and task.numbers(fluent) == (1, 0):
            self.arithmetic.boolean(value, "its value")
        self._check_int(fluent, value)
        if fluent not in self.variables:
            if isinstance(value, dict):
                raise ModelError(_RANDOM_NUMBER)
            return value
        variable, numbers = self.variables[fluent], task.numbers(fluent)
        drawn = manager.table([variable], numbers)
        if isinstance(value, dict):
            self.tables[variable] = manager.branch(variable, [value.get(v, manager.zero) for v in numbers])
            escapes = [Escape(value[v], manager.constant(v)) for v in sorted(value.keys() - numbers)]
        else:
            self.tables[variable] = value.equals(drawn)
            leaves = value.leaves()
            outside = value.map_leaves(leaves, np.isin(leaves, numbers, invert=True).astype(float))
            escapes = [] if outside.is_zero else [Escape(outside, value)]
        if escapes:
            if not task.is_int(fluent):
                raise ModelError("its value can be outside its type")
            self.escapes[fluent] = escapes
        return drawn if isinstance(value, dict) else value

    def _check_int(self, fluent: Fluent, value: Value) -> None:
        """The simulator does not round an int: it stops with an error."""
        if self.task.is_int(fluent) and not rounding.is_whole(value):
            arithmetic = self.arithmetic
            fraction = arithmetic.mean(arithmetic.binary("fmod", value, self.manager.one))
            complaint = "it is an int, so it needs round[...] or floor[...], as its value is not a whole number"
            arithmetic.fault(complaint, 1 - fraction.equals(0))

    def condition(self, expr: Expr, binding: Binding) -> Add:
        value = self.arithmetic.boolean(self.value(expr, binding), "it")
        if isinstance(value, dict):
            raise ModelError("it must not be random")
        return value

    def watch_joined(self, f: Add, operator: str, constraints: Sequence[tuple[str, Expr]]) -> None:
        """For a diagram that the caller builds up from these constraints."""
        self._watch.open.append((Expression((operator, tuple(expr for _, expr in constraints))), {}))
        self._watch(f)
        self._watch.open.pop()

    def conjuncts(self, expr: Expr, binding: Binding) -> Iterator[tuple[Expr, Binding]]:
        """The smallest parts that must all hold. The whole may have a far larger diagram."""
        if expr[0] == "forall":
            *typed, body = expr[1]
            for inner in self.task.bindings(typed, binding):
                yield from self.conjuncts(body, inner)
        else:
            yield expr, binding

    def terms(self, expr: Expr, binding: Binding, scale: float = 1.0) -> Iterator[tuple[Add, Expr]]:
        """The additive terms, each averaged over its draws, with the text that it grounds. Factors go into each."""
        operator, operands = expr[0], expr[1]
        if operator in ("+", "-"):
            for operand in operands[:-1]:
                yield from self.terms(operand, binding, scale)
            yield from self.terms(operands[-1], binding, -scale if operator == "-" else scale)
        elif operator in ("sum", "avg"):
            *typed, body = operands
            count = sum(1 for _ in self.task.bindings(typed, binding)) if operator == "avg" else 1
            for inner in self.task.bindings(typed, binding):
                yield from self.terms(body, inner, scale / count)
        elif operator == "*" and len(operands) == 2 and (factor := self.constant(operands[0], binding)):
            yield from self.terms(operands[1], binding, scale * factor)
        elif operator in ("*", "/") and len(operands) == 2 and (factor := self.constant(operands[1], binding)):
            yield from self.terms(operands[0], binding, scale * factor if operator == "*" else scale / factor)
        elif operator == "pvar_expr" and (quantity := self._quantity(operands[0], operands[1] or (), binding)):
            with self.compiling(self.task.name(quantity)):
                definition, inner = self.task.definition(quantity)
                if self.task.is_int(quantity) and self.task.may_be_fractional(definition):
                    self._check_int(quantity, self.value(definition, inner))
                yield from self.terms(definition, inner, scale)
        elif not (term := self.arithmetic.mean(self.value(expr, binding)) * scale).is_zero:
            yield term, expr

    def _quantity(self, name: str, arguments: Sequence[Any], binding: Binding) -> Fluent | None:
        """The numeric intermediate fluent that this names, if it names one."""
        if self.task.kinds.get(name) not in INTERMEDIATE or not all(isinstance(a, str) for a in arguments):
            return None
        fluent = ground_fluent(name, arguments, binding)
        return None if self.task.is_finite(fluent) else fluent

    def constant(self, expr: Expr, binding: Binding) -> float | None:
        """Its value, if it has one and the non-fluents decide it."""
        if not self.task.is_constant(expr):
            return None
        value, faults = self._apart(expr, binding)
        return None if faults else self.arithmetic.mean(value).at([])

    def _apart(self, expr: Expr, binding: Binding) -> tuple[Value, list[Fault]]:
        """The value with its faults, which are not noted."""
        faults = self.arithmetic.faults
        first, value = len(faults), self.value(expr, binding)
        own, faults[first:] = faults[first:], []
        return value, own

    def value(self, expr: Expr, binding: Binding) -> Value:
        arithmetic, operator, operands = self.arithmetic, expr[0], expr[1]
        self._watch.open.append((expr, binding))
        try:
            match operator:
                case "pvar_expr":
                    return self._reference(operands[0], operands[1] or (), binding)
                case "number" | "boolean":
                    return self.manager.constant(float(operands))
                case "~":
                    operand = arithmetic.boolean(self.value(operands[0], binding), "the operand of ~")
                    return arithmetic.binary("-", self.manager.one, operand)
                case "+" | "-" if len(operands) == 1:
                    return arithmetic.binary(operator, self.manager.zero, self.value(operands[0], binding))
                case "+" | "-" | "*" | "/" | "^" | "&" | "|" | "<=>":
                    return self._folded("^" if operator == "&" else operator, [(e, binding) for e in operands])
                case "=>":
                    return self._folded("|", [(e, binding) for e in operands], implies=True)
                case _ if operator in rounding.COMPARISONS:
                    left, right = self.value(operands[0], binding), self.value(operands[1], binding)
                    self._note_close_call(expr, operator, left, right)
                    return arithmetic.binary(operator, left, right)
                case "if":
                    return self._if(*cases(expr), binding)
                case "switch":
                    return self._switch(operands[0], operands[1:], binding)
                case "func":
                    return self._function(expr, [self.value(e, binding) for e in operands[1]])
                case "randomvar":
                    return self._draw(operands[0], operands[1], binding)
                case "argmin" | "argmax":
                    return self._best(operator, operands, binding)
                case _ if operator in _AGGREGATIONS:
                    *typed, body = operands
                    order = self._orders.get(id(expr))
                    groundings = ((body, b) for b in self.task.bindings(order.typed if order else typed, binding))
                    if order and operator != "prod":
                        total = self._sum([self.value(*grounding) for grounding in groundings], order.run)
                    else:
                        total = self._folded(_AGGREGATIONS[operator], groundings)
                    if operator != "avg":
                        return total
                    count = sum(1 for _ in self.task.bindings(typed, binding))
                    return arithmetic.binary("/", total, self.manager.constant(count))
        finally:
            self._watch.open.pop()
        construct = {"randomvector": operands[0], "pyfunc": f"the external function ${operands[0]}"}
        raise ModelError(f"{construct.get(operator, operator)} is not supported")

    def _folded(self, operator: str, operands: Iterable[tuple[Expr, Binding]], *, implies: bool = False) -> Value:
        """From left to right. Any operand guards the others, as in 1 / n < x ^ n > 0. `implies` negates the first."""
        arithmetic, manager, decisive = self.arithmetic, self.manager, _DECISIVE.get(operator)
        first, evaluated = len(arithmetic.faults), list[tuple[Value, list[Fault]]]()
        total: Value | None = None
        for expr, binding in operands:
            checkpoint()
            own, divides = len(arithmetic.faults), isinstance(expr, Divisor)
            operand = self.value(expr[1][1] if divides else expr, binding)
            if operator in _LOGICAL:
                arithmetic.boolean(operand, f"an operand of {'=>' if implies else operator}")
            if total is None:
                total = operand = arithmetic.binary("-", manager.one, operand) if implies else operand
            else:
                total = arithmetic.binary("/" if divides else operator, total, operand)
            if decisive is not None and not divides:
                evaluated.append((operand, arithmetic.faults[own:]))
                if total == (manager.one if decisive else manager.zero) and len(arithmetic.faults) == first:
                    break
        if decisive is not None and len(arithmetic.faults) > first:
            matters = manager.one
            for operand, faults in evaluated:  # One that has no value guards nothing.
                undecided = arithmetic.mean(arithmetic.binary("~=", operand, manager.constant(decisive)))
                matters *= 1 - manager.sum([undecided, *(fault.where for fault in faults)]).equals(0)
            arithmetic.excuse(first, matters)
        assert total is not None, "every type has an object"
        return total

    def _sum(self, terms: Sequence[Value], run: int) -> Value:
        if run > 1 and not all(map(rounding.is_whole, terms)):
            try:
                return rounding.total(self.arithmetic, terms, run)
            except rounding.TooLarge:
                self._rounds_as_simulator = False
        return functools.reduce(functools.partial(self.arithmetic.binary, "+"), terms)

    def _note_close_call(self, expr: Expr, name: str, a: Value, b: Value) -> None:
        if self.close_calls or (rounding.is_whole(a) and rounding.is_whole(b)):
            return
        cancels = any(e[0] in ("+", "-", "sum", "avg") for e in within(expr))
        if pair := rounding.close_call(a, b, least=float(cancels), ties=not self._rounds_as_simulator):
            self.close_calls.append(f"the result of {name} hangs on rounding, where {pair[0]!r} meets {pair[1]!r}")

    def _if(self, conditions: Sequence[Expr], branches: Sequence[Expr], binding: Binding) -> Value:
        """The first branch whose condition holds, or else the last. A loop, as there may be thousands."""
        arithmetic, open_cases, last = self.arithmetic, [], branches[-1]
        for condition, branch in zip(conditions, branches, strict=False):
            checkpoint()
            test, faults = self._apart(condition, binding)
            arithmetic.boolean(test, "the condition of an if")
            if test == self.manager.one and not faults:
                last = branch
                break
            open_cases.append((test, faults, branch))
        first = len(arithmetic.faults)
        result = self.value(last, binding)
        for test, faults, branch in reversed(open_cases):
            later, arithmetic.faults[first:] = arithmetic.faults[first:], faults

            def chosen(holds: float, branch: Expr = branch, rest: Value = result, later: list[Fault] = later) -> Value:
                if holds:
                    return self.value(branch, binding)
                arithmetic.faults += later
                return rest

            result = arithmetic.given(test, chosen)
        return result

    def _reference(self, name: str, arguments: Sequence[Any], binding: Binding) -> Value:
        task = self.task
        if name not in task.kinds:
            return self.manager.constant(task.index[binding.get(name) or name.removeprefix("@")])
        for i, argument in enumerate(arguments):
            if not isinstance(argument, str):
                return self._nested(name, arguments, i, binding)
        return self.fluent(ground_fluent(name, arguments, binding))

    def _nested(self, name: str, arguments: Sequence[Any], i: int, binding: Binding) -> Value:
        """A fluent whose argument i is an expression, as in COST(gear)."""
        objects = self.task.objects[self.task.lifted.variable_params[name][i]]
        return self.arithmetic.given(
            self.value(arguments[i], binding),
            lambda v: self._reference(name, [*arguments[:i], objects[int(v)], *arguments[i + 1 :]], binding),
        )

    def _switch(self, subject: Expr, listed: Sequence[Any], binding: Binding) -> Value:
        branches = {self._index(case[0]): case[1] for kind, case in listed if kind == "case"}
        default = next((case for kind, case in listed if kind == "default"), None)
        return self.arithmetic.given(
            self.value(subject, binding), lambda v: self.value(branches.get(int(v), default), binding)
        )

    def _index(self, literal: Any) -> int:
        return self.task.index[(literal if isinstance(literal, str) else literal[1][0]).removeprefix("@")]

    def _function(self, expr: Expr, arguments: Sequence[Value]) -> Value:
        name = expr[1][0]
        if name not in UNARY and name not in BINARY:
            raise ModelError(f"there is no function {quoted(name)}{suggestion(name, [*UNARY, *BINARY])}")
        if len(arguments) != (wanted := 1 if name in UNARY else 2):
            raise ModelError(f"{name} takes {'one argument' if wanted == 1 else 'two arguments'}, not {len(arguments)}")
        if name in rounding.STEPS and name in UNARY:
            self._note_close_call(expr, name, arguments[0], self._nearest_jump(name, arguments[0]))
        return self.arithmetic.unary(name, *arguments) if name in UNARY else self.arithmetic.binary(name, *arguments)

    def _nearest_jump(self, name: str, x: Value) -> Value:
        if name == "round":
            return self.arithmetic.binary("+", self.arithmetic.unary("floor", x), self.manager.constant(0.5))
        return self.manager.zero if name == "sgn" else self.arithmetic.unary("round", x)

    def _draw(self, name: str, operands: Sequence[Any], binding: Binding) -> Value:
        match name:
            case "KronDelta" | "DiracDelta":
                return self.value(operands[0], binding)
            case "Bernoulli":
                return self.arithmetic.bernoulli(self.value(operands[0], binding))
            case "Discrete" | "UnnormDiscrete":
                listed = {self._index(literal): expr for _, (literal, expr) in operands[1:]}
                weights = [self.value(listed[i], binding) for i in range(len(listed))]
            case "Discrete(p)" | "UnnormDiscrete(p)":
                *typed, (body,) = operands
                weights = [self.value(body, inner) for inner in self.task.bindings(typed, binding)]
            case _:
                raise ModelError(f"the {name} distribution is not supported, only Bernoulli, Discrete and KronDelta")
        return self.arithmetic.discrete(weights, any_sum=name.startswith("Unnorm"))

    def _best(self, operator: str, operands: Sequence[Any], binding: Binding) -> Add:
        """Among equals, the first."""
        *typed, body = operands
        values = [self.value(body, inner) for inner in self.task.bindings(typed, binding)]
        if any(isinstance(value, dict) for value in values):
            raise ModelError(f"{operator} of a random expression is not supported")
        best, *others = (self.arithmetic.mean(value) * (1 if operator == "argmax" else -1) for value in values)
        place = self.manager.zero
        for i, value in enumerate(others, 1):
            place, best = place.maximum(best.below(value) * i), best.maximum(value)
        return place


class _TooLarge(Exception):
    pass


@dataclass
class _Watch:
    """Where a diagram swells, compiles the innermost expression in other orders, as far as it stays much smaller."""

    task: Task
    manager: Manager
    fluents: Sequence[Fluent]
    known: Mapping[Fluent, Add]
    variables: Mapping[Fluent, int]
    most: int
    """The size past which other orders are tried, or a trial is given up."""
    open: list[tuple[Expr, Binding]] = field(default_factory=list)
    """The expressions that are being compiled, the outermost first."""
    is_trial: bool = False

    def __call__(self, f: Add) -> None:
        if (size := f.size()) <= self.most or not self.open:
            return
        if self.is_trial:
            raise _TooLarge
        expr, binding = self.open[-1]
        for leading in alternatives(self.task, self._trial(self.task.leading, size).constant, expr, binding):
            # A fault of the model is left for the real compilation, which knows its place.
            with suppress(_TooLarge, ModelError):
                self._trial(leading, size // _GAIN).value(expr, binding)
                self.task.leading = leading
                raise Reordered
        self.most = _GAIN * size

    def _trial(self, leading: Sequence[Fluent], most: int) -> Compiler:
        old, order = self.manager, arranged(self.fluents, self.manager.order, leading)
        manager = Manager(old.arities[: old.n], order=order, selector_arity=old.arities[old.selector])
        known = dict(zip(self.known, manager.transfer(list(self.known.values())), strict=True))
        trial = Compiler(self.task, manager, self.fluents, known, self.variables)
        trial._watch.most, trial._watch.is_trial = most, True
        return trial
