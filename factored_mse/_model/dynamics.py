"""A model's tables in a good variable order, and the states that they can lead to."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cached_property

from .._diagrams import Add, Manager, Products
from .._errors import ModelError
from .._limits import progress
from .model import Model
from .names import State
from .ordering import variable_order
from .start import start_states

_FEW_SWEEPS = 16


class Dynamics:
    """Every set of states here is a 0/1 diagram of `manager`, which is not the model's."""

    def __init__(self, model: Model, order: Sequence[int] | None = None) -> None:
        self.model = model
        self.manager = Manager(model.names.arities, order=variable_order(model) if order is None else order)
        self.allowed = self.manager.transfer(model.allowed)

    @cached_property
    def transitions(self) -> Products:
        """For each action, the product of its CPTs."""
        return self._products(self._cpts)

    @cached_property
    def start(self) -> Add:
        """The states that the model can start in: all of them, if it has no start."""
        return self.manager.transfer([start_states(self.model)])[0]

    @cached_property
    def dead_ends(self) -> Add:
        """The states that allow no action."""
        return self.manager.sum(set(self.allowed)).equals(0)

    def only(self, state: State) -> Add:
        return self.manager.cube(dict(enumerate(state)))

    def count(self, states: Add) -> float:
        """The number of states: exact up to 2^53, past a float's range, and for the whole model."""
        if states == self.manager.one:
            return self.model.names.states
        total = states.total()
        return round(total) if total < 2**53 else total if total < math.inf else self.manager.count(states)

    def reachable(self, start: Add, taken_in: Sequence[Add] | None = None) -> Add:
        """The states that `start` can lead to, when each action is taken in its set, or else wherever allowed."""
        return deque(self.reaching(start, taken_in), maxlen=1)[0]

    def reaching(self, start: Add, taken_in: Sequence[Add] | None = None) -> Iterator[Add]:
        """Ever larger sets, from `start` itself to all that it can lead to."""
        yield start
        if start == self.manager.one:
            return
        possible = self._products({cpt: 1 - table.equals(0) for cpt, table in self._cpts.items()})
        reached, before, sweeps = start, None, 0
        expanded = [self.manager.zero] * len(self.allowed)
        while reached != before:
            if sweeps <= _FEW_SWEEPS or sweeps % _FEW_SWEEPS == 0:
                progress(f"finding the reachable states ({reached.total():,.6g} so far)")
            before, sweeps = reached, sweeps + 1
            # Each action starts from what the last one found. Layers by distance make far larger diagrams.
            for action, sources in enumerate(taken_in or self.allowed):
                # But on a long, thin path, going over the old states again would take quadratic time.
                states = reached
                if sweeps > _FEW_SWEEPS:
                    states, expanded[action] = min(reached - expanded[action], reached, key=Add.size), reached
                reached |= possible.successors(action, states * sources)
                yield reached

    def refuse_dead_ends(self, states: Add) -> None:
        if not (stuck := self.dead_ends * states).is_zero:
            raise ModelError(f"no action is allowed{self.model.names.where(self.manager.witness(stuck))}")

    @cached_property
    def _cpts(self) -> dict[Add, Add]:
        distinct = list(dict.fromkeys(cpt for cpts in self.model.cpts for cpt in cpts))
        return dict(zip(distinct, self.manager.transfer(distinct), strict=True))

    def _products(self, tables: dict[Add, Add]) -> Products:
        per_action = zip(self.model.cpts, self.model.dependencies.summing_orders(self.manager.order), strict=True)
        return Products(self.manager.kernel, [[(x, tables[cpts[x]]) for x in order] for cpts, order in per_action])


def possible_steps(manager: Manager, tables: Sequence[tuple[int, Add]]) -> Products:
    """The steps that these variables' CPTs can take, before there is a model. Children come before their parents."""
    return Products(manager.kernel, [[(x, 1 - table.equals(0)) for x, table in tables]])
