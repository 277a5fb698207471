"""Reads every dialect of SPUDD (docs/spudd.md). The kernel's scanner builds each diagram; this reads the sections."""

import itertools
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, NoReturn

from ..._compile.assembly import Part, assemble
from ..._diagrams import Add, Manager
from ..._errors import LimitError, ModelError, ModelWarning, ParseError, ScanError, quoted, suggestion
from ..._kernel import Scanner
from ..._limits import MAX_ACTIONS, MAX_NESTING, MAX_VALUES, MAX_VARIABLES, progress, require_within, reserving
from ..._model.model import Model, Term
from ..._model.names import NUMBER, Names, printable
from ..._model.observations import Observations, UnusableObservations
from ..._model.timing import Timing
from .averaging import tests_next_state, with_averaged
from .errors import described, place, wording
from .observations import Declaration, ObservationReader, Outline, Section

_EXTENSIONS = ("costobjective", "IRaction")
_NO_VECTOR = -1


def parse_spudd(
    text: str, source: str, *, discount: float | None = None, horizon: int | None = None, ends: bool = False
) -> Model:
    """`source` names the text in messages. `discount` and `horizon` replace its own.

    `ends` says that the caller will add a goal. Until then the model has one that no state meets.
    """
    reader = _SpuddReader(text, source)
    with reserving(len(text)):
        model = reader.read(discount, horizon, ends)
    for note in reader.notes:
        warnings.warn(note, ModelWarning, stacklevel=4)
    return model


