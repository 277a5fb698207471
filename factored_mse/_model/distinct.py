"""One copy of actions that do and cost exactly the same, as the many groundings of a move with no road do."""

from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._diagrams import Integers, Ints
from .model import Model

Number = TypeVar("Number", np.int32, np.uint16)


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

    def actions_of(self, numbers: NDArray[Number]) -> NDArray[Number]:
        return numbers if len(self.actions) == len(self.number) else np.array(self.actions, numbers.dtype)[numbers]
