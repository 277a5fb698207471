"""Features are conjunctions of atoms, and so are diagrams. On a sample of states, each is a row of bits."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from .._diagrams import Add, Floats, Forest, Ints, Listing, Manager, Mask, number_rows
from .._diagrams.bit_rows import Bits, packed, totals, unpacked
from .._limits import checkpoint
from .._model.model import Model
from . import atoms

Feature = tuple[int, ...]
"""Literals: 2k says that atom k holds, and 2k + 1 that it does not."""

_CELLS = 1 << 22


class Conjunctions:
    """A model's atoms, the simplest first, and the diagrams of their conjunctions."""

    def __init__(self, model: Model) -> None:
        self.arities = model.names.arities
        self._manager = manager = Manager(self.arities, order=model.manager.order)
        basic, others = atoms.of_variables(manager)
        first = dict.fromkeys([*basic, *manager.transfer(list(atoms.scenarios(model)))])
        self.basic = len(first)
        """So many of the atoms are features from the start, if they vary."""
        self._atoms = list(first | dict.fromkeys([*others, *manager.transfer(list(atoms.prospects(model)))]))
        self._forest, self._diagrams = Forest(manager, [self._atoms or [manager.one]]), {Feature(): manager.one}

    def literals(self, states: Ints) -> Bits:
        """Where each holds; and in a last row, all the states."""
        step = 64 * max(_CELLS // 64 // max(len(self._atoms), 1), 1)
        holds = np.hstack([packed(self._forest.at(states[i : i + step]).T > 0) for i in range(0, len(states), step)])
        every = packed(np.ones((1, len(states)), bool))
        return np.vstack([np.stack([holds, every & ~holds], axis=1).reshape(2 * len(holds), -1), every])

    def diagram(self, feature: Feature) -> Add:
        if feature not in self._diagrams:
            checkpoint()
            atom, is_denied = divmod(feature[-1], 2)
            literal = 1 - self._atoms[atom] if is_denied else self._atoms[atom]
            self._diagrams[feature] = self.diagram(feature[:-1]) * literal
        return self._diagrams[feature]

    def sizes(self, features: Sequence[Feature]) -> Floats:
        return np.array([self.diagram(feature).size() for feature in features], float)

    def listing(self, features: Sequence[Feature]) -> Listing:
        """The diagrams of other features are forgotten."""
        self._diagrams = {feature: self.diagram(feature) for feature in [Feature(), *features]}
        return self._manager.list_nodes([self._diagrams[feature] for feature in features])


class Sample:
    """Some states, on which values are fitted. One that matters more is among them several times."""

    def __init__(self, conjunctions: Conjunctions, states: Ints) -> None:
        self.conjunctions, self.states, self.size = conjunctions, states, len(states)
        self.literals = conjunctions.literals(states)

    def bits(self, features: Sequence[Feature]) -> Bits:
        longest = max(map(len, features), default=0)
        rows = self.literals[[-1] * len(features)]
        for column in np.array([feature + (-1,) * (longest - len(feature)) for feature in features], np.intp).T:
            rows &= self.literals[column]
        return rows

    def met(self) -> list[Mask]:
        """By variable and value."""
        columns = zip(self.states.T, self.conjunctions.arities, strict=True)
        return [np.bincount(column, minlength=arity) > 0 for column, arity in columns]

    def unpacked(self, bits: Bits) -> Mask:
        return unpacked(bits, self.size)

    def counts(self, bits: Bits) -> Floats:
        return totals(bits, np.ones(self.size))

    @cached_property
    def varying(self) -> np.ndarray:
        """For each atom that splits the sample as no simpler one does, its rarer literal."""
        holding = self.counts(self.literals[:-1:2])
        rarer = 2 * np.arange(len(holding)) + (2 * holding > self.size)
        firsts = np.sort(number_rows(self.literals[rarer])[1])
        return np.asarray(rarer[firsts[(holding[firsts] > 0) & (holding[firsts] < self.size)]])
