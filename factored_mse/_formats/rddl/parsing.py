"""pyRDDLGym's parser, run without its prints and table files, and with errors that give the file and line."""

import copy
import difflib
import functools
import itertools
import math
import re
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from pyRDDLGym.core.parser.expr import Expression
from pyRDDLGym.core.parser.nonfluents import NonFluents
from pyRDDLGym.core.parser.parser import RDDLlex, RDDLParser, yacc
from pyRDDLGym.core.parser.rddl import RDDL

from ..._errors import ModelWarning, ParseError, quoted
from ..._limits import MAX_NESTING, checkpoint, require_within
from ..files import PathLike, read_text

_NESTING = {"LPAREN": 1, "LBRACK": 1, "LCURLY": 1, "RPAREN": -1, "RBRACK": -1, "RCURLY": -1}
_WORDS = {
    "IDENT": "a name",
    "VAR": "a parameter such as ?x",
    "ENUM_VAL": "a value such as @low",
    "INTEGER": "a whole number",
    "DOUBLE": "a number with a decimal point",
    "$end": "the end of the file",
}
_ACCENTED = re.compile(r"[^\W\x00-\x7f]|[\u0300-\u036f]")
_COMMENT = re.compile(r"//.*")
_EMPTY_SECTION = re.compile(r"(?<![\w-])(?:non-fluents|objects|init-state)\s*+\{\s*+\}(?:\s*+;)?")
_REQUIREMENTS = re.compile(r"(?<![\w-])requirements\s*+=?\s*+\{[\w\s,-]*+\}\s*+;?")
_OBJECTS = re.compile(r"(?<![\w-])objects\s*+\{(?:[^{}]++|\{[^{}]*+\})*+\}")
_NO_OBJECTS = re.compile(r"(?<![\w-])[\w-]++\s*+:\s*+\{\s*+\}\s*+;")
_REAL = re.compile(r"(?:[0-9]++\.[0-9]*+|\.[0-9]++|[0-9]++(?=[eE][+-]?[0-9]))(?:[eE][+-]?[0-9]++)?")

Mentions = dict[str, tuple[str, Callable[[str], NoReturn]]]
"""For each name, without its @ or prime: how it was first written, and what raises an error at that place."""


def parsed(paths: Sequence[PathLike]) -> Any:
    """The syntax tree of the files together, with their `mentions` and the names that are `declared`.

    A later file's block replaces an earlier one's. Of the non-fluents blocks, the instance names the one that counts.
    """
    blocks: dict[str, Any] = {}
    mentions: Mentions = {}
    offered: list[Any] = []
    for path in paths:
        blocks |= (own := _File(path, mentions).blocks())
        offered = [block for key, block in own.items() if key.startswith("non_fluents ")] or offered
    if "domain" not in blocks:
        raise ParseError(f"{paths[0]}: there is no domain block: give the domain's file, and this one as the instance")
    if "instance" not in blocks:
        advice = "" if paths[1:] else ": give the instance's file too, with --instance or instance="
        raise ParseError(f"{paths[-1]}: there is no instance block{advice}")
    instance = blocks["instance"]
    wanted = getattr(instance, "non_fluents", None)
    if not wanted and len(offered) > 1:
        raise ParseError(f"{paths[-1]}: the instance must name its non-fluents block, as there are several")
    given = blocks.get(f"non_fluents {wanted}") or next(iter(offered), None)
    if wanted and not given and not hasattr(instance, "init_non_fluent"):
        raise ParseError(f"{paths[-1]}: the instance needs the non-fluents block {quoted(wanted)}, which is missing")
    if wanted and given and wanted != given.name:
        raise ParseError(
            f"{paths[-1]}: the instance needs the non-fluents block {quoted(wanted)}, not {quoted(given.name)}"
        )
    # Only a warning, since some published instances name their domain wrongly.
    domain = blocks["domain"]
    for meant in {getattr(block, "domain", domain.name) for block in (instance, given)} - {domain.name}:
        note = f"{paths[-1]}: the instance is for the domain {quoted(meant)}, not {quoted(domain.name)}"
        warnings.warn(note, ModelWarning, stacklevel=6)
    if isinstance(getattr(instance, "horizon", None), Expression):
        domain.terminals, instance.horizon = [*domain.terminals, instance.horizon], None
    # An instance may hold objects and non-fluents itself.
    sections = {key: [*getattr(given, key, []), *getattr(instance, key, [])] for key in ("objects", "init_non_fluent")}
    tree = RDDL({"domain": domain, "instance": instance, "non_fluents": NonFluents(wanted, sections)})
    tree.mentions = mentions
    members = [names for _, names in (*domain.types, *sections["objects"]) if names != "object"]
    tree.declared = [*(p.name for p in domain.pvariables), *dict(domain.types), *itertools.chain(*members)]
    return tree


@functools.cache
def _grammar() -> tuple[Any, Any]:
    """The lexer and the parser, which take a second to build. Each file gets copies."""
    lexer, parser = RDDLlex(), RDDLParser()
    lexer.build(errorlog=yacc.NullLogger())
    parser.fake_nonfluents_block = lambda instance: None  # `parsed` does this, without printing
    parser.build(start="rddl_block", debug=False, write_tables=False, errorlog=yacc.NullLogger())
    for rule in parser._parser.productions:
        if rule.name == "nonfluent_block":
            rule.callable = functools.partial(_by_name, rule.callable)
    return lexer, parser._parser


def _by_name(action: Callable[[Any], None], production: Any) -> None:
    """Keep a non-fluents block under its name, so that the next does not replace it."""
    action(production)
    production[0] = (f"non_fluents {production[0][1].name}", production[0][1])


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda match: " " * len(match[0]), text)


