"""Conditions on the state, such as `place = home & ~(boots = wet | place = river)`, and states such as `x=a,y=b`.

A test is `x = a`, `x != a` or `x in (a, b)`, or on values that are numbers `<`, `<=`, `>` or `>=`.
`~` binds tightest, then `&`, then `|`. Any name may go in double quotes, within which a quote is doubled.

What our reports print is a condition too: a comma or `and` for `&`, `or` for `|`, `x = a or b`, `1 <= x <= 3`, and
names without quotes whatever they hold. So a text that makes no sense as plain tokens is read a second time, taking
at each place the longest of the model's names that fits.
"""

import operator
import re
from collections.abc import Sequence
from typing import NoReturn

from .._diagrams import Add, Manager
from .._errors import InputError, LimitError, ParseError, quoted
from .._limits import checkpoint
from .names import NUMBER, Names

MAX_DEPTH = 200

_QUOTED = r'"(?:[^"]|"")*+"'
# RDDL's names hold brackets, as in running(c1): an argument list that touches a name belongs to it.
_TOKEN = re.compile(rf'{_QUOTED}|!=|[^\s=!&|~()"]+(?:\([^=!&|~()"]*\))?|\S')
_LISTED = re.compile(rf'{_QUOTED}|[^\s,()"]+(?:\([^()"]*\))?')
_OPERATORS = ("=", "!=", "&", "|", "~", "(", ")", "!", '"', "")
_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_COMPARISON = re.compile(r"[<>]=?")
_FIRST_LIMIT = re.compile(rf"({NUMBER.pattern})\s*(?P<sign>[<>]=?)")
_LIST = re.compile(r"in\s*\(")
_AND, _OR = re.compile(r"[&,]|and(?=[\s(~])"), re.compile(r"\||or(?=[\s(~])")
_COMMA = re.compile(",")
_AFTER_VARIABLE = re.compile(r"\s*(!?=|[<>])|\s+in\s*\(")
_AFTER_VALUE = re.compile(r"\s*($|[)&|,])|\s+(and|or)[\s(~]")


def states_where(names: Names, manager: Manager, condition: str) -> Add:
    """1 in the states that meet the condition, and 0 elsewhere."""
    if not isinstance(condition, str):
        raise InputError(f'a condition is text such as "x = a & y != b", not {quoted(condition)}')
    failures = []
    for bare in (False, True):
        parser = _Parser(names, manager, condition, bare=bare)
        try:
            states = parser.alternatives(0)
            parser.expect("", "'&', '|' or the end")
            return states
        except InputError as error:
            failures.append((parser.offset, error))
    raise max(failures, key=operator.itemgetter(0))[1]


def state_from(names: Names, text: str, source: str = "--state") -> dict[str, str]:
    """The values in `x=a,y=b`."""
    try:
        pairs = _parted_at_commas(names, text, source)
    except InputError as plain:
        try:
            pairs = _Reader(names, text, source, bare=True).assignments()
        except InputError as error:
            raise error if '"' in text else plain from None
    state: dict[str, str] = {}
    for x, value in pairs:
        if state.setdefault(names.variables[x], names.values[x][value]) != names.values[x][value]:
            raise InputError(f"{source} gives {names.variables[x]} two values")
    return state


def _parted_at_commas(names: Names, text: str, source: str) -> list[tuple[int, int]]:
    """Except within the brackets of a name such as at(x1,y2)."""
    pairs = []
    for item in re.findall(r"(?:\([^()]*\)|[^,])+", text):
        variable, equals, value = (part.strip() for part in item.partition("="))
        if not (variable and equals and value):
            raise InputError(f"{source}: expected VARIABLE=VALUE, found {quoted(item.strip())}")
        pairs.append((x := names.variable(variable), names.value(x, value)))
    return pairs


def _unquoted(token: str) -> str:
    return token[1:-1].replace('""', '"') if token.startswith('"') else token


