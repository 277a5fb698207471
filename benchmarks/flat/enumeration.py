"""A set of states, listed."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from factored_mse._diagrams import Add, Floats, Ints, Partition
from factored_mse._limits import held_by, require_within
from factored_mse._model.dynamics import Dynamics

from .numbering import Codes, Numbering, Packing
from .tables import Columns, Table, require_memory

MAX_FLAT_STATES = 2**31 - 1


class Enumeration:
    """Numbers the states in lexicographic order of the variables in `order`."""

    def __init__(self, dynamics: Dynamics, states: Add, order: Sequence[int]) -> None:
        self.dynamics, self.states = dynamics, states
        self.packing, self.whole = Packing(dynamics.model.names.arities, order), states == dynamics.manager.one
        require_within(
            count := dynamics.count(states), MAX_FLAT_STATES, "for the flat engine, the number of states to list"
        )
        self.size = int(count)
        held_by(self, self.size * (8 * self.packing.words + (0 if self.whole else 32)))
        self.codes: Codes = np.arange(self.size, dtype=np.int64)[None]
        if not self.whole:
            codes = self.packing.pack(states.states())
            self.codes = codes[:, np.lexsort(codes)]
        self._numbering = None if self.whole else Numbering(self.codes, dynamics.model.names.states)

    def numbers(self, codes: Codes) -> Ints:
        """The number of each state, or -1."""
        return self._numbering.find(codes) if self._numbering else codes[0].astype(np.int32)

    def columns(self) -> Columns:
        require_memory(2 * self.size * self.dynamics.manager.n)
        return self.packing.columns(self.codes)

    def block_of(self, state: Sequence[int]) -> int:
        return int(self.numbers(self.packing.pack(np.array([state], dtype=np.int32)))[0])

    def diagram(self, values: ArrayLike) -> Add:
        singles, ours = self._as_diagram
        return singles.diagram(np.asarray(values)[ours])

    def refined(self, functions: Sequence[Add]) -> tuple["Enumeration", Ints, Floats]:
        require_memory(8 * self.size * len(functions))
        columns, table = self.columns(), np.empty((self.size, len(functions)))
        for i, function in enumerate(functions):
            table[:, i] = Table(self.dynamics.manager, function).at(columns)
        return self, np.arange(self.size, dtype=np.int32), table

    @cached_property
    def _as_diagram(self) -> tuple[Partition, Ints]:
        """The same states as the leaves of a diagram, and our number for each."""
        return Partition(self.states, 1).single_states()[0], self.numbers(self.packing.pack(self.states.states()))
