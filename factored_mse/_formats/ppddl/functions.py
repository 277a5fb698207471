"""Arithmetic, on numbers and on the functions whose values :init gives, such as a table of tolls."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from fractions import Fraction

from ..._errors import quoted, suggestion
from .brackets import Form
from .syntax import Amount, AmountExpression, Atom, Binding, Entry, Undefined

OPERATORS = ("+", "-", "*", "/")


def operands(form: Form) -> list[Form]:
    found = form.items[1:]
    if (form.head == "-" and len(found) not in (1, 2)) or (form.head == "/" and len(found) != 2):
        raise form.instead_of(f"({form.head} NUMBER NUMBER)")
    return found


def constant(form: Form) -> Fraction:
    """A number, or arithmetic on numbers."""
    if (number := form.number) is not None:
        return number
    if form.head not in OPERATORS:
        raise form.instead_of("a number")
    if (number := _calculated(form, [constant(item) for item in operands(form)])) is None:
        raise form.error(f"{quoted(form.spelt())} divides by zero")
    return number


def _calculated(form: Form, numbers: Sequence[Fraction]) -> Fraction | None:
    """None for a division by zero."""
    match form.head, numbers:
        case "+", _:
            number = sum(numbers, Fraction(0))
        case "*", _:
            number = math.prod(numbers, start=Fraction(1))
        case "-", [only]:
            number = -only
        case "-", [first, second]:
            number = first - second
        case "/", [first, second] if second:
            number = first / second
        case _:
            return None
    if max(abs(number.numerator), number.denominator) > 1e150:
        raise form.instead_of("arithmetic with a value of moderate size")
    return number


class Functions:
    """A function's values are read when one is first needed, so those of an unused function can be anything."""

    def __init__(self, assignments: Sequence[Form], objects: Collection[str], changing: Collection[str]) -> None:
        self._objects, self._changing = objects, changing
        self._written = defaultdict[str, list[Form]](list)
        for form in assignments:
            target, _ = form.arguments("FLUENT", "NUMBER")
            self._written[target.word or target.head].append(form)
        self._tables: dict[str, dict[Atom, Fraction]] = {}

    def value(self, amount: Amount, binding: Binding) -> Fraction | Undefined:
        if isinstance(amount, Entry):
            atom = tuple(binding.get(word, word) for word in amount.atom)
            if (number := self._table(amount).get(atom)) is None:
                return Undefined(amount.form, f"({' '.join(atom)}), which has no value in :init")
            return number
        if not isinstance(amount, AmountExpression):
            return amount
        numbers = []
        for operand in amount.operands:
            if isinstance(value := self.value(operand, binding), Undefined):
                return value
            numbers.append(value)
        if (number := _calculated(amount.form, numbers)) is None:
            return Undefined(amount.form, f"{amount.form.spelt(binding)}, which divides by zero")
        return number

    def _table(self, entry: Entry) -> dict[Atom, Fraction]:
        name, arity = entry.atom[0], len(entry.atom) - 1
        if name in self._tables:
            return self._tables[name]
        if name in self._changing:
            raise entry.form.error(
                f"the numeric fluent {quoted(name)} is not supported here: actions change it, "
                "and an amount can only use functions that keep their values from :init"
            )
        table = self._tables[name] = {}
        for form in self._written[name]:
            _, target, written = form.items
            if len(target.items[1:]) != arity:
                raise target.instead_of(f"{name} with {arity} argument{'s' * (arity != 1)}")
            for item in target.items[1:]:
                if item.word not in self._objects:
                    raise item.error(f"there is no object {quoted(item.spelt())}{suggestion(item.word, self._objects)}")
            number = constant(written)
            if table.setdefault((name, *(item.word for item in target.items[1:])), number) != number:
                raise form.error(f"{quoted(target.spelt())} is given two different values")
        return table
