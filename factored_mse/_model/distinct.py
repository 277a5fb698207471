"""One copy of actions that do and cost exactly the same, as the many groundings of a move with no road do."""

from typing import NamedTuple

import numpy as np

from .._diagrams import Integers, Ints
from .model import Model


class DistinctActions(NamedTuple):
    actions: list[int]
    """The first declared of each."""
    number: Ints
    """For every action, the place of its copy among those."""

    @staticmethod
    def of(model: Model) -> "DistinctActions":
        first: dict[object, int] = {}
        each = zip(model.cpts, (model.tie_breaker or model).costs, model.allowed, strict=True)
        copies = [
            first.setdefault((cpts, *(t.diagram for t in costs), ok, a == model.timing.giving_up), a)
            for a, (cpts, costs, ok) in enumerate(each)
        ]
        actions = list(first.values())
        return DistinctActions(actions, np.searchsorted(actions, copies).astype(np.int32))

    def numbers_of(self, actions: Integers) -> Integers:
        return np.ascontiguousarray(actions) if len(self.actions) == len(self.number) else self.number[actions]

    def actions_of(self, numbers: Integers) -> Ints:
        return np.array(self.actions, dtype=np.int32)[numbers]

    def compact_actions_of(self, numbers: Integers) -> Integers:
        """The same in as few bytes as will do, and with no copy where none is needed."""
        if len(self.actions) == len(self.number):
            return numbers
        return np.array(self.actions, dtype=np.min_scalar_type(len(self.number)))[numbers]
