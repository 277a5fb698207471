"""Conditions on the state, such as `place = home & ~(boots = wet | place = river)`.

`~` binds tightest, then `&`, then `|`. A name that holds a blank or an operator goes in double quotes.
"""

import re
from typing import NoReturn

from .._diagrams import Add, Manager
from .._errors import InputError, LimitError, ParseError, quoted
from .._limits import checkpoint
from .names import Names

MAX_DEPTH = 200

# RDDL's names hold brackets, as in running(c1): an argument list that touches a name belongs to it.
_TOKEN = re.compile(r'"[^"]*"|!=|[^\s=!&|~()"]+(?:\([^=!&|~()"]*\))?|\S')
_OPERATORS = ("=", "!=", "&", "|", "~", "(", ")", "!", '"', "")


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
        self.tokens = _TOKEN.finditer(text)
        self.advance()

    def advance(self) -> None:
        match = next(self.tokens, None)
        self.token, self.column = (match[0], match.start() + 1) if match else ("", len(self.text) + 1)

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
        x = self.names.variable(self.name("a variable, '~' or '('"))
        if not (negated := self.accept("!=")):
            self.expect("=", "'=' or '!='")
        states = self.manager.indicator(x, self.names.value(x, self.name(f"a value of {self.names.variables[x]}")))
        return 1 - states if negated else states
