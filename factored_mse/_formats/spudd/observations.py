"""Reads a POMDP's observations, in a second pass over the sections that the reader noted and skipped (docs/spudd.md).

Their diagrams need a manager with the observation variables too, and a fault in them must not stop the file loading.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, NoReturn

from ..._compile.observations import checked_observations
from ..._diagrams import Add, Manager
from ..._errors import InputError, LimitError, ParseError, ScanError, TimeLimitError, blaming, quoted, suggestion
from ..._kernel import Scanner
from ..._limits import MAX_NESTING, checkpoint
from ..._model.names import Names
from ..._model.observations import Observations, UnusableObservations, joint_manager, moved
from .errors import described, place, wording

REVEALED = "// Seen before the first action:"
"""SPUDD has no syntax for this, so our writer puts the variables in a comment above the declarations."""

_OBSERVE_LEAF = re.compile(r"\(observe(?=\s+[-+.0-9])")
_DISCRETE = ("0",)
"""In place of its values, Hoey's later dialect declares how many real numbers an observation is."""


class Declaration(NamedTuple):
    spelling: str
    values: tuple[str, ...]
    offset: int

    @property
    def name(self) -> str:
        """Early versions of rddlsim declare observations with a prime."""
        return self.spelling.removesuffix("'")


class Section(NamedTuple):
    kind: Literal["dd", "obsdd", "observe"]
    name: str
    """That of the dd, or of the action."""
    start: int
    end: int
    diagram: Add | None = None
    """Of a dd that tests no observation, and so has been read."""


@dataclass
class Outline:
    """What the first pass found."""

    offset: int | None = None
    """That of `(observations`, if the file has it."""
    declarations: list[Declaration] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    actions: dict[str, int] = field(default_factory=dict)
    """The offset of each."""
    has_init: bool = False


