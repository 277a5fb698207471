"""Text as nested lists of lower-case words, each of which knows its place."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from ..._errors import LimitError, ParseError, quoted
from ..._limits import checkpoint
from ..._model.names import printable

MAX_DEPTH = 100

_TOKEN = re.compile(r";[^\r\n]*|[()]|[^\s\ufeff\x1a();]+")
_NUMBER = re.compile(r"[+-]?(\d{1,30}/0{0,30}[1-9]\d{0,30}|(\d{1,30}(\.\d{0,30})?|\.\d{1,30})(e[+-]?\d\d?)?)")


@dataclass(eq=False, slots=True)
class Form:
    """A word, or else a list of forms."""

    word: str
    path: str
    text: str = field(repr=False)
    offset: int
    items: list["Form"] = field(default_factory=list)

    @property
    def head(self) -> str:
        """The first word of a list."""
        return self.items[0].word if self.items else ""

    @property
    def place(self) -> str:
        lines = re.split(r"\r\n?|\n", self.text[: self.offset])
        return f"{self.path}:{len(lines)}:{len(lines[-1]) + 1}"

    @property
    def number(self) -> Fraction | None:
        return Fraction(self.word) if _NUMBER.fullmatch(self.word) else None

    @property
    def as_written(self) -> str:
        """A word, in the case that the file gives it."""
        return match[0] if (match := _TOKEN.match(self.text, self.offset)) else self.word

    def spelt(self, binding: Mapping[str, str] = {}) -> str:
        """On one line, with objects in place of the bound variables."""
        return binding.get(self.word, self.word) or f"({' '.join(item.spelt(binding) for item in self.items)})"

    def error(self, complaint: str) -> ParseError:
        return ParseError(f"{self.place}: {complaint}")

    def instead_of(self, expected: str) -> ParseError:
        return self.error(f"expected {expected}, found {quoted(self.spelt())}")

    def listed(self, expected: str) -> list["Form"]:
        if self.word:
            raise self.instead_of(expected)
        return self.items

    def arguments(self, *shape: str) -> list["Form"]:
        """What follows the head, which must be one form for each word of `shape`."""
        if len(self.items) != 1 + len(shape):
            raise self.instead_of(f"({' '.join([self.head, *shape])})")
        return self.items[1:]


def forms(text: str, path: str) -> Form:
    """The whole file, as a list."""
    unclosed = [Form("", path, text, 0)]
    for count, match in enumerate(_TOKEN.finditer(text)):
        if not count % 4096:
            checkpoint()
        token = match[0]
        form = Form("" if token in "()" else token.lower(), path, text, match.start())
        if token == ")":
            if len(unclosed) == 1:
                raise form.error("this bracket closes nothing")
            unclosed.pop()
        elif token[0] != ";":
            if "\ufffd" in token or not printable(token):
                raise form.instead_of("printable UTF-8 text")
            unclosed[-1].items.append(form)
            if token == "(":
                unclosed.append(form)
            if len(unclosed) > MAX_DEPTH + 1:
                raise LimitError(f"{form.place}: brackets are nested past the limit of {MAX_DEPTH}")
    if unclosed[1:]:
        raise unclosed[-1].error("this bracket is never closed")
    return unclosed[0]
