"""XML as a tree of elements that know their lines."""

import codecs
import math
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NoReturn
from xml.parsers import expat

from ..._errors import ParseError, quoted, suggestion
from ..._limits import MAX_NESTING, progress, require_within
from ..._model.names import NUMBER

_CHUNK = 1 << 20


@dataclass(eq=False, slots=True)
class XmlElement:
    tag: str
    attributes: dict[str, str]
    source: str
    line: int
    children: list["XmlElement"] = field(default_factory=list)
    text: list[str] = field(default_factory=list)

    @property
    def place(self) -> str:
        return f"{self.source}:{self.line}"

    def fail(self, message: str) -> NoReturn:
        raise ParseError(f"{self.place}: {message}") from None

    def holding(self, *tags: str) -> list["XmlElement"]:
        """Its children. Any other kind is refused, since a misspelt one would be lost without a word."""
        for child in self.children:
            if child.tag not in tags:
                wanted = " or ".join(f"<{tag}>" for tag in tags) or "only text"
                child.fail(f"expected {wanted} in <{self.tag}>, found <{child.tag}>")
        if tags and (stray := "".join(self.text).split()):
            self.fail(f"expected only elements in <{self.tag}>, found the text {quoted(stray[0])}")
        return self.children

    def optional(self, *tags: str) -> "XmlElement | None":
        found = [child for child in self.children if child.tag in tags]
        if found[1:]:
            found[1].fail(f"expected one <{found[0].tag}> in <{self.tag}>, found <{found[1].tag}> as well")
        return found[0] if found else None

    def one(self, *tags: str) -> "XmlElement":
        """The only child of these kinds."""
        if (child := self.optional(*tags)) is None:
            self.fail(f"expected {' or '.join(f'<{tag}>' for tag in tags)} in <{self.tag}>, found none")
        return child

    def attribute(self, name: str) -> str:
        if name not in self.attributes:
            self.fail(f"expected the attribute {name} in <{self.tag}>, found none")
        return self.attributes[name].strip()

    def choice(self, name: str, *choices: str) -> str:
        """An attribute that is one of these, and by default the first."""
        if (given := self.attributes.get(name, choices[0]).strip()) not in choices:
            self.fail(f"expected another {name} in <{self.tag}>, found {quoted(given)}{suggestion(given, choices)}")
        return given

    def words(self) -> list[str]:
        self.holding()
        return "".join(self.text).split()

    def numbers(self, count: int, *, probabilities: bool) -> list[float]:
        words = self.words()
        for word in dict.fromkeys(words):
            if not NUMBER.fullmatch(word) or not math.isfinite(float(word)):
                self.fail(f"expected a finite number in <{self.tag}>, found {quoted(word)}")
            if probabilities and float(word) < 0:
                self.fail(f"expected a probability from 0 to 1 in <{self.tag}>, found {quoted(word)}")
        if len(words) != count:
            wanted = "a number" if count == 1 else f"{count:,} numbers"
            self.fail(f"expected {wanted} in <{self.tag}>, found {len(words):,}")
        return list(map(float, words))


def root_of(data: bytes, source: str) -> XmlElement:
    """Entities are refused, so nothing expands and no other file is read."""
    data = data.removeprefix(codecs.BOM_UTF8)
    body = data.lstrip()
    skipped = len((data[: len(data) - len(body)] + b"<").splitlines()) - 1
    parser = expat.ParserCreate(_encoding(body))
    parser.buffer_text = True
    document = XmlElement("", {}, source, 1)
    open_now = [document]

    def start(tag: str, attributes: dict[str, str]) -> None:
        element = XmlElement(tag, attributes, source, skipped + parser.CurrentLineNumber)
        open_now[-1].children.append(element)
        open_now.append(element)
        if len(open_now) > MAX_NESTING:
            require_within(len(open_now), MAX_NESTING, f"{element.place}: the depth of the elements")

    def refuse_entity(name: str, *_: object) -> None:
        line = skipped + parser.CurrentLineNumber
        raise ParseError(f"{source}:{line}: found the entity {quoted(name)}, but entities are not read: write it out")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: open_now.pop()
    parser.CharacterDataHandler = lambda text: open_now[-1].text.append(text)
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    for first in range(0, len(body), _CHUNK):
        progress(f"reading {source}", first / len(body))
        try:
            parser.Parse(body[first : first + _CHUNK], first + _CHUNK >= len(body))
        except expat.ExpatError as error:
            inside = f", inside the <{open_now[-1].tag}> of line {open_now[-1].line}" if open_now[1:] else ""
            place = f"{source}:{skipped + error.lineno}:{error.offset + 1}"
            raise ParseError(f"{place}: this is not valid XML: {expat.ErrorString(error.code)}{inside}") from None
        except ParseError:
            raise
        except (LookupError, ValueError):
            document.fail("the encoding that it declares cannot be read; save the file as UTF-8")
    if (root := document.children[0]).tag != "pomdpx":
        root.fail(f"expected <pomdpx>, found <{root.tag}>")
    return root


def _encoding(data: bytes) -> str | None:
    """None leaves it to the declaration, which an editor does not change when it saves the file as UTF-8."""
    with suppress(UnicodeDecodeError):
        data.decode()
        return "utf-8"
    return None
