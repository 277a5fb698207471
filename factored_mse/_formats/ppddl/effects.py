"""A ground effect as a flat list of what may happen, under which conditions and by which draws."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from fractions import Fraction
from typing import NamedTuple

from ..._diagrams import Add, Manager
from .grounding import bindings
from .syntax import Atom, Binding, Chance, Condition, Each, Effect, Increase, Literal, When

TRUE, FALSE = 0, 1
VALUES = ("true", "false")

Outcomes = tuple[tuple[int, int], ...]
"""Draws, each with one of its outcomes."""


class Atoms:
    """Those that change are the variables of `manager`. The others keep their initial values."""

    def __init__(self, changing: Sequence[Atom], initial: Set[Atom]) -> None:
        self.manager, self._initial = Manager([len(VALUES)] * len(changing)), initial
        self.numbers = {atom: x for x, atom in enumerate(changing)}

    def holds(self, condition: Condition, binding: Binding, known: Mapping[int, int] = {}) -> Add:
        """1 where the condition holds, given that some variables have the `known` values."""
        zero, one = self.manager.zero, self.manager.one
        if isinstance(condition, Literal):
            atom, value = condition.ground(binding), TRUE if condition.value else FALSE
            if (x := self.numbers.get(atom)) is None:
                return one if (atom in self._initial) == condition.value else zero
            return self.manager.indicator(x, value) if x not in known else one if known[x] == value else zero
        so_far, settled = (one, zero) if condition.every else (zero, one)
        for each in bindings(condition.variables, binding):
            for part in condition.parts:
                holds = self.holds(part, each, known)
                if (so_far := so_far * holds if condition.every else so_far | holds) == settled:
                    return settled
        return so_far


class AtomChange(NamedTuple):
    value: bool
    where: Add
    outcomes: Outcomes


class Payment(NamedTuple):
    written: Increase
    binding: Binding
    objects: tuple[str, ...]
    """Those of the enclosing `forall`s."""
    where: Add
    probability: Fraction


class GroundEffect:
    """What an effect does in the states where some variables have the `known` values."""

    def __init__(self, atoms: Atoms, effect: Effect, binding: Binding, known: Mapping[int, int]) -> None:
        self._atoms, self.known = atoms, known
        self.draws: list[Sequence[Fraction]] = []
        """The probabilities of each ground `probabilistic`. The draws are independent."""
        self.changes = defaultdict[int, list[AtomChange]](list)
        self.payments: list[Payment] = []
        self._add(effect, binding, (), atoms.manager.one, ())

    def _add(self, effect: Effect, binding: Binding, objects: tuple[str, ...], where: Add, outcomes: Outcomes) -> None:
        match effect:
            case Literal():
                if (x := self._atoms.numbers.get(effect.ground(binding))) is not None:
                    self.changes[x].append(AtomChange(effect.value, where, outcomes))
            case Increase():
                probability = math.prod((self.draws[draw][i] for draw, i in outcomes), start=Fraction(1))
                self.payments.append(Payment(effect, binding, objects, where, probability))
            case When(condition, then):
                if not (where := where * self._atoms.holds(condition, binding, self.known)).is_zero:
                    self._add(then, binding, objects, where, outcomes)
            case Each(variables, parts):
                for each in bindings(variables, binding):
                    for part in parts:
                        self._add(part, each, (*objects, *map(each.__getitem__, variables)), where, outcomes)
            case Chance(probabilities, parts):
                draw = len(self.draws)
                self.draws.append(probabilities)
                for i, part in enumerate(parts):
                    self._add(part, binding, objects, where, (*outcomes, (draw, i)) if parts[1:] else outcomes)
