"""A domain and its problem, checked but not grounded."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from .brackets import Form

Atom = tuple[str, ...]
"""A predicate and its arguments. Those that begin with ? are variables."""

Binding = Mapping[str, str]
Ranges = Mapping[str, Mapping[str, int]]
"""For each variable, the objects of its type in declared order, each with its number in that order."""


def named(atom: Atom) -> str:
    return f"{atom[0]}({','.join(atom[1:])})" if atom[1:] else atom[0]


class Literal(NamedTuple):
    """As a condition, the atom has this value. As an effect, it gets it."""

    atom: Atom
    value: bool

    def ground(self, binding: Binding) -> Atom:
        return tuple([binding.get(word, word) for word in self.atom])


class Junction(NamedTuple):
    """Every part holds for every binding of the variables, or else some part for some: and, forall, or, exists."""

    every: bool
    variables: Ranges
    parts: tuple["Condition", ...]


Condition = Literal | Junction
"""Negation has been pushed down to the atoms."""


class Each(NamedTuple):
    """Every part happens, independently, for every binding of the variables: and, forall."""

    variables: Ranges
    parts: tuple["Effect", ...]


class When(NamedTuple):
    condition: Condition
    effect: "Effect"


class Chance(NamedTuple):
    """One of the outcomes happens. Their probabilities are positive, and sum to 1."""

    probabilities: tuple[Fraction, ...]
    outcomes: tuple["Effect", ...]


class Entry(NamedTuple):
    """A function and its arguments, such as (toll ?a ?b)."""

    atom: Atom
    form: Form


class AmountExpression(NamedTuple):
    operands: tuple["Amount", ...]
    form: Form
    """Its head is the operator."""


Amount = Fraction | Entry | AmountExpression


class Undefined(NamedTuple):
    """The part of an amount that has no value for some objects."""

    form: Form
    description: str


@dataclass(frozen=True, eq=False)
class Increase:
    fluent: str
    amount: Amount
    sign: int = 1
    """-1 for a decrease."""


Effect = Literal | Each | When | Chance | Increase

NOTHING = Each({}, ())


def inner(effect: Effect) -> tuple[Effect, ...]:
    match effect:
        case Each(_, parts) | Chance(_, parts):
            return parts
        case When(_, then):
            return (then,)
    return ()


def leaves(effect: Effect) -> Iterator[Literal | Increase]:
    if isinstance(effect, Literal | Increase):
        yield effect
    for part in inner(effect):
        yield from leaves(part)


def conjoined(part: Condition | Effect) -> Iterator[Literal]:
    """The literals that stand in a plain conjunction at the top."""
    match part:
        case Literal():
            yield part
        case Junction(True, variables, parts) | Each(variables, parts) if not variables:
            for each in parts:
                yield from conjoined(each)


class Schema(NamedTuple):
    name: str
    parameters: Ranges
    precondition: Junction
    written: tuple[Form, ...]
    """The text of each part of the precondition."""
    effect: Effect


class Metric(NamedTuple):
    fluent: str
    """reward, total-cost, goal-achieved or total-time."""
    sign: int
    """1 to maximise it, and -1 to minimise it."""


class PlanningTask(NamedTuple):
    place: str
    predicates: tuple[str, ...]
    objects: Mapping[str, int]
    schemas: tuple[Schema, ...]
    init: Effect
    """Happens in the state where every atom is false."""
    goal: Condition | None
    goal_reward: Fraction | None
    metric: Metric | None
    updated: frozenset[str]
    """The numeric fluents that actions change."""
    value: Callable[[Amount, Binding], Fraction | Undefined]