class _SpuddReader:
    def __init__(self, text: str, source: str) -> None:
        self.text, self.source = text, source
        self.scanner = Scanner(text, MAX_NESTING)
        self.notes: list[str] = []
        self.boolean = self.unnormalised = False
        self.outline = Outline()
        self.rescaled: dict[int, tuple[str, str, float]] = {}
        """By offset, the action, the variable and the worst sum of each table that its author rounded."""
        self.missing_branches: list[tuple[int, int]] = []
        """For each pass that met any, the offset of the first split that lacks a branch, and how many do."""
        self.dds: dict[str, list[Term]] = {}
        self.tables: dict[str, dict[int, Add]] = {}
        """For each action and variable, the weights as written."""
        self.costs: list[tuple[Term, ...]] = []
        self.reward: list[Term] = []
        self.start: list[Add] | None = None
        self.offsets: dict[Part, int] = {}
        """Where each part of the model is written."""
        self.numbers: dict[str, float] = {}
        self.seen: set[str] = set()

    def read(self, discount: float | None, horizon: int | None, ends: bool) -> Model:
        self.read_variables()
        try:
            self.read_sections()
        except ScanError as error:
            message = wording(error, self.names, self.dds)
            if error.kind == "nesting":
                raise LimitError(f"{self.at(error.offset)}: {message}") from None
            self.fail(error.offset, message)
        if not self.tables:
            self.expected("an action")
        return self.assembled(discount, horizon, ends)

    # Errors

    def at(self, offset: int | None) -> str:
        return self.source if offset is None else f"{self.source}:{place(self.text, offset)}"

    def fail(self, offset: int, message: str) -> NoReturn:
        """A lost bracket shows up as some other fault, often far away, so it is always looked for."""
        if (bracket := self.scanner.unbalanced()) is not None:
            message += f" (unbalanced brackets: the one at {place(self.text, bracket)} has no partner)"
        raise ParseError(f"{self.at(offset)}: {message}") from None

    def expected(self, what: str, hint: str = "") -> NoReturn:
        self.fail(self.scanner.offset(), f"expected {what}, found {described(self.scanner.peek())}{hint}")

    @contextmanager
    def blaming(self, offset: int | None) -> Iterator[None]:
        try:
            yield
        except (ModelError, LimitError) as error:
            raise type(error)(f"{self.at(offset)}: {error}") from None

    # Tokens

    def accept(self, token: str) -> bool:
        return self.scanner.peek() == token and bool(self.scanner.take())

    def expect(self, token: str) -> None:
        if not self.accept(token):
            self.expected(quoted(token))

    def name(self, what: str, taken: Callable[[str], bool]) -> str:
        offset, token = self.scanner.offset(), self.scanner.peek()
        if token in ("", "(", ")", "[", "]", '""') or "\ufffd" in token or not printable(token):
            self.expected(f"the name of {what}")
        if token[0] == '"' and (len(token) < 2 or token[-1] != '"'):
            self.expected("a closing quote on the same line")
        name = self.scanner.take().strip('"') if what == "an action" else self.scanner.take()
        if taken(name):
            self.fail(offset, f"{quoted(name)} is repeated: it is already the name of {what}")
        return name

    def number(self, what: str) -> float:
        token = self.scanner.peek()
        if not NUMBER.fullmatch(token) or not math.isfinite(float(token)):
            self.expected(f"a finite number for {what}")
        return float(self.scanner.take())

    def variable(self, alternatives: tuple[str, ...]) -> int:
        token = self.scanner.peek()
        self.refuse_extension()
        if token not in self.variable_numbers:
            hint = suggestion(token, [*self.names.variables, *alternatives]) if token not in "()[]" else ""
            self.expected(f"a variable or {' or '.join(map(quoted, alternatives))}", hint)
        return self.variable_numbers[self.scanner.take()]

    def refuse_extension(self) -> None:
        if (token := self.scanner.peek()) in _EXTENSIONS:
            self.fail(self.scanner.offset(), f"the {token} extension is private to another reader and is not supported")

    # Declarations

    def read_variables(self) -> None:
        if not self.scanner.peek():
            self.fail(0, "the file is empty: expected '(variables'")
        self.boolean = self.accept("variables")
        if not self.accept("(") or not (self.boolean or self.accept("variables")):
            self.expected("'(variables' or 'variables ('")
        declared = {name: values for name, values, _ in self.declarations("a variable", self.boolean)}
        if not declared:
            self.fail(0, "expected at least one variable, found none")
        self.names = Names(tuple(declared), tuple(declared.values()), ())
        self.variable_numbers = {name: x for x, name in enumerate(declared)}
        self.manager = Manager(self.names.arities)
        self.scanner.declare(self.manager.kernel, list(declared.items()), self.boolean)

    def declarations(self, what: str, boolean: bool) -> list[Declaration]:
        declared: dict[str, Declaration] = {}
        while not self.accept(")"):
            if not boolean and not self.accept("("):
                self.expected(f"'(' to declare {what}, or ')'")
            offset = self.scanner.offset()
            name = self.name(what, declared.__contains__)
            if name.endswith("'") and what == "a variable":
                self.fail(offset, f"{quoted(name)} cannot be declared: a prime marks the next step")
            values: dict[str, None] = dict.fromkeys(("true", "false") if boolean else ())
            with self.blaming(offset):
                while not boolean and not (values and self.accept(")")):
                    values[self.name(f"a value of {name}", values.__contains__)] = None
                    require_within(len(values), MAX_VALUES, f"the number of values of {name}")
                declared[name] = Declaration(name, tuple(values), offset)
                require_within(len(declared), MAX_VARIABLES, "the number of variables")
        return list(declared.values())

    def read_observations(self) -> None:
        self.outline.offset = self.scanner.offset()
        self.expect("observations")
        for declaration in self.declarations("an observation", boolean=False):
            self.outline.declarations.append(declaration)
            name = declaration.name
            for spelling in (name, f"{name}'", f"SAME{name}", *(name + value for value in declaration.values)):
                self.scanner.define_observation(spelling)

    # Sections

    def read_sections(self) -> None:
        sections: dict[str, Callable[[], None]] = {
            "action": self.read_action,
            "dd": self.read_dd,
            "reward": lambda: self.reward.extend(self.terms(Part("reward"), "the reward")),
            "discount": lambda: self.read_number("discount"),
            "horizon": lambda: self.read_number("horizon"),
            "tolerance": lambda: self.read_number("tolerance"),
            "init": self.read_init,
            "belief": self.read_belief,
            "unnormalised": self.read_unnormalised,
            "unnormalized": self.read_unnormalised,
            "obsdd": lambda: self.put_off("obsdd", self.scanner.peek()),
            "(": self.read_observations,
        }
        while keyword := self.scanner.peek():
            self.refuse_extension()
            if keyword not in sections:
                self.expected("a section such as 'action' or 'reward'", suggestion(keyword, list(sections)[:-1]))
            once = {"init": "start", "belief": "start"}.get(keyword, keyword)
            if once in self.seen and once in ("start", "reward", "discount", "horizon", "tolerance"):
                self.fail(self.scanner.offset(), f"the {once} is given twice")
            self.seen.add(once)
            progress(f"reading {self.source}", self.scanner.offset() / len(self.text))
            self.scanner.take()
            sections[keyword]()

    def put_off(self, kind: Literal["dd", "obsdd", "observe"], name: str) -> None:
        """Leave the rest of a section to the `ObservationReader`."""
        start = self.scanner.offset()
        self.scanner.skip_to("endobserve" if kind == "observe" else "enddd")
        self.outline.sections.append(Section(kind, name, start, self.scanner.offset()))

    def read_unnormalised(self) -> None:
        self.unnormalised = True

    def read_number(self, what: str) -> None:
        offset = self.scanner.offset()
        if what == "discount" and self.scanner.peek() in ("(", "["):
            discount = self.scanner.diagram(_NO_VECTOR)
            if not discount.is_constant:
                self.fail(offset, "the discount depends on the state: expected one number")
            self.numbers[what] = discount.at([])
        else:
            self.numbers[what] = self.number(f"the {what}")
        if self.numbers[what] < 0 or (what == "discount" and self.numbers[what] > 1):
            limits = "from 0 to 1" if what == "discount" else "0 or more"
            raise ModelError(f"{self.at(offset)}: the {what} must be {limits}, not {self.numbers[what]:g}")

    def read_dd(self) -> None:
        name = self.name("a dd", self.dds.__contains__)
        offset = self.scanner.offset()
        try:
            terms = self.operands("+")
        except ScanError as error:
            if error.kind != "observation":
                raise
            self.scanner.seek(offset)
            self.put_off("dd", name)
            self.scanner.define_observation(name)
            return
        self.expect("enddd")
        self.dds[name] = terms
        with self.blaming(offset):
            self.scanner.define(name, diagram := self.manager.sum(term.diagram for term in terms))
        self.outline.sections.append(Section("dd", name, offset, self.scanner.offset(), diagram))

    def read_init(self) -> None:
        self.outline.has_init = True
        self.offsets[Part("start")] = self.scanner.offset()
        self.start = [term.diagram for term in self.operands("*")]

    def read_belief(self) -> None:
        self.offsets[Part("start")], self.start = self.scanner.offset(), []
        while not self.accept("endbelief"):
            self.start.append(self.weights(self.variable(("endbelief",))))

    def read_action(self) -> None:
        offset = self.scanner.offset()
        action = self.name("an action", self.tables.__contains__)
        number = len(self.tables)
        tables = self.tables[action] = {}
        self.outline.actions[action] = offset
        with self.blaming(offset):
            require_within(len(self.tables), MAX_ACTIONS, "the number of actions")
        costs: list[Term] = []
        if NUMBER.fullmatch(token := self.scanner.peek()) and token not in self.variable_numbers:
            costs.append(Term(self.manager.constant(self.number("the cost"))))
        has_cost = False
        while (token := self.scanner.peek()) != "endaction":
            here, x = self.scanner.offset(), self.variable_numbers.get(token)
            if token == "cost" and (x is None or x in tables):
                if has_cost:
                    self.fail(here, f"action {action} gives its cost twice")
                has_cost = bool(self.scanner.take())
                costs += self.terms(Part("cost", number), f"the cost of action {action}")
            elif token == "observe" and (x is None or x in tables):
                self.scanner.take()
                self.put_off("observe", action)
            else:
                x = self.variable(("cost", "endaction"))
                weights = self.weights(self.manager.next(x))
                self.offsets.setdefault(Part("cpt", number, x), here)
                if tables.setdefault(x, weights) != weights:
                    self.fail(here, f"action {action} defines {token} twice, in different ways")
        if omitted := [name for name, x in self.variable_numbers.items() if x not in tables]:
            raise ModelError(
                f"{self.at(offset)}: action {action} omits the variable {', '.join(omitted[:8])}; "
                f"if it does not change, write: {omitted[0]} (SAME{omitted[0]})"
            )
        self.scanner.take()
        self.costs.append(tuple(costs))

    # Diagrams

    def weights(self, variable: int) -> Add:
        """A CPT or a belief. In the boolean dialect a leaf is the probability of true."""
        diagram = self.scanner.diagram(variable)
        if self.boolean and variable not in diagram.support():
            return self.manager.branch(variable, [diagram, 1 - diagram])
        return diagram

    def operands(self, sign: str) -> list[Term]:
        """A diagram as the operands of its outer sums or products, each with the name of its dd."""
        terms: list[Term] = []
        depth = 0
        while depth or not terms:
            offset = self.scanner.offset()
            opening, head = self.scanner.take(), self.scanner.take()
            if (opening, head) == ("[", sign) and depth < MAX_NESTING:
                depth += 1
            else:
                is_reference = opening == "(" and head in self.dds and self.scanner.peek() == ")"
                self.scanner.seek(offset)
                terms.append(Term(self.scanner.diagram(_NO_VECTOR), head if is_reference else None))
                while depth and self.accept("]"):
                    depth -= 1
        return terms

    def terms(self, part: Part, what: str) -> list[Term]:
        """The additive terms of a reward or cost. A lone reference to a sum stands for that sum's terms."""
        self.offsets[part] = self.scanner.offset()
        try:
            terms = self.operands("+")
        except ScanError as error:
            if error.kind == "observation":
                self.fail(error.offset, f"{what} tests an observation variable: found {quoted(error.found)}")
            raise
        if len(terms) == 1 and terms[0].name and len(self.dds[terms[0].name]) > 1:
            terms = self.dds[terms[0].name]
        return terms

    # The whole model

    def assembled(self, discount: float | None, horizon: int | None, ends: bool) -> Model:
        """CPTs are checked last, since `unnormalised` may come anywhere."""
        steps = self.numbers.get("horizon") if horizon is None else horizon
        if discount is None and "discount" not in self.numbers and steps is None and not ends:
            self.expected("a discount or a horizon")
        with self.blaming(None):
            discount = self.numbers.get("discount", 1.0) if discount is None else discount
            timing = Timing.checked(discount, steps, ends=ends)
        names = Names(self.names.variables, self.names.values, tuple(self.tables))

        def note_rescaled(part: Part, total: float) -> None:
            action, variable = names.actions[part.action or 0], names.variables[part.variable or 0]
            self.rescaled[self.offsets[part]] = action, variable, total

        terms = itertools.chain(self.reward, *self.costs) if self.outline.offset is not None else ()
        of_next_state = {term for term in terms if tests_next_state(term, self.manager)}
        model = assemble(
            names,
            self.manager,
            timing,
            cpts=[[tables[x] for x in range(self.manager.n)] for tables in self.tables.values()],
            reward=[term for term in self.reward if term not in of_next_state],
            costs=[[term for term in own if term not in of_next_state] for own in self.costs],
            goal=self.manager.zero if ends else None,
            start=self.start,
            tolerance=self.numbers.get("tolerance") or None,
            observations=self.observations(names),
            rows="weights" if self.unnormalised else "rounded",
            place=lambda part: self.at(self.offsets.get(part)),
            on_rescaled=note_rescaled,
        )
        if of_next_state:
            reward, *costs = ([term for term in own if term in of_next_state] for own in (self.reward, *self.costs))
            model = with_averaged(model, reward, costs)
        self.take_notes()
        return model

    def observations(self, names: Names) -> Observations | UnusableObservations | None:
        if self.outline.offset is None:
            return None
        reader = ObservationReader(self.text, self.source, self.outline)
        observations = reader.read(names, self.manager, boolean=self.boolean, unnormalised=self.unnormalised)
        if isinstance(observations, Observations):
            self.rescaled |= reader.rescaled
            self.note_missing_branches(reader.scanner)
        return observations

    def note_missing_branches(self, scanner: Scanner) -> None:
        if scanner.missing_branches:
            self.missing_branches.append((scanner.first_missing_branch, scanner.missing_branches))

    def take_notes(self) -> None:
        if rescaled := self.rescaled:
            action, variable, total = rescaled[offset := min(rescaled)]
            row = f"action {action}: a row of {variable}"
            others = f", as were rows of {len(rescaled) - 1} other CPTs" if len(rescaled) > 1 else ""
            self.notes.append(f"{self.at(offset)}: {row} sums to {total:.10g} and was rescaled{others}")
        self.note_missing_branches(self.scanner)
        if self.missing_branches:
            offsets, counts = zip(*self.missing_branches, strict=True)
            others = f", here and in {sum(counts) - 1} other splits" if sum(counts) > 1 else ""
            self.notes.append(f"{self.at(min(offsets))}: a missing branch is taken as 0{others}")
