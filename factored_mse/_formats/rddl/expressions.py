"""From RDDL's expressions to diagrams."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from ..._diagrams import Add, Manager
from ..._errors import ModelError, quoted, suggestion
from ..._limits import checkpoint
from .faults import Fault
from .task import INTERMEDIATE, Binding, Expr, Fluent, Task
from .values import BINARY, UNARY, Arithmetic, Value

_AGGREGATIONS = {"sum": "+", "avg": "+", "prod": "*", "min": "min", "max": "max", "forall": "^", "exists": "|"}
_LOGICAL = ("^", "|", "=>", "<=>")
_DECISIVE = {"^": 0, "*": 0, "=>": 0, "|": 1}
"""The left operand after which the right one is not looked at."""


class Compiler:
    """`known` has the value of each state and action fluent. `variables` has a diagram variable for each next-state
    fluent and each random intermediate one, through which other expressions see how its one draw came out.
    """

    def __init__(
        self, task: Task, manager: Manager, known: Mapping[Fluent, Add], variables: Mapping[Fluent, int]
    ) -> None:
        self.task, self.manager, self.variables = task, manager, variables
        self.arithmetic = Arithmetic(manager)
        self.tables: dict[int, Add] = {}
        """The CPT of each of `variables` that has been compiled, with parents before their children."""
        self._known = {fluent: (value, list[Fault]()) for fluent, value in known.items()}

    @contextmanager
    def compiling(self, subject: str) -> Iterator[None]:
        """Name the subject in the errors and faults of the enclosed work."""
        faults = self.arithmetic.faults
        first = len(faults)
        try:
            yield
        except ModelError as error:
            raise ModelError(f"{subject}: {error}") from None
        except OverflowError:
            raise ModelError(f"{subject}: a number is too large") from None
        faults[first:] = [Fault(f"{subject}: {complaint}", where) for complaint, where in faults[first:]]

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

    def _defined(self, fluent: Fluent) -> Add:
        task, manager = self.task, self.manager
        value = self.value(*task.definition(fluent))
        if task.is_finite(fluent) and task.numbers(fluent) == (1, 0):
            self.arithmetic.boolean(value, "its value")
        if fluent not in self.variables:
            if isinstance(value, dict):
                raise ModelError("a random intermediate fluent must be Boolean or enumerated, not int or real")
            return value
        variable, outcomes = self.variables[fluent], self.arithmetic.outcomes(value)
        if not set(outcomes) <= set(task.numbers(fluent)):
            raise ModelError("its value can be outside its type")
        self.tables[variable] = manager.branch(variable, [outcomes.get(v, manager.zero) for v in task.numbers(fluent)])
        return manager.table([variable], task.numbers(fluent)) if isinstance(value, dict) else value

    def condition(self, expr: Expr, binding: Binding) -> Add:
        value = self.arithmetic.boolean(self.value(expr, binding), "it")
        if isinstance(value, dict):
            raise ModelError("it must not be random")
        return value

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
            if len(operands) == 2:
                yield from self.terms(operands[0], binding, scale)
            yield from self.terms(operands[-1], binding, -scale if operator == "-" else scale)
        elif operator in ("sum", "avg"):
            *typed, body = operands
            count = sum(1 for _ in self.task.bindings(typed, binding)) if operator == "avg" else 1
            for inner in self.task.bindings(typed, binding):
                yield from self.terms(body, inner, scale / count)
        elif operator == "*" and (factor := self._constant(operands[0], binding)):
            yield from self.terms(operands[1], binding, scale * factor)
        elif operator in ("*", "/") and (factor := self._constant(operands[1], binding)):
            yield from self.terms(operands[0], binding, scale * factor if operator == "*" else scale / factor)
        elif operator == "pvar_expr" and (quantity := self._quantity(operands[0], operands[1] or (), binding)):
            with self.compiling(self.task.name(quantity)):
                yield from self.terms(*self.task.definition(quantity), scale)
        elif not (term := self.arithmetic.mean(self.value(expr, binding)) * scale).is_zero:
            yield term, expr

    def _quantity(self, name: str, arguments: Sequence[Any], binding: Binding) -> Fluent | None:
        """The numeric intermediate fluent that this names, if it names one."""
        if self.task.kinds.get(name) not in INTERMEDIATE or not all(isinstance(a, str) for a in arguments):
            return None
        fluent = _bound(name, arguments, binding)
        return None if self.task.is_finite(fluent) else fluent

    def _constant(self, expr: Expr, binding: Binding) -> float | None:
        if not self.task.is_constant(expr):
            return None
        return self.arithmetic.mean(self.value(expr, binding)).at([])

    def value(self, expr: Expr, binding: Binding) -> Value:
        arithmetic, operator, operands = self.arithmetic, expr[0], expr[1]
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
            case "+" | "-" | "*" | "/" | "^" | "&" | "|" | "=>" | "<=>" | "==" | "~=" | "<" | "<=" | ">" | ">=":
                return self._folded("^" if operator == "&" else operator, [(e, binding) for e in operands])
            case "if":
                test = arithmetic.boolean(self.value(operands[0], binding), "the condition of an if")
                return arithmetic.given(test, lambda holds: self.value(operands[1 if holds else 2], binding))
            case "switch":
                return self._switch(operands[0], operands[1:], binding)
            case "func":
                return self._function(operands[0], [self.value(e, binding) for e in operands[1]])
            case "randomvar":
                return self._draw(operands[0], operands[1], binding)
            case "argmin" | "argmax":
                return self._best(operator, operands, binding)
            case _ if operator in _AGGREGATIONS:
                *typed, body = operands
                total = self._folded(_AGGREGATIONS[operator], ((body, b) for b in self.task.bindings(typed, binding)))
                if operator != "avg":
                    return total
                count = sum(1 for _ in self.task.bindings(typed, binding))
                return arithmetic.binary("/", total, self.manager.constant(count))
        construct = {"randomvector": operands[0], "pyfunc": f"the external function ${operands[0]}"}
        raise ModelError(f"{construct.get(operator, operator)} is not supported")

    def _folded(self, operator: str, operands: Iterable[tuple[Expr, Binding]]) -> Value:
        """From left to right, so that an operand guards those after it, as in n > 0 ^ 1 / n < x."""
        arithmetic, decisive = self.arithmetic, _DECISIVE.get(operator)
        total: Value | None = None
        for expr, binding in operands:
            checkpoint()
            first, operand = len(arithmetic.faults), self.value(expr, binding)
            if operator in _LOGICAL:
                arithmetic.boolean(operand, f"an operand of {operator}")
            if total is None:
                total = operand
            else:
                if decisive is not None and arithmetic.faults[first:]:
                    undecided = arithmetic.binary("~=", total, self.manager.constant(decisive))
                    arithmetic.excuse(first, arithmetic.mean(undecided))
                total = arithmetic.binary(operator, total, operand)
                if operator == "=>":
                    break
            if decisive is not None and total == (self.manager.one if decisive else self.manager.zero):
                return self.manager.one if operator == "=>" else total
        assert total is not None, "every type has an object"
        return total

    def _reference(self, name: str, arguments: Sequence[Any], binding: Binding) -> Value:
        task = self.task
        if name not in task.kinds:
            return self.manager.constant(task.index[binding.get(name) or name.removeprefix("@")])
        for i, argument in enumerate(arguments):
            if not isinstance(argument, str):
                return self._nested(name, arguments, i, binding)
        return self.fluent(_bound(name, arguments, binding))

    def _nested(self, name: str, arguments: Sequence[Any], i: int, binding: Binding) -> Value:
        """A fluent whose argument i is an expression, as in COST(gear)."""
        objects = self.task.objects[self.task.lifted.variable_params[name][i]]
        return self.arithmetic.given(
            self.value(arguments[i], binding),
            lambda v: self._reference(name, [*arguments[:i], objects[int(v)], *arguments[i + 1 :]], binding),
        )

    def _switch(self, subject: Expr, cases: Sequence[Any], binding: Binding) -> Value:
        branches = {self._index(case[0]): case[1] for kind, case in cases if kind == "case"}
        default = next((case for kind, case in cases if kind == "default"), None)
        return self.arithmetic.given(
            self.value(subject, binding), lambda v: self.value(branches.get(int(v), default), binding)
        )

    def _index(self, literal: Any) -> int:
        return self.task.index[(literal if isinstance(literal, str) else literal[1][0]).removeprefix("@")]

    def _function(self, name: str, arguments: Sequence[Value]) -> Value:
        if name not in UNARY and name not in BINARY:
            raise ModelError(f"there is no function {quoted(name)}{suggestion(name, [*UNARY, *BINARY])}")
        if len(arguments) != (wanted := 1 if name in UNARY else 2):
            raise ModelError(f"{name} takes {'one argument' if wanted == 1 else 'two arguments'}, not {len(arguments)}")
        return self.arithmetic.unary(name, *arguments) if name in UNARY else self.arithmetic.binary(name, *arguments)

    def _draw(self, name: str, operands: Sequence[Any], binding: Binding) -> Value:
        match name:
            case "KronDelta" | "DiracDelta":
                return self.value(operands[0], binding)
            case "Bernoulli":
                return self.arithmetic.bernoulli(self.value(operands[0], binding))
            case "Discrete" | "UnnormDiscrete":
                cases = {self._index(literal): expr for _, (literal, expr) in operands[1:]}
                weights = [self.value(cases[i], binding) for i in range(len(cases))]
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


def _bound(name: str, arguments: Sequence[str], binding: Binding) -> Fluent:
    return Fluent(name, tuple(binding.get(argument) or argument.removeprefix("@") for argument in arguments))
