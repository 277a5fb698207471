"""A model laid out for solving: its tables in a good variable order, ready for images and compiled backups."""

from collections.abc import Sequence

from .._diagrams import Add, Manager, Products
from .._limits import progress
from .._model.model import Model, Term
from .ordering import variable_order

_LARGE_SUM = 10_000


class Dynamics:
    def __init__(self, model: Model, order: Sequence[int] | None = None) -> None:
        self.model = model
        self.manager = Manager(model.names.arities, order=variable_order(model) if order is None else order)
        distinct = list(dict.fromkeys(cpt for cpts in model.cpts for cpt in cpts))
        self._cpts = dict(zip(distinct, self.manager.transfer(distinct), strict=True))
        self._summing_orders = model.dependencies.summing_orders(self.manager.order)
        self.transitions = self._products(self._cpts)
        self.allowed = self.manager.transfer(model.allowed)

    def _products(self, tables: dict[Add, Add]) -> Products:
        per_action = zip(self.model.cpts, self._summing_orders, strict=True)
        return Products(self.manager.kernel, [[(x, tables[cpts[x]]) for x in order] for cpts, order in per_action])

    def reachable(self, start: Add, regions: Sequence[Add] | None = None) -> Add:
        """The states that `start` can lead to, when each action is taken in its region, or wherever allowed."""
        possible = self._products({cpt: 1 - table.equals(0) for cpt, table in self._cpts.items()})
        reached, before = start, None
        while reached != before:
            progress(f"finding the reachable states ({reached.total():,.6g} so far)")
            before = reached
            # Each action starts from what the last one found. Layers by distance make far larger diagrams.
            for action, region in enumerate(regions or self.allowed):
                reached |= possible.successors(action, reached * region)
        return reached

    def sums(self, term_lists: Sequence[Sequence[Term]], within: Add) -> list[Add]:
        """The sum of each list of terms, right on `within`. Elsewhere it may have far too many leaves to build."""
        sums: dict[tuple[Add, ...], Add] = {}
        keys = [tuple(term.diagram for term in terms) for terms in term_lists]
        for key in dict.fromkeys(keys):
            total = self.manager.zero
            for term in self.manager.transfer(key):
                total += term
                if within != self.manager.one and total.size() > _LARGE_SUM:
                    total *= within
            sums[key] = total
        return [sums[key] for key in keys]
