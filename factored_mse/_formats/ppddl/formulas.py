"""Reading typed lists, conditions and effects."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from fractions import Fraction

from ..._errors import quoted, suggestion, warn
from .brackets import Form
from .syntax import NOTHING, Atom, Chance, Condition, Each, Effect, Increase, Junction, Literal, Ranges, When

REWARD, TOTAL_COST = "reward", "total-cost"

_UPDATES = ("increase", "decrease", "assign", "scale-up", "scale-down")
_OPERATORS = ("+", "-", "*", "/")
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


def fluent(form: Form) -> str:
    """One of the two numeric fluents that there can be."""
    if (name := form.word or form.head) not in (REWARD, TOTAL_COST) or form.items[1:]:
        raise form.error(
            f"the numeric fluent {quoted(name or form.spelt())} is not supported: "
            f"only ({REWARD}) and ({TOTAL_COST}) are, with no arguments"
        )
    return name


def constant(form: Form) -> Fraction:
    """A number, or arithmetic on numbers."""
    if (number := form.number) is not None:
        return number
    if form.head not in _OPERATORS:
        if form.head:
            fluent(form)
        raise form.instead_of("a number")
    match form.head, [constant(item) for item in form.items[1:]]:
        case "+", terms:
            number = sum(terms, Fraction(0))
        case "*", factors:
            number = math.prod(factors, start=Fraction(1))
        case "-", [only]:
            number = -only
        case "-", [first, second]:
            number = first - second
        case "/", [first, second] if second:
            number = first / second
    if number is None or max(abs(number.numerator), number.denominator) > 1e150:
        raise form.instead_of("arithmetic with a value of moderate size")
    return number


class Vocabulary:
    """The declared types, objects and predicates, in whose terms formulas are read."""

    def __init__(self, types: Sequence[Form], objects: Sequence[Sequence[Form]], predicates: Sequence[Form]) -> None:
        self._parents: dict[str, set[str]] = {"object": set()}
        for name, kinds in typed(types):
            for kind in [name, *kinds]:
                self._parents.setdefault(kind.word, {"object"})
            self._parents[name.word] |= {kind.word for kind in kinds}
        self.objects: dict[str, int] = {}
        self._members = defaultdict[str, set[str]](set)
        for name, kinds in (entry for items in objects for entry in typed(items)):
            if name.word[0] in "?:" or "," in name.word:
                raise name.instead_of("the name of an object")
            self.objects.setdefault(name.word, len(self.objects))
            above = self._types(kinds)
            for each in above:
                above += self._parents[each].difference(above)
                self._members[each].add(name.word)
        self.arities = {"=": 2}
        for form in predicates:
            if not (predicate := form.word or form.head) or predicate[0] in "?:=":
                raise form.instead_of("a predicate, such as (at ?x - place)")
            arity = len(list(typed(form.items[1:])))
            if self.arities.setdefault(predicate, arity) != arity:
                raise form.error(f"the predicate {quoted(predicate)} is declared twice, with different arguments")
        self._undeclared: set[str] = set()

    def ranges(self, form: Form) -> Ranges:
        ranges = {}
        for name, kinds in typed(form.listed("a list of variables")):
            if name.word[0] != "?":
                raise name.instead_of("a variable, which begins with ?")
            if name.word in ranges:
                raise name.error(f"the variable {quoted(name.word)} is in this list twice")
            members = set[str]().union(*(self._members[kind] for kind in self._types(kinds)))
            ranges[name.word] = {each: self.objects[each] for each in sorted(members, key=self.objects.__getitem__)}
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
            case "<" | "<=" | ">" | ">=" | "=" if form.head != "=" or any(item.items for item in form.items):
                for item in form.items[1:]:
                    if item.items and item.head not in _OPERATORS:
                        fluent(item)
                raise form.error(f"a condition cannot compare numbers, as {quoted(form.spelt())} does")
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
            case update if update in _UPDATES and update not in self.arities:
                target, amount = form.arguments("FLUENT", "NUMBER")
                name = fluent(target)
                if update not in ("increase", "decrease"):
                    raise form.error(f"({name}) can only be increased or decreased, so {quoted(update)} is refused")
                return Increase(name, constant(amount) * (1 if update == "increase" else -1))
        written = form.arguments("ATOM")[0] if form.head == "not" else form
        if written.head == "=":
            raise written.instead_of("an atom that can be made true or false")
        atom = self._atom(written, scope, "an effect" if written is form else "an atom")
        for item in self._strangers(written):
            raise item.error(f"there is no object {quoted(item.word)}{suggestion(item.word, self.objects)}")
        return Literal(atom, written is form)

    def _chance(self, form: Form, scope: Collection[str]) -> Effect:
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
        if (predicate := items[0].word) not in self.arities:
            if not predicate or predicate in _KEYWORDS:
                raise form.instead_of(expected)
            declared = list(self.arities)[1:]
            raise items[0].error(f"there is no predicate {quoted(predicate)}{suggestion(predicate, declared)}")
        if (arity := self.arities[predicate]) != len(items) - 1:
            raise form.instead_of(f"{predicate} with {arity} argument{'s' * (arity != 1)}")
        for item in items[1:]:
            if not item.word:
                raise item.instead_of("an object or a variable")
            if item.word[0] == "?" and item.word not in scope:
                raise item.error(f"there is no variable {quoted(item.word)} here{suggestion(item.word, sorted(scope))}")
        return tuple(item.word for item in items)

    def _strangers(self, atom: Form) -> list[Form]:
        return [item for item in atom.items[1:] if item.word[0] != "?" and item.word not in self.objects]

    def _types(self, kinds: Sequence[Form]) -> list[str]:
        for kind in kinds:
            if kind.word not in self._parents:
                raise kind.error(f"there is no type {quoted(kind.word)}{suggestion(kind.word, self._parents)}")
        return [kind.word for kind in kinds] or ["object"]
