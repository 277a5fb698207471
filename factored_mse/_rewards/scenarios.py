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
            indicator = self.indicator(scenario)
            over = sorted(indicator.support(), key=lambda x: x != self.components.manager.selector)
            members = self._sets.of(self.components.manager, indicator, over)
            known = self._covers[scenario] = (*self._sets.cover(members, over, most), most)
        return known[:2]

    def whole_cover(self, scenario: int) -> list[Cube]:
        cubes, complete = self.cover(scenario, MAX_ALTERNATIVES)
        if not complete:
            name = self.components.parts[self.components.owner[scenario]].name
            raise LimitError(
                f"a scenario of {name} has more than {MAX_ALTERNATIVES:,} alternatives, the limit for a certificate; "
                "split the reward into additive terms, or use split 'all'"
            )
        return cubes