class _Reader:
    """Tokens and names. With `bare`, a name without quotes may hold anything."""

    def __init__(self, names: Names, text: str, what: str, *, bare: bool) -> None:
        self.names, self.text, self.what, self.bare = names, text, what, bare
        self.seek(0)

    def seek(self, offset: int) -> None:
        match = _TOKEN.search(self.text, offset)
        self.token, self.offset = (match[0], match.start()) if match else ("", len(self.text))

    def fail(self, expected: str) -> NoReturn:
        found = quoted(self.token) if self.token else "the end"
        raise ParseError(
            f"{self.what} {quoted(self.text)}, column {self.offset + 1}: expected {expected}, found {found}"
        )

    def accept(self, token: str) -> bool:
        if accepted := self.token == token:
            self.seek(self.offset + len(token))
        return accepted

    def expect(self, token: str, what: str) -> None:
        if not self.accept(token):
            self.fail(what)

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.offset):
            self.seek(match.end())
        return match

    def stands_here(self, name: str, after: re.Pattern[str]) -> bool:
        return self.text.startswith(name, self.offset) and bool(after.match(self.text, self.offset + len(name)))

    def bare_name(self, known: Sequence[str], after: re.Pattern[str]) -> str | None:
        if not self.bare or (self.token.startswith('"') and _unquoted(self.token) in known):
            return None
        return max((name for name in known if self.stands_here(name, after)), key=len, default=None)

    def name(self, known: Sequence[str], after: re.Pattern[str], what: str) -> tuple[str, int]:
        """The name that stands here, and where it ends."""
        if name := self.bare_name(known, after):
            return name, self.offset + len(name)
        if self.token in _OPERATORS:
            self.fail(what)
        return _unquoted(self.token), self.offset + len(self.token)

    def variable(self, what: str) -> int:
        # < and > may be part of a name, as in the value <5, so they end one only where that makes sense of it.
        if self.token not in self.names.variables and (short := re.match(r'[^"<>]+(?=[<>])', self.token)):
            self.token = short[0]
        name, end = self.name(self.names.variables, _AFTER_VARIABLE, what)
        x = self.names.variable(name)
        self.seek(end)
        return x

    def value(self, x: int) -> int:
        name, end = self.name(self.names.values[x], _AFTER_VALUE, f"a value of {self.names.variables[x]}")
        value = self.names.value(x, name)
        self.seek(end)
        return value

    def assignments(self) -> list[tuple[int, int]]:
        pairs: list[tuple[int, int]] = []
        while not pairs or self.take(_COMMA):
            x = self.variable("a variable")
            self.expect("=", "'='")
            pairs.append((x, self.value(x)))
        self.expect("", "',' or the end")
        return pairs


class _Parser(_Reader):
    def __init__(self, names: Names, manager: Manager, text: str, *, bare: bool) -> None:
        super().__init__(names, text, "condition", bare=bare)
        self.manager = manager

    def alternatives(self, depth: int) -> Add:
        states = self.conjunction(depth)
        while self.take(_OR):
            states = states.maximum(self.conjunction(depth))
        return states

    def conjunction(self, depth: int) -> Add:
        states = self.test(depth)
        while self.take(_AND):
            states *= self.test(depth)
        return states

    def test(self, depth: int) -> Add:
        checkpoint()
        if depth > MAX_DEPTH:
            raise LimitError(f"condition {quoted(self.text)} nests deeper than the limit of {MAX_DEPTH}")
        if not self.bare_name(self.names.variables, _AFTER_VARIABLE):
            if self.accept("~"):
                return 1 - self.test(depth + 1)
            if self.accept("("):
                states = self.alternatives(depth + 1)
                self.expect(")", "'&', '|' or ')'")
                return states
            if self.bare and (between := self.between()) is not None:
                return between
        x = self.variable("a variable, '~' or '('")
        if _COMPARISON.match(self.text, self.offset):
            return self.compared(x)
        if self.take(_LIST):
            return self.listed(x)
        if self.accept("!="):
            return 1 - self.manager.indicator(x, self.value(x))
        self.expect("=", "'=', '!=', '<', '<=', '>', '>=' or 'in ('")
        states = self.manager.indicator(x, self.value(x))
        while (other := self.other_value(x)) is not None:
            states |= self.manager.indicator(x, other)
        return states

    def other_value(self, x: int) -> int | None:
        """The b of `x = a or b`."""
        back = self.offset
        if self.accept("or"):
            name = self.bare_name(self.names.values[x], _AFTER_VALUE)
            if name or (_unquoted(self.token) in self.names.values[x] and self.stands_here(self.token, _AFTER_VALUE)):
                return self.value(x)
        self.seek(back)
        return None

    def between(self) -> Add | None:
        """`1 <= x <= 3`, `3 >= x >= 1` or `1 <= x`"""
        if not (limit := self.take(_FIRST_LIMIT)):
            return None
        x = self.variable("a variable")
        within = [_COMPARISONS[limit["sign"]](float(limit[1]), number) for number in self.numbers(x)]
        states = self.manager.table([x], within)
        return states * self.compared(x) if self.text.startswith(limit["sign"][0], self.offset) else states

    def numbers(self, x: int) -> list[float]:
        if (numbers := self.names.numbers(x)) is None:
            self.fail(f"'=', '!=' or 'in (', since the values of {self.names.variables[x]} are not all numbers")
        return numbers

    def compared(self, x: int) -> Add:
        numbers, sign = self.numbers(x), self.take(_COMPARISON)
        assert sign is not None
        self.token = self.token.partition(",")[0]
        if not NUMBER.fullmatch(limit := _unquoted(self.token)):
            self.fail("a number")
        self.accept(self.token)
        return self.manager.table([x], [_COMPARISONS[sign[0]](number, float(limit)) for number in numbers])

    def listed(self, x: int) -> Add:
        members, more = [False] * self.names.arities[x], True
        while more:
            if not (item := _LISTED.match(self.text, self.offset)):
                self.fail(f"a value of {self.names.variables[x]}")
            members[self.names.value(x, _unquoted(item[0]))] = True
            self.seek(item.end())
            more = bool(self.take(_COMMA))
        self.expect(")", "',' or ')'")
        return self.manager.table([x], members)