class ObservationReader:
    def __init__(self, text: str, source: str, outline: Outline) -> None:
        self.text, self.source, self.outline = text, source, outline
        self.scanner = Scanner(text, MAX_NESTING)
        self.numbers = {declaration.name: j for j, declaration in enumerate(outline.declarations)}
        self.offsets: dict[tuple[str, int], int] = {}
        """Where each action gives the table of each observation variable."""
        self.tables: dict[tuple[str, int], Add] = {}
        self.rescaled: dict[int, tuple[str, str, float]] = {}
        """By offset, the action, the variable and the worst sum of each table that its author rounded."""

    def read(
        self, names: Names, manager: Manager, *, boolean: bool, unnormalised: bool
    ) -> Observations | UnusableObservations:
        """`names` and `manager` are the model's."""
        try:
            self.check_declarations(names, boolean)
            return self.observations(names, manager, unnormalised)
        except InputError as error:
            return UnusableObservations(str(error))
        except TimeLimitError:
            raise
        except LimitError as error:
            return UnusableObservations(f"{self.at(self.outline.offset or 0)}: {error}")

    def at(self, offset: int) -> str:
        return f"{self.source}:{place(self.text, offset)}"

    def fail(self, offset: int, message: str) -> NoReturn:
        raise ParseError(f"{self.at(offset)}: {message}") from None

    def check_declarations(self, names: Names, boolean: bool) -> None:
        declarations = self.outline.declarations
        if not declarations:
            self.fail(self.outline.offset or 0, "expected at least one observation variable, found none")
        if boolean:
            self.fail(declarations[0].offset, "the boolean dialect has no observations")
        counts = Counter([*names.variables, *(declaration.name for declaration in declarations)])
        for declaration in declarations:
            name, values, offset = declaration.name, declaration.values, declaration.offset
            if len(values) == 1 and values[0].isdigit() and values != _DISCRETE:
                self.fail(offset, f"{name} is made of real numbers, and continuous observations are not supported")
            if counts[name] > 1 or not name:
                self.fail(offset, f"the observation {quoted(name)} needs a name that no other variable has")

    def observations(self, names: Names, manager: Manager, unnormalised: bool) -> Observations:
        revealed, is_hoeys = self.revealed(names), self.is_hoeys()
        observed = Names(tuple(self.numbers), tuple(map(self.values, self.outline.declarations)), ())
        joint = self.manager = joint_manager(manager, observed.arities)
        every = Names(names.variables + observed.variables, names.values + observed.values, ())
        if is_hoeys:  # With the word blanked, such a leaf is a vector, and no offset moves.
            self.scanner = Scanner(_OBSERVE_LEAF.sub("(".ljust(len("(observe")), self.text), MAX_NESTING)
        self.scanner.declare(joint.kernel, list(zip(every.variables, every.values, strict=True)), False)
        try:
            self.read_sections(manager)
        except ScanError as error:
            dds = [section.name for section in self.outline.sections if section.kind != "observe"]
            self.fail(error.offset, wording(error, every, dds))
        cpts = [self.tables_of(action) for action in names.actions]
        if is_hoeys:
            arrived = {x: joint.next(x) for x in range(joint.n)}
            cpts = [joint.transfer(tables, arrived) for tables in cpts]

        def note_rescaled(a: int, j: int, total: float) -> None:
            self.rescaled[self.offsets[names.actions[a], j]] = names.actions[a], observed.variables[j], total

        return checked_observations(
            names,
            observed,
            joint,
            cpts,
            revealed=revealed,
            rows="weights" if unnormalised else "rounded",
            place=lambda a, j: self.at(self.offsets[names.actions[a], j]),
            on_rescaled=note_rescaled,
        )

    def revealed(self, names: Names) -> list[int]:
        self.scanner.seek(0)
        comments = self.text[: self.scanner.offset()]
        if not (found := re.search(rf"^{REVEALED}([^\r\n]*)", comments, re.MULTILINE)):
            return []
        with blaming(self.at(len(comments[: found.start()].encode()))):
            return [names.variable(name) for name in found[1].split()]

    # What must be known before any diagram is read

    def tokens(self, section: Section) -> Iterator[str]:
        self.scanner.seek(section.start)
        while self.scanner.offset() < section.end:
            checkpoint()
            yield self.scanner.take()

    def is_hoeys(self) -> bool:
        """Whether the file has no `init`, and never primes an observation variable, as the built-in `(ov)` does."""
        declarations, sections = self.outline.declarations, self.outline.sections
        if self.outline.has_init or any(declaration.spelling != declaration.name for declaration in declarations):
            return False
        primed = {own.name + ending for own in declarations for ending in ("'", *own.values)}
        primed -= {section.name for section in sections if section.kind != "observe"} | self.numbers.keys()
        for section in (section for section in sections if section.diagram is None):
            previous = ""
            for token in self.tokens(section):
                if token in primed and (token.endswith("'") or (previous, self.scanner.peek()) == ("(", ")")):
                    return False
                previous = token
        return True

    def values(self, declaration: Declaration) -> tuple[str, ...]:
        """Those of `(o 0)` have no names, and are as many as the numbers in its first `(observe ...)` leaf."""
        if declaration.values != _DISCRETE:
            return declaration.values
        for section in (section for section in self.outline.sections if section.kind != "dd"):
            depth, variable, tokens = 0, "", self.tokens(section)
            for token in tokens:
                if depth == 0 and token in self.numbers:
                    variable = token
                elif token == "observe" and variable == declaration.name:
                    return tuple(str(v) for v, _ in enumerate(iter(tokens.__next__, ")"))) or _DISCRETE
                depth += (token in "([") - (token in ")]")
        return _DISCRETE

    # Sections

    def read_sections(self, manager: Manager) -> None:
        scanner, sections = self.scanner, self.outline.sections
        known = iter(moved([s.diagram for s in sections if s.diagram is not None], manager, self.manager))
        for section in sections:
            scanner.seek(section.start)
            if section.diagram is not None:
                scanner.define(section.name, next(known))
            elif section.kind == "observe":
                self.read_observe(section.name)
            else:
                vector = -1
                if section.kind == "obsdd":
                    scanner.take()
                    vector = self.slot(self.variable())
                scanner.define(section.name, scanner.diagram(vector))
                if scanner.peek() != "enddd":
                    self.fail(scanner.offset(), f"expected 'enddd', found {described(scanner.peek())}")

    def read_observe(self, action: str) -> None:
        while self.scanner.peek() != "endobserve":
            offset, j = self.scanner.offset(), self.variable()
            table = self.scanner.diagram(self.slot(j))
            self.offsets.setdefault((action, j), offset)
            if self.tables.setdefault((action, j), table) != table:
                name = self.outline.declarations[j].name
                self.fail(offset, f"action {action} defines the observation {name} twice, in different ways")

    def variable(self) -> int:
        offset, token = self.scanner.offset(), self.scanner.take()
        if (name := token.removesuffix("'")) not in self.numbers:
            hint = suggestion(name, self.numbers)
            self.fail(offset, f"expected an observation variable, found {described(token)}{hint}")
        return self.numbers[name]

    def slot(self, j: int) -> int:
        return self.manager.next(self.manager.n - len(self.numbers) + j)

    def tables_of(self, action: str) -> list[Add]:
        if omitted := [name for name, j in self.numbers.items() if (action, j) not in self.tables]:
            self.fail(self.outline.actions[action], f"action {action} omits the observation {', '.join(omitted[:8])}")
        return [self.tables[action, j] for j in self.numbers.values()]
