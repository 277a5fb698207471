"""Scenarios as sets of states, and their covers."""

import math
from collections import Counter, defaultdict

import numpy as np
from numpy.typing import NDArray

from .._diagrams import Add, Floats
from .._errors import LimitError
from .._limits import checkpoint, held_by
from .._model.sets import Cube, StateSets
from .components import Components

MAX_ALTERNATIVES = 20_000
_FEW_ALTERNATIVES = 300
_FEW_LEVELS = 64
_TABLE_ENTRIES = 1 << 20
_CORNER_NODES = 1 << 20

_Table = tuple[list[int], NDArray[np.intp], Floats]
"""A component's variables, the places in its table in ascending order of their leaves, and those leaves."""


class Scenarios:
    def __init__(self, components: Components, sets: StateSets) -> None:
        self.components, self.sets = components, sets
        self._covers: dict[int, tuple[list[Cube], bool, int]] = {}
        self._tables: dict[int, _Table | None] = {}

    def indicator(self, scenario: int) -> Add:
        part = self.components.parts[int(self.components.owner[scenario])]
        return part.diagram.equals(float(self.components.leaves[scenario]))

    def cover(self, scenario: int, most: int) -> tuple[list[Cube], bool]:
        """The scenario's alternatives, and whether they are all there: the search stops after `most`."""
        known = self._covers.get(scenario)
        if known is None or (not known[1] and known[2] < most):
            boxes = self._boxes(scenario)
            found = self.cover_of(self.indicator(scenario), most) if boxes is None or boxes[most:] else (boxes, True)
            known = self._covers[scenario] = (*found, most)
        return known[:2]

    def cover_of(self, indicator: Add, most: int) -> tuple[list[Cube], bool]:
        """The same for any set of states and actions."""
        over = self.components.manager.tested(indicator)
        return self.sets.cover(self.sets.of(self.components.manager, indicator, over), over, most)

    def includes(self, indicator: Add) -> bool:
        """Whether some scenario is exactly this set."""
        point = self.components.manager.witness(indicator)
        assignment = [point.get(x, 0) for x in range(self.components.manager.selector + 1)]
        return any(part.diagram.equals(part.diagram.at(assignment)) == indicator for part in self.components.parts)

    def whole_cover(self, scenario: int) -> list[Cube]:
        cubes, complete = self.cover(scenario, _FEW_ALTERNATIVES)
        if not complete and not self._needs_more_than(MAX_ALTERNATIVES, self.indicator(scenario)):
            cubes, complete = self.cover(scenario, MAX_ALTERNATIVES)
        if not complete:
            name = self.components.parts[self.components.owner[scenario]].name
            raise LimitError(
                f"a scenario of {name} has more than {MAX_ALTERNATIVES:,} alternatives, the limit for a certificate; "
                "split the reward into additive terms, or use split 'all'"
            )
        return cubes

    def _needs_more_than(self, most: int, indicator: Add) -> bool:
        """Whether a count of corners shows that every cover is longer, without listing one.

        Put each variable's values in some order. A corner is a member that leaves the set when any one value is
        lowered. A cube holds at most one, its lowest point. Putting the rarest values first tends to give the most.
        """
        manager, corners, over = self.components.manager, indicator, indicator.support()
        for x in over:
            slices = [indicator.restrict(x, value) for value in range(manager.arities[x])]
            lower, lowest = manager.zero, list(slices)
            for value in sorted(range(len(slices)), key=lambda v: slices[v].mean()):
                checkpoint()
                lowest[value], lower = 1 - lower, lower | slices[value]
            corners *= manager.branch(x, lowest)
            if corners.size() > _CORNER_NODES:
                return False
        for x in reversed(over):
            corners = corners.sum_over(x).minimum(most + 1)
        return corners.at([]) > most

    def _boxes(self, scenario: int) -> list[Cube] | None:
        """The cover of a small scenario among many, read from its component's table. None where that will not do.

        A search on sets passes over every value of a variable, which for a scenario at each value would be quadratic.
        """
        component, manager = int(self.components.owner[scenario]), self.components.manager
        part = self.components.parts[component]
        if len(part.leaves) <= _FEW_LEVELS:
            return None
        if component not in self._tables:
            self._tables[component] = self._table(part.diagram)
        if (table := self._tables[component]) is None:
            return None
        over, places, leaves = table
        shape, leaf = [manager.arities[x] for x in over], self.components.leaves[scenario]
        own = places[leaves.searchsorted(leaf) : leaves.searchsorted(leaf, "right")]
        if len(own) > sum(shape):
            return None
        checkpoint()
        boxes = _separate_boxes(list(map(tuple, np.transpose(np.unravel_index(own, shape)).tolist())))
        if boxes is None:
            return None
        return [{x: vs for x, vs in zip(over, box, strict=True) if len(vs) < manager.arities[x]} for box in boxes]

    def _table(self, f: Add) -> _Table | None:
        manager, over = self.components.manager, self.components.manager.tested(f)
        if math.prod(manager.arities[x] for x in over) > _TABLE_ENTRIES:
            return None
        leaves = manager.to_table(f, over).ravel()
        places = leaves.argsort(kind="stable")
        held_by(self, leaves.nbytes + places.nbytes)
        return over, places, leaves[places]


def _separate_boxes(points: list[tuple[int, ...]]) -> list[list[tuple[int, ...]]] | None:
    """A sorted set as boxes, largest first, if no change of one value leads from one box to another.

    Those are then its only primes. They are found as the groups of points through which the same lines pass.
    """
    numbers: dict[tuple[int, ...], int] = {}
    sides = []
    for axis in range(len(points[0])):
        keys, lines = [point[:axis] + point[axis + 1 :] for point in points], defaultdict(list)
        for key, point in zip(keys, points, strict=True):
            lines[key].append(point[axis])
        numbered = {key: numbers.setdefault(tuple(values), len(numbers)) for key, values in lines.items()}
        sides.append([numbered[key] for key in keys])
    values = list(numbers)
    boxes = [([values[side] for side in box], size) for box, size in Counter(zip(*sides, strict=True)).most_common()]
    return [box for box, _ in boxes] if all(size == math.prod(map(len, box)) for box, size in boxes) else None
