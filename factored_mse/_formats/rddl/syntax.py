"""Walking pyRDDLGym's expressions, and rewriting those that its checks would refuse or could not recurse through."""

from collections.abc import Iterator, Sequence
from typing import Any

from pyRDDLGym.core.parser.expr import Expression

from ..._limits import checkpoint

Expr = Any
"""pyRDDLGym's expression: an operator at [0], and its operands at [1]."""

_LONG = 32
_CHAINS = {"+": "+", "-": "+", "*": "*", "/": "*", "^": "^", "&": "^", "|": "|", "<=>": "<=>"}


class Divisor(Expression):  # type: ignore[misc]
    """1 / x in a flattened product. Dividing by x itself rounds as the text does."""


def parts(operands: Any) -> Iterator[Any]:
    """The expressions and the typed parameters among the operands, however they are packed."""
    if isinstance(operands, Expression) or (isinstance(operands, tuple) and operands[:1] == ("typed_var",)):
        yield operands
    elif isinstance(operands, tuple | list):
        for operand in operands:
            yield from parts(operand)


def within(expr: Expr) -> Iterator[Expr]:
    """The expression and all inside it. Each may be rewritten before the walk goes into it."""
    waiting = [expr]
    while waiting:
        yield (expr := waiting.pop())
        waiting += parts(expr[1])


def roots(domain: Any) -> list[Expr]:
    constraints = [*domain.preconds, *domain.constraints, *domain.invariants, *domain.terminals]
    return [*(cpf.expr for cpf in domain.cpfs[1]), domain.reward, *constraints]


def cases(expr: Expr) -> tuple[Sequence[Expr], Sequence[Expr]]:
    """The conditions of an `if`, and its branches, of which there is one more."""
    return getattr(expr, "else_ifs", None) or (expr[1][:1], expr[1][1:])


def rewrite(domain: Any) -> None:
    """Make long chains shallow, and give each value that a Discrete leaves out the probability 0."""
    enumerated = {name: values for name, values in domain.types if values != "object"}
    for root in roots(domain):
        for expr in within(root):
            checkpoint()
            if expr[0] in _CHAINS:
                _flatten(expr)
            elif expr[0] == "if":
                _balance(expr)
            elif expr[0] == "randomvar" and expr[1][0] in ("Discrete", "UnnormDiscrete"):
                name, (kind, *listed) = expr[1]
                given = {literal.removeprefix("@") for _, (literal, _) in listed}
                rest = [value for value in enumerated.get(kind[1], ()) if value.removeprefix("@") not in given]
                zeros = [("lconst", (value, Expression(("number", 0)))) for value in rest]
                expr._expr = ("randomvar", (name, (kind, *listed, *zeros)))


def _flatten(expr: Expr) -> None:
    """A chain such as a + b - c + ... is parsed as deep as it is long. It becomes one operator of many operands."""
    operator, first, later = _CHAINS[expr[0]], expr, []
    while _CHAINS.get(first[0]) == operator and len(first[1]) == 2:
        sign, (first, operand) = first[0], first[1]
        if sign == "-":
            operand = Expression(("-", (operand,)))
        elif sign == "/":
            operand = Divisor(("/", (Expression(("number", 1)), operand)))
        later.append(operand)
    if len(later) > _LONG:
        expr._expr = (operator, (first, *reversed(later)))


def _balance(expr: Expr) -> None:
    """A long chain of else-ifs is kept as lists. pyRDDLGym sees the same parts as a balanced tree, only to check."""
    conditions, branches, last = [], [], expr
    while last[0] == "if" and not hasattr(last, "else_ifs"):
        condition, branch, last = last[1]
        conditions.append(condition)
        branches.append(branch)
    branches.append(last)

    def tree(low: int, high: int) -> Expr:
        if low == high:
            return branches[low]
        middle = (low + high) // 2
        node = Expression(("if", (conditions[middle], tree(low, middle), tree(middle + 1, high))))
        node.else_ifs = None  # so that the walk does not take it for a chain
        return node

    if len(conditions) > _LONG:
        expr._expr, expr.else_ifs = tree(0, len(conditions))[:], (conditions, branches)
