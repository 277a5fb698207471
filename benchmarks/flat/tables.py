"""A model's functions as arrays."""

from collections.abc import Callable, Sequence
from functools import cache, reduce

import numpy as np

from .model import Floats, Function, Indices, Model

Columns = Sequence[Indices]
"""A batch of states: for each variable, its value in each of them."""


def require_listable(count: int) -> None:
    """Numbers are 32 bits wide, and this many values would take 16 GB in any case."""
    if count >= 2**31:
        raise MemoryError(f"{count:.3g} entries are too many to list")


class Table:
    """A function as a chain of look-ups, which stays small where a dense array would not.

    Start in class 0. The value v of `variables[k]` leads from class c to class `layers[k][c, v]`, and the last
    class indexes `leaves`. Current variables come before next-step ones.
    """

    def __init__(self, model: Model, function: Function) -> None:
        tested, children, leaves = function.tested, function.children, function.leaves
        references = np.array([function.root])
        widths = np.array(model.arities)[tested]
        first_child = np.cumsum(widths) - widths
        support = set(tested.tolist())
        self.variables = [v for v in model.order if v in support]
        self.layers: list[Indices] = []
        tested = np.concatenate([tested, np.full(len(leaves), -1)])  # negative references land on the padding
        for variable in self.variables:
            values = np.arange(model.arities[variable])
            branching = tested[references] == variable
            targets = references.repeat(len(values)).reshape(-1, len(values))
            targets[branching] = children[first_child[references[branching], None] + values]
            references = np.unique(targets)
            self.layers.append(references.searchsorted(targets))
        assert references.max() < 0, "the tree does not test its variables in the model's order"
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
    axes = [x, model.n + x]
    return cpt.variables == axes and np.array_equal(cpt.dense(axes), np.eye(model.arities[x]))


def immediate_rewards(
    model: Model, shape: tuple[int, ...], evaluate: Callable[[Function], Floats]
) -> tuple[Floats, list[Floats]]:
    """reward(s), and for each action reward(s) - cost_a(s), or -inf where it is forbidden.

    `evaluate` gives an array that broadcasts to the states' `shape`. Actions that pay alike share one result. A state
    that allows no action cannot be reached, and there all are allowed, so that its value stays finite.
    """
    value = cache(evaluate)
    reward = sum(map(value, model.reward), np.zeros(shape))
    stuck = False if None in model.allowed else reduce(np.logical_and, (value(f) == 0 for f in model.allowed))

    @cache
    def net(costs: tuple[Function, ...], allowed: Function | None) -> Floats:
        gain = reward - sum(map(value, costs)) if costs else reward
        return (gain if allowed is None else np.where((value(allowed) != 0) | stuck, gain, -np.inf)).ravel()

    return reward.ravel(), list(map(net, model.costs, model.allowed))