class _File:
    def __init__(self, path: PathLike, mentions: Mentions) -> None:
        self.path, self.text = path, re.sub(r"\r\n?", "\n", read_text(path))
        self.mentions, self.latest = mentions, deque[Any](maxlen=3)
        if not self.text.strip():
            raise ParseError(f"{path}: the file is empty")
        self.words, parser = _grammar()
        self.lexer, self.parser = self.words._lexer.clone(), copy.copy(parser)
        self.lexer.lexerrorf = lambda token: self.fail(token.lexpos, f"unexpected character {quoted(token.value[0])}")
        self.parser.errorfunc = self.unexpected

    def blocks(self) -> dict[str, Any]:
        # The lexer skips only blanks and tabs, and knows only ASCII letters. No keyword has a Q.
        text = _ACCENTED.sub("Q", re.sub(r"[^\S\n]|\ufeff", " ", self.text))
        text = _blanked(_REQUIREMENTS, _blanked(_COMMENT, text))
        # The grammar wants an entry in each of these lists and sections.
        text = _OBJECTS.sub(lambda section: _blanked(_NO_OBJECTS, section[0]), text)
        self.lexer.input(_blanked(_EMPTY_SECTION, text))
        tokens = self.tokens()
        try:
            return dict(self.parser.parse(lexer=self.lexer, tokenfunc=lambda: next(tokens, None)))
        except KeyError as error:
            raise ParseError(f"{self.path}: the domain has no {error.args[0]} section") from None

    def tokens(self) -> Iterator[Any]:
        """The parser would keep only the last of two blocks or sections of one kind, so those are refused here."""
        depth, previous, seen = 0, "SEMI", set[tuple[str, str]]()
        block = ""
        while token := self.next_token():
            checkpoint()
            if token.type == "SEMI" and (previous == "SEMI" or depth == 0):
                continue
            if (token.type, previous, depth, block) == ("SEMI", "RPAREN", 1, "INSTANCE"):  # after terminate-when (...)
                previous = "SEMI"
                continue
            if token.type == "PLUS" and previous == "ASSIGN_EQUAL":  # A constant cannot have this sign in the grammar.
                continue
            if token.type in ("INTEGER", "DOUBLE"):
                self.read_number(token)
            self.latest.append(token)
            if token.type in ("IDENT", "VAR", "ENUM_VAL"):
                token.value = self.text[token.lexpos : token.lexpos + len(token.value)]
                if (word := token.value.strip("@'")) not in self.mentions:
                    self.mentions[word] = token.value.rstrip("'"), functools.partial(self.fail, token.lexpos)
            if depth == 0 and token.type in ("DOMAIN", "NON_FLUENTS", "INSTANCE", "POLICY"):
                if ("", token.type) in seen and token.type in ("DOMAIN", "INSTANCE"):
                    self.fail(token.lexpos, f"a second {token.value} block: a file may hold only one")
                block = token.type
                seen = {("", block), *(pair for pair in seen if pair[0] != block)}
            elif depth == 0 and previous == "NON_FLUENTS":
                if (previous.lower(), token.value) in seen:
                    self.fail(token.lexpos, f"a second non-fluents block named {quoted(token.value)}")
                seen.add((previous.lower(), token.value))
            elif depth == 1 and previous in ("SEMI", "LCURLY") and token.type not in ("RCURLY", "NON_FLUENTS"):
                if (block, token.type) in seen:
                    self.fail(token.lexpos, f"a second {token.value} section in this block")
                seen.add((block, token.type))
            depth, previous = depth + _NESTING.get(token.type, 0), token.type
            require_within(depth, MAX_NESTING, f"{self.path}: the nesting of brackets")
            yield token

    def read_number(self, token: Any) -> None:
        """The lexer knows no exponent and no final point, and the grammar wants a point in the discount."""
        if real := _REAL.match(self.lexer.lexdata, token.lexpos):
            token.type, token.value, self.lexer.lexpos = "DOUBLE", float(real[0]), real.end()
            if math.isinf(token.value):
                self.fail(token.lexpos, "this number is too large")
        elif token.value in (0, 1) and [latest.type for latest in self.latest][-2:] == ["DISCOUNT", "ASSIGN_EQUAL"]:
            token.type, token.value = "DOUBLE", float(token.value)

    def next_token(self) -> Any:
        try:
            return self.lexer.token()
        except ValueError as error:
            if isinstance(error, ParseError):
                raise
            self.fail(self.lexer.lexmatch.start(), "this number has too many digits")

    def unexpected(self, token: Any) -> NoReturn:
        spelt = {kind: quoted(word) for word, kind in self.words.reserved.items()} | _WORDS
        kinds = self.parser.action[self.parser.statestack[-1]]
        expected = ""
        if len(kinds) <= 4:
            words = (spelt.get(kind) or quoted(getattr(self.words, f"t_{kind}").lstrip("\\")) for kind in kinds)
            expected = f"expected {' or '.join(words)}, found"
        found = quoted(str(token.value)) if token else "the end of the file"
        complaint = f"{expected or 'did not expect'} {found}"
        for name in (latest.value for latest in self.latest if latest.type == "IDENT"):
            for keyword in difflib.get_close_matches(name[:50], self.words.reserved, n=1, cutoff=0.8):
                complaint += f"; did you mean {quoted(keyword)} for {quoted(name)}?"
        self.fail(token.lexpos if token else len(self.text.rstrip()), complaint)

    def fail(self, offset: int, complaint: str) -> NoReturn:
        line, column = self.text.count("\n", 0, offset) + 1, offset - self.text.rfind("\n", 0, offset)
        raise ParseError(f"{self.path}:{line}:{column}: {complaint}")
