"""A file as a list of words and colons. Only an error needs a word's line, so only an error looks for it."""

import math
import re
from itertools import islice
from typing import NoReturn

from ..._errors import ParseError
from ..._model.names import NUMBER
from ..spudd.errors import described, place

_COMMENT = re.compile(r"#[^\r\n]*")
_TOKEN = re.compile(rf"{_COMMENT.pattern}|(:|[^\s:#]+)")


class TokenList:
    def __init__(self, text: str, source: str) -> None:
        self._text, self.source = text, source
        self.words = _COMMENT.sub("", text).replace(":", " : ").split()
        """After the file's own come two empty ones, so that looking ahead is safe."""
        self.end = len(self.words)
        self.words += ["", ""]
        self._numbers: dict[str, float] = {}

    def at(self, position: int) -> str:
        """`file:line:column`"""
        offsets = (token.start() for token in _TOKEN.finditer(self._text) if token[1])
        offset = next(islice(offsets, position, None), len(self._text.rstrip()))
        return f"{self.source}:{place(self._text, len(self._text[:offset].encode()))}"

    def fail(self, position: int, message: str) -> NoReturn:
        raise ParseError(f"{self.at(position)}: {message}") from None

    def expected(self, position: int, what: str, hint: str = "") -> NoReturn:
        self.fail(position, f"expected {what}, found {described(self.words[position])}{hint}")

    def next_statement(self, first: int) -> int:
        """Where the words from `first` end. Line breaks mean nothing, so it is at the keyword of the next colon."""
        words = self.words
        try:
            colon = words.index(":", first)
        except ValueError:
            return self.end
        is_two_words = words[colon - 2] == "start" and words[colon - 1] in ("include", "exclude")
        return max(colon - 1 - is_two_words, first)

    def numbers(self, first: int, stop: int, count: int, *, probabilities: bool) -> list[float]:
        """The words from `first` up to `stop`, which must be `count` numbers."""
        known = self._numbers
        try:
            numbers = [known[word] for word in self.words[first:stop]]
        except KeyError:
            numbers = [self._number(position) for position in range(first, stop)]
        if len(numbers) != count:
            wanted = "a number" if count == 1 else f"{count:,} numbers"
            if not numbers:
                self.expected(first, wanted)
            self.fail(first, f"expected {wanted}, found {len(numbers):,}")
        if probabilities and min(numbers) < 0:
            self.expected(first + numbers.index(min(numbers)), "a probability from 0 to 1")
        return numbers

    def _number(self, position: int) -> float:
        if (word := self.words[position]) not in self._numbers:
            if not NUMBER.fullmatch(word) or not math.isfinite(float(word)):
                self.expected(position, "a finite number")
            self._numbers[word] = float(word)
        return self._numbers[word]
