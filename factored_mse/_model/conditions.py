"""Conditions on the state, such as `place = home & ~(boots = wet | place = river)`.

A test is `x = a`, `x != a` or `x in (a, b)`, or on values that are numbers `<`, `<=`, `>` or `>=`.
`~` binds tightest, then `&`, then `|`. A name that holds a blank or an operator goes in double quotes.
"""

import operator
import re
from typing import NoReturn

from .._diagrams import Add, Manager
from .._errors import InputError, LimitError, ParseError, quoted
from .._limits import checkpoint
from .names import NUMBER, Names

MAX_DEPTH = 200

# RDDL's names hold brackets, as in running(c1): an argument list that touches a name belongs to it.
_TOKEN = re.compile(r'"[^"]*"|!=|[^\s=!&|~()"]+(?:\([^=!&|~()"]*\))?|\S')
_OPERATORS = ("=", "!=", "&", "|", "~", "(", ")", "!", '"', "")
_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_COMPARISON = re.compile(r"\s*([<>]=?)")
_LIST = re.compile(r"\s*in\s*\(")
_LISTED = re.compile(r'\s*("[^"]*"|[^\s,()"]+(?:\([^()"]*\))?)?\s*([,)])?')


def states_where(names: Names, manager: Manager, condition: str) -> Add:
    """1 in the states that meet the condition, and 0 elsewhere."""
    if not isinstance(condition, str):
        raise InputError(f'a condition is text such as "x = a & y != b", not {quoted(condition)}')
    parser = _Parser(names, manager, condition)
    states = parser.alternatives(0)
    parser.expect("", "'&', '|' or the end")
    return states


class _Parser:
    def __init__(self, names: Names, manager: Manager, text: str) -> None:
        self.names, self.manager, self.text = names, manager, text
        self.seek(0)

    def seek(self, offset: int) -> None:
        match = _TOKEN.search(self.text, offset)
        self.token, self.column = (match[0], match.start() + 1) if match else ("", len(self.text) + 1)

    def advance(self) -> None:
        self.seek(self.column - 1 + len(self.token))

    def fail(self, expected: str) -> NoReturn:
        found = quoted(self.token) if self.token else "the end"
        raise ParseError(f"condition {quoted(self.text)}, column {self.column}: expected {expected}, found {found}")

    def accept(self, token: str) -> bool:
        if accepted := self.token == token:
            self.advance()
        return accepted

    def expect(self, token: str, what: str) -> None:
        if not self.accept(token):
            self.fail(what)

    def name(self, what: str) -> str:
        token = self.token
        if token in _OPERATORS:
            self.fail(what)
        self.advance()
        return token.strip('"')

    def alternatives(self, depth: int) -> Add:
        states = self.conjunction(depth)
        while self.accept("|"):
            states = states.maximum(self.conjunction(depth))
        return states

    def conjunction(self, depth: int) -> Add:
        states = self.test(depth)
        while self.accept("&"):
            states *= self.test(depth)
        return states

    def test(self, depth: int) -> Add:
        checkpoint()
        if depth > MAX_DEPTH:
            raise LimitError(f"condition {quoted(self.text)} nests deeper than the limit of {MAX_DEPTH}")
        if self.accept("~"):
            return 1 - self.test(depth + 1)
        if self.accept("("):
            states = self.alternatives(depth + 1)
            self.expect(")", "'&', '|' or ')'")
            return states
        # < and > may be part of a name, as in the value <5, so they end one only where that makes sense of it.
        if self.token not in self.names.variables and (short := re.match(r'[^"<>]+(?=[<>])', self.token)):
            self.token = short[0]
        x = self.names.variable(self.name("a variable, '~' or '('"))
        if comparison := _COMPARISON.match(self.text, self.column - 1):
            return self.compared(x, comparison)
        if opening := _LIST.match(self.text, self.column - 1):
            return self.listed(x, opening.end())
        if not (negated := self.accept("!=")):
            self.expect("=", "'=', '!=', '<', '<=', '>', '>=' or 'in ('")
        states = self.manager.indicator(x, self.names.value(x, self.name(f"a value of {self.names.variables[x]}")))
        return 1 - states if negated else states

    def compared(self, x: int, comparison: re.Match[str]) -> Add:
        if (numbers := self.names.numbers(x)) is None:
            self.fail(f"'=', '!=' or 'in (', since the values of {self.names.variables[x]} are not all numbers")
        self.seek(comparison.end())
        if not NUMBER.fullmatch(self.token.strip('"')):
            self.fail("a number")
        limit = float(self.name("a number"))
        return self.manager.table([x], [_COMPARISONS[comparison[1]](number, limit) for number in numbers])

    def listed(self, x: int, offset: int) -> Add:
        members, end = [False] * self.names.arities[x], ","
        while end == ",":
            item = _LISTED.match(self.text, offset)
            assert item is not None, "every part of the pattern is optional"
            value, end = item.groups()
            if not value or not end:
                self.seek(item.end() if value else offset)
                self.fail("',' or ')'" if value else f"a value of {self.names.variables[x]}")
            members[self.names.value(x, value.strip('"'))], offset = True, item.end()
        self.seek(offset)
        return self.manager.table([x], members)
