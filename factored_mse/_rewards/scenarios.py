"""Scenarios as sets of states, and their covers."""

from .._diagrams import Add
from .._errors import LimitError
from .._model.sets import Cube, StateSets
from .components import Components

MAX_ALTERNATIVES = 20_000


class Scenarios:
    def __init__(self, components: Components, sets: StateSets) -> None:
        self.components, self._sets = components, sets
        self._covers: dict[int, tuple[list[Cube], bool, int]] = {}

    def indicator(self, scenario: int) -> Add:
        part = self.components.parts[int(self.components.owner[scenario])]
        return part.diagram.equals(float(self.components.leaves[scenario]))

    def cover(self, scenario: int, most: int) -> tuple[list[Cube], bool]:
        """The scenario's alternatives, and whether they are all there: the search stops after `most`."""
        known = self._covers.get(scenario)
        if known is None or (not known[1] and known[2] < most):
            known = self._covers[scenario] = (*self.cover_of(self.indicator(scenario), most), most)
        return known[:2]

    def cover_of(self, indicator: Add, most: int) -> tuple[list[Cube], bool]:
        """The same for any set of states and actions."""
        over = sorted(indicator.support(), key=lambda x: x != self.components.manager.selector)
        return self._sets.cover(self._sets.of(self.components.manager, indicator, over), over, most)

    def includes(self, indicator: Add) -> bool:
        """Whether some scenario is exactly this set."""
        point = self.components.manager.witness(indicator)
        assignment = [point.get(x, 0) for x in range(self.components.manager.selector + 1)]
        return any(part.diagram.equals(part.diagram.at(assignment)) == indicator for part in self.components.parts)

    def whole_cover(self, scenario: int) -> list[Cube]:
        cubes, complete = self.cover(scenario, MAX_ALTERNATIVES)
        if not complete:
            name = self.components.parts[self.components.owner[scenario]].name
            raise LimitError(
                f"a scenario of {name} has more than {MAX_ALTERNATIVES:,} alternatives, the limit for a certificate; "
                "split the reward into additive terms, or use split 'all'"
            )
        return cubes
