"""A model's functions as arrays, made from the plain listing of their nodes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from factored_mse._diagrams import Add, Floats, Manager
from factored_mse._limits import reserving
from factored_mse._model.model import Model

Indices = NDArray[np.intp]
Columns = Sequence[NDArray[Any]]
"""A batch of states: for each variable, its value in each of them."""


def require_memory(size: int) -> None:
    """Raise MemoryLimitError unless the budget has room for this many bytes."""
    with reserving(size):
        pass


class Table:
    """A function as a chain of look-ups, which stays small where a dense array would not.

    Start in class 0. The value v of `variables[k]` leads from class c to class `layers[k][c, v]`, and the last
    class indexes `leaves`. Current variables come before next-step ones.
    """

    def __init__(self, manager: Manager, function: Add) -> None:
        tested, children, leaves, references = manager.list_nodes([function])
        widths = np.array(manager.arities)[tested]
        first_child = np.cumsum(widths) - widths
        support = set(tested.tolist())
        self.variables = [v for v in (*manager.order, *map(manager.next, manager.order)) if v in support]
        self.layers: list[Indices] = []
        tested = np.concatenate([tested, np.full(len(leaves), -1)])  # negative references land on the padding
        for variable in self.variables:
            values = np.arange(manager.arities[variable])
            require_memory(32 * len(references) * len(values))
            branching = tested[references] == variable
            targets = references.repeat(len(values)).reshape(-1, len(values))
            targets[branching] = children[first_child[references[branching], None] + values]
            references = np.unique(targets)
            self.layers.append(references.searchsorted(targets))
        assert references.max() < 0, "the diagram does not test its variables in the manager's order"
        self.leaves: Floats = leaves[-1 - references]

    def classes(self, columns: Columns, depth: int | None = None) -> Indices:
        """The class of each state after the first `depth` variables, or after all."""
        classes = np.zeros(len(columns[0]), dtype=np.intp)
        for variable, layer in zip(self.variables[:depth], self.layers, strict=False):
            classes *= layer.shape[1]
            classes += columns[variable]
            classes = layer.take(classes)
        return classes

    def at(self, columns: Columns) -> Floats:
        return self.leaves.take(self.classes(columns))

    def below(self, depth: int) -> Floats:
        """An array with an axis for the class after `depth` variables, and one for each later variable."""
        array = self.leaves
        for layer in reversed(self.layers[depth:]):
            require_memory(8 * layer.size * array[0].size)
            array = array.take(layer, axis=0)
        return array

    def dense(self, axes: Sequence[int]) -> Floats:
        """An array with these variables as axes. Those that are not tested have length 1."""
        array = self.below(0).reshape([layer.shape[1] for layer in self.layers])
        lengths = dict(zip(self.variables, array.shape, strict=True))
        array = array.transpose([self.variables.index(v) for v in axes if v in lengths])
        return array.reshape([lengths.get(v, 1) for v in axes])


def keeps_value(model: Model, x: int, cpt: Table) -> bool:
    """Whether the CPT says that the next value of x is its current one."""
    axes = [x, model.manager.next(x)]
    return cpt.variables == axes and np.array_equal(cpt.dense(axes), np.eye(model.names.arities[x]))


def immediate_rewards(model: Model, columns: Columns) -> tuple[Floats, list[Floats]]:
    """reward(s), and for each action reward(s) - cost_a(s), or -inf where it is forbidden.

    Actions that pay alike share one array.
    """
    values: dict[Add, Floats] = {}

    def value(function: Add) -> Floats:
        if function not in values:
            values[function] = Table(model.manager, function).at(columns)
        return values[function]

    require_memory(8 * len(columns[0]) * (len(model.terms) + 2 * len(model.costs)))
    reward = sum((value(term.diagram) for term in model.reward), value(model.manager.zero))
    kinds = list(zip(model.costs, model.allowed, strict=True))
    by_kind = {}
    for costs, allowed in dict.fromkeys(kinds):
        net = sum((-value(term.diagram) for term in costs), reward)
        by_kind[costs, allowed] = net if allowed == model.manager.one else np.where(value(allowed) != 0, net, -np.inf)
    return reward, [by_kind[kind] for kind in kinds]
