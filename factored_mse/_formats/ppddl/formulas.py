"""Reading typed lists, conditions and effects."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from fractions import Fraction

from ..._errors import quoted, suggestion, warn
from .brackets import Form
from .functions import OPERATORS, constant, operands
from .syntax import (
    NOTHING,
    Amount,
    AmountExpression,
    Atom,
    Chance,
    Condition,
    Each,
    Effect,
    Entry,
    Increase,
    Junction,
    Literal,
    Ranges,
    When,
)

REWARD, TOTAL_COST = "reward", "total-cost"
GOAL_ACHIEVED, TOTAL_TIME = "goal-achieved", "total-time"

_UPDATES = ("increase", "decrease", "assign", "scale-up", "scale-down")
_KEYWORDS = ("and", "or", "not", "imply", "forall", "exists", "when", "probabilistic", "oneof", *_UPDATES)


def typed(items: Sequence[Form]) -> Iterator[tuple[Form, list[Form]]]:
    """Each name of a list such as `a b - t c - (either t u) d`, with its types."""
    names, rest = list[Form](), iter(items)
    for item in rest:
        if not item.word:
            raise item.instead_of("a name")
        if not item.word.startswith("-"):
            names.append(item)
            continue
        kind = Form(item.word[1:], item.path, item.text, item.offset + 1) if item.word[1:] else next(rest, None)
        if kind is None:
            raise item.error("expected a type after this dash")
        kinds = kind.items[1:] if kind.head == "either" else [kind]
        if not kinds or not all(each.word for each in kinds):
            raise kind.instead_of("a type")
        yield from ((name, kinds) for name in names)
        names = []
    yield from ((name, []) for name in names)


def _spelt_type(kinds: Collection[str]) -> str:
    return quoted(f"(either {' '.join(sorted(kinds))})" if len(kinds) > 1 else min(kinds))


class Declarations:
    """The declared types, objects, predicates and functions, in whose terms formulas are read.

    A predicate or function that we cannot take is refused only when a formula uses it.
    """

    def __init__(
        self,
        *,
        types: Sequence[Form],
        objects: Sequence[Sequence[Form]],
        predicates: Sequence[Form],
        derived: Sequence[Form],
        functions: Sequence[Form],
    ) -> None:
        self._parents: dict[str, list[set[str]]] = {"object": []}
        """For each declaration of a type, the types whose union it lies in."""
        for name, kinds in typed(types):
            for kind in [name, *kinds]:
                self._parents.setdefault(kind.word, [{"object"}])
            self._parents[name.word].append({kind.word for kind in kinds} or {"object"})
        self._kinds: dict[str, set[str]] = {}
        self._declare([entry for items in objects for entry in typed(items)])
        self.objects = {name: number for number, name in enumerate(self._kinds)}
        self.arities = {"=": 2}
        self._unusable: dict[str, tuple[Form, str]] = {}
        for form in predicates:
            if not (predicate := form.word or form.head) or predicate[0] in "?:=":
                raise form.instead_of("a predicate, such as (at ?x - place)")
            arity = len(list(typed(form.items[1:])))
            if self.arities.setdefault(predicate, arity) != arity:
                twice = f"the predicate {quoted(predicate)} is declared twice, with different arguments"
                self._unusable[predicate] = form, twice
        for section in derived:
            for form in section.items[1:2]:
                predicate = form.word or form.head
                in_use = f"a domain cannot have ':derived' predicates that are used, as {quoted(predicate)} is"
                self._unusable[predicate] = section, in_use
        self._functions = defaultdict[str, list[Form]](list)
        for before, form in zip([None, *functions], functions, strict=False):
            if not form.word.startswith("-") and not (before and before.word == "-"):
                self._functions[form.word or form.head].append(form)
        self._undeclared: set[str] = set()

    def _declare(self, objects: Sequence[tuple[Form, list[Form]]]) -> None:
        firsts: dict[str, Form] = {}
        for name, written in objects:
            if name.word[0] in "?:" or "," in name.word:
                raise name.instead_of("the name of an object")
            first, kinds = firsts.setdefault(name.word, name), self._types(written)
            if (earlier := self._kinds.setdefault(name.word, kinds)) != kinds:
                complaint = (
                    f"the object {quoted(name.as_written)} is declared twice, with the type {_spelt_type(kinds)} here "
                    f"and the type {_spelt_type(earlier)} at {first.place}"
                )
                if first.as_written != name.as_written:
                    complaint += f", where it is {quoted(first.as_written)}: case does not tell names apart"
                raise name.error(complaint)

    def ranges(self, form: Form) -> Ranges:
        ranges = {}
        for name, kinds in typed(form.listed("a list of variables")):
            if name.word[0] != "?":
                raise name.instead_of("a variable, which begins with ?")
            if name.word in ranges:
                raise name.error(f"the variable {quoted(name.word)} is in this list twice")
            covered = self._covered(self._types(kinds))
            ranges[name.word] = {each: number for each, number in self.objects.items() if self._kinds[each] <= covered}
        return ranges

    def condition(self, form: Form, scope: Collection[str], value: bool = True) -> Condition:
        """That the form has this truth value."""
        match form.head:
            case "" if not form.word and not form.items:
                return Junction(value, {}, ())
            case "and" | "or":
                parts = tuple(self.condition(item, scope, value) for item in form.items[1:])
                return Junction((form.head == "and") == value, {}, parts)
            case "not":
                return self.condition(form.arguments("CONDITION")[0], scope, not value)
            case "imply":
                premise, conclusion = form.arguments("CONDITION", "CONDITION")
                parts = self.condition(premise, scope, not value), self.condition(conclusion, scope, value)
                return Junction(not value, {}, parts)
            case "forall" | "exists":
                variables, body = form.arguments("(VARIABLES)", "CONDITION")
                ranges = self.ranges(variables)
                part = self.condition(body, {*scope, *ranges}, value)
                return Junction((form.head == "forall") == value, ranges, (part,))
            case "<" | "<=" | ">" | ">=" | "=" if form.head != "=" or any(map(self._is_numeric, form.items[1:])):
                complaint = f"a condition cannot compare numbers, as {quoted(form.spelt())} does"
                for item in filter(self._is_numeric, form.items[1:]):
                    if (name := item.word or item.head) and name not in OPERATORS:
                        raise item.error(f"the numeric fluent {quoted(name)} is not supported here: {complaint}")
                raise form.error(complaint)
        atom = self._atom(form, scope, "a condition")
        for item in self._strangers(form):
            if item.word not in self._undeclared:
                self._undeclared.add(item.word)
                warn(f"{item.place}: there is no object {quoted(item.word)}, so each atom that names it is false")
        return Literal(atom, value)

    def effect(self, form: Form, scope: Collection[str]) -> Effect:
        match form.head:
            case "" if not form.word and not form.items:
                return NOTHING
            case "and":
                return Each({}, tuple(self.effect(item, scope) for item in form.items[1:]))
            case "forall":
                variables, body = form.arguments("(VARIABLES)", "EFFECT")
                ranges = self.ranges(variables)
                return Each(ranges, (self.effect(body, {*scope, *ranges}),))
            case "when":
                condition, body = form.arguments("CONDITION", "EFFECT")
                return When(self.condition(condition, scope), self.effect(body, scope))
            case "probabilistic":
                return self._chance(form, scope)
            case "oneof":
                raise form.error("'oneof' gives no probabilities; write (probabilistic 1/2 EFFECT 1/2 EFFECT)")
            case update if update in _UPDATES and (update not in self.arities or any(i.items for i in form.items)):
                return self._update(form, scope)
        written = form.arguments("ATOM")[0] if form.head == "not" else form
        if written.head == "=":
            raise written.instead_of("an atom that can be made true or false")
        atom = self._atom(written, scope, "an effect" if written is form else "an atom")
        self._require_objects(written)
        return Literal(atom, written is form)

    def amount(self, form: Form, scope: Collection[str]) -> Amount:
        """A number, a function, or arithmetic on these."""
        if (number := form.number) is not None:
            return number
        if form.head not in OPERATORS:
            if (name := form.word or form.head) in (REWARD, TOTAL_COST, TOTAL_TIME):
                raise form.error(f"the numeric fluent {quoted(name)} is not supported here: no amount can depend on it")
            return Entry(self._function(form, scope), form)
        parts = tuple(self.amount(item, scope) for item in operands(form))
        return constant(form) if all(isinstance(part, Fraction) for part in parts) else AmountExpression(parts, form)

    def _update(self, form: Form, scope: Collection[str]) -> Increase:
        target, amount = form.arguments("FLUENT", "NUMBER")
        if (name := target.word or target.head) not in (REWARD, TOTAL_COST):
            # Whatever would read this fluent is refused, so its value cannot matter.
            return Increase(self._function(target, scope)[0], Fraction(0))
        if target.items[1:]:
            raise target.instead_of(f"({name}), with no arguments")
        if form.head not in ("increase", "decrease"):
            raise form.error(f"({name}) can only be increased or decreased, so {quoted(form.head)} is refused")
        return Increase(name, self.amount(amount, scope), 1 if form.head == "increase" else -1)

    def _chance(self, form: Form, scope: Collection[str]) -> Effect:
        for pair in form.items[1::2]:
            if pair.items[1:] and (pair.items[0].number is not None or pair.items[0].head in OPERATORS):
                raise pair.error(
                    f"a probability and its effect take no brackets of their own, as {quoted(pair.spelt())} has; "
                    "write (probabilistic PROBABILITY EFFECT PROBABILITY EFFECT ...)"
                )
        if not len(form.items) % 2:
            raise form.instead_of("(probabilistic PROBABILITY EFFECT ...)")
        outcomes = []
        for number, body in zip(form.items[1::2], form.items[2::2], strict=True):
            if not 0 <= (probability := constant(number)) <= 1:
                raise number.instead_of("a probability, from 0 to 1")
            outcomes.append((probability, self.effect(body, scope)))
        if (total := sum((probability for probability, _ in outcomes), Fraction(0))) > 1:
            raise form.error(f"these probabilities sum to more than 1, by {float(total - 1):.3g}")
        probabilities, effects = zip(*(each for each in [*outcomes, (1 - total, NOTHING)] if each[0]), strict=True)
        return Chance(probabilities, effects)

    def _atom(self, form: Form, scope: Collection[str], expected: str) -> Atom:
        """One with no arguments may go without its brackets."""
        items = form.items or [form]
        if (predicate := items[0].word) in self._unusable:
            declaration, complaint = self._unusable[predicate]
            raise declaration.error(complaint)
        if predicate not in self.arities:
            if not predicate or predicate in _KEYWORDS:
                raise form.instead_of(expected)
            declared = list(self.arities)[1:]
            raise items[0].error(f"there is no predicate {quoted(predicate)}{suggestion(predicate, declared)}")
        return self._applied(form, self.arities[predicate], scope)

    def _function(self, form: Form, scope: Collection[str]) -> Atom:
        if (name := form.word or form.head) not in self._functions:
            if not form.head[:1].isalpha():
                raise form.instead_of("a number or a function")
            near = suggestion(name, [*self._functions] or [REWARD, TOTAL_COST])
            raise form.error(f"the numeric fluent {quoted(name)} is not declared in :functions{near}")
        arity, *others = {len(list(typed(each.items[1:]))) for each in self._functions[name]}
        if others:
            twice = f"the function {quoted(name)} is declared twice, with different arguments"
            raise self._functions[name][-1].error(twice)
        atom = self._applied(form, arity, scope)
        self._require_objects(form)
        return atom

    def _is_numeric(self, form: Form) -> bool:
        """A function with no arguments may go without its brackets."""
        return bool(form.items) or (
            form.word not in self.objects and form.word in (*self._functions, REWARD, TOTAL_COST)
        )

    def _applied(self, form: Form, arity: int, scope: Collection[str]) -> Atom:
        items = form.items or [form]
        if arity != len(items) - 1:
            raise form.instead_of(f"{items[0].word} with {arity} argument{'s' * (arity != 1)}")
        for item in items[1:]:
            if not item.word:
                raise item.instead_of("an object or a variable")
            if item.word[0] == "?" and item.word not in scope:
                raise item.error(f"there is no variable {quoted(item.word)} here{suggestion(item.word, sorted(scope))}")
        return tuple(item.word for item in items)

    def _strangers(self, atom: Form) -> list[Form]:
        return [item for item in atom.items[1:] if item.word[0] != "?" and item.word not in self.objects]

    def _require_objects(self, atom: Form) -> None:
        for item in self._strangers(atom):
            raise item.error(f"there is no object {quoted(item.word)}{suggestion(item.word, self.objects)}")

    def _types(self, kinds: Sequence[Form]) -> set[str]:
        for kind in kinds:
            if kind.word not in self._parents:
                raise kind.error(f"there is no type {quoted(kind.word)}{suggestion(kind.word, self._parents)}")
        return {kind.word for kind in kinds} or {"object"}

    def _covered(self, kinds: set[str]) -> set[str]:
        """The types that surely lie within the union of these."""
        covered = set(kinds)
        while more := [
            kind for kind, unions in self._parents.items() if kind not in covered and any(u <= covered for u in unions)
        ]:
            covered.update(more)
        return covered
