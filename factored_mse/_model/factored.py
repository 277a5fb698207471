"""How actions move the state, as a conditional probability table (CPT) for each variable."""

from functools import cached_property

import numpy as np

from .._diagrams import Add, Floats, Manager
from .dependencies import Dependencies
from .names import Names, State

Cpts = tuple[tuple[Add, ...], ...]


class FactoredMoves:
    def __init__(self, names: Names, manager: Manager, cpts: Cpts) -> None:
        self._manager, self.cpts, self.dependencies = manager, cpts, Dependencies(names, cpts)

    def is_settled(self, x: int, value: int) -> bool:
        """Whether a variable keeps this value for ever."""
        tables, manager = {cpts[x] for cpts in self.cpts}, self._manager
        return all(cpt.restrict(x, value).restrict(manager.next(x), value) == manager.one for cpt in tables)

    def differing_marginals(self, state: State, one: int, other: int) -> dict[int, tuple[Floats, Floats]]:
        """The next value's distribution under each of two actions, for the variables that they may move differently."""
        n, found = self._manager.n, dict[int, tuple[Floats, Floats]]()
        for x in reversed(self._orders[one]):  # parents first
            parents = (p - n for p in self.dependencies.parents[one][x] if p >= n)
            if self.cpts[one][x] != self.cpts[other][x] or any(p in found for p in parents):
                found[x] = self._marginal(state, one, x), self._marginal(state, other, x)
        return found

    @cached_property
    def _orders(self) -> list[list[int]]:
        return self.dependencies.summing_orders(range(self._manager.n))

    def _marginal(self, state: State, action: int, x: int) -> Floats:
        n = self._manager.n

        def table(y: int) -> Add:
            cpt = self.cpts[action][y]
            for parent in self.dependencies.parents[action][y]:
                cpt = cpt.restrict(parent, state[parent]) if parent < n else cpt
            return cpt

        joint = table(x)
        tested = joint.support()
        for y in self._orders[action]:
            if y != x and n + y in tested:
                joint = joint.sum_product(table(y), n + y)
                tested = joint.support()
        return np.asarray(self._manager.to_table(joint, [n + x]))
