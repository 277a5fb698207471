"""Expectations over all states, by contracting the value tensor with one CPT after another."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field

import numpy as np

from .model import Floats, Model
from .tables import Table, keeps_value


@dataclass(eq=False)
class _Factor:
    """One CPT, however many actions use it."""

    current: int
    own: int
    table: Table
    keeps_value: bool

    def __post_init__(self) -> None:
        self.parents = frozenset(self.table.variables) - {self.own}

    def leaves_axes(self, axes: frozenset[int]) -> frozenset[int]:
        return (axes | self.parents) - {self.own}


class _Renaming:
    """Sums out a variable that keeps its value. This only takes a view."""

    def __init__(self, factor: _Factor, axes: list[int]) -> None:
        own = axes.index(factor.own)
        self.diagonal = (axes.index(factor.current), own) if factor.current in axes else None
        if self.diagonal:
            self.axes = [*(v for v in axes if v not in (factor.current, factor.own)), factor.current]
        else:
            self.axes = [*axes[:own], factor.current, *axes[own + 1 :]]

    def __call__(self, tensor: Floats) -> Floats:
        return tensor.diagonal(0, *self.diagonal) if self.diagonal else tensor


class _Contraction:
    """result[shared, new, rest] = sum over own of cpt[shared, new, own] * tensor[shared, own, rest]."""

    def __init__(self, factor: _Factor, axes: list[int], arities: Sequence[int], layout: Sequence[int]) -> None:
        shared = [v for v in axes if v in factor.parents]
        new = [v for v in layout if v in factor.parents and v not in axes]
        rest = [v for v in axes if v not in factor.parents and v != factor.own]
        batch, own = math.prod(arities[v] for v in shared), arities[factor.own]
        cpt_axes = [*shared, *new, factor.own]
        cpt = np.broadcast_to(factor.table.dense(cpt_axes), [arities[v] for v in cpt_axes])
        self.cpt = np.ascontiguousarray(cpt).reshape(batch, -1, own)
        self.permutation = [axes.index(v) for v in (*shared, factor.own, *rest)]
        self.operand_shape = (batch, own, -1)
        self.axes = [*shared, *new, *rest]
        self.shape = [arities[v] for v in self.axes]

    def __call__(self, tensor: Floats) -> Floats:
        operand = tensor.transpose(self.permutation).reshape(self.operand_shape)
        return (self.cpt @ operand).reshape(self.shape)


@dataclass
class _Branch:
    """A partial sum, shared by all the actions whose orders of summing out begin alike."""

    axes: list[int]
    steps: dict[_Factor, tuple[_Renaming | _Contraction, "_Branch"]] = field(default_factory=dict)
    actions: list[int] = field(default_factory=list)
    """Those for which it is the whole sum."""
    users: set[int] = field(default_factory=set)


class Plan:
    """The order in which each action sums out the variables. Tensors have an axis a variable, as in `layout`."""

    def __init__(self, model: Model) -> None:
        self.arities = model.arities
        distinct = {}
        for x, cpt in model.distinct_cpts:
            table = Table(model, cpt)
            distinct[x, cpt] = _Factor(x, model.n + x, table, keeps_value(model, x, table))
        factors = [[distinct[pair] for pair in enumerate(action)] for action in model.cpts]

        # numpy copies long runs fastest, so the axes that seldom move go last.
        moves = Counter(
            v % model.n for action in factors for f in action if not f.keeps_value for v in {f.own, *f.parents}
        )
        self.layout = sorted(range(model.n), key=lambda x: -moves[x])
        self.shape = tuple(self.arities[x] for x in self.layout)
        self.next_axes = [model.n + x for x in self.layout]
        self.orders = self._cheapest_orders(factors)
        self.largest = max([model.states, *self._result_sizes(self.orders)])
        """The size of the largest tensor."""

    def _size(self, axes: frozenset[int]) -> int:
        return math.prod(map(self.arities.__getitem__, axes))

    def _cheapest_orders(self, factors: list[list[_Factor]]) -> list[list[_Factor]]:
        """Of two greedy rules, the one with less work: smallest result first, or widely shared CPTs first."""
        uses = Counter(factor for action in factors for factor in action)
        rare = {factor for factor, count in uses.items() if 2 * count < len(factors)}
        plans = [[self._greedy_order(action, postponed) for action in factors] for postponed in (set(), rare)]
        return min(plans, key=lambda orders: sum(self._result_sizes(orders)))

    def _greedy_order(self, factors: list[_Factor], postponed: set[_Factor]) -> list[_Factor]:
        """Children come before their same-step parents."""
        axes, left, order = frozenset(self.next_axes), list(factors), []
        while left:
            needed = frozenset[int]().union(*(factor.parents for factor in left))
            factor = min(
                (factor for factor in left if factor.own not in needed),
                key=lambda f: (f in postponed, not f.keeps_value, self._size(f.parents - axes) / self.arities[f.own]),
            )
            left.remove(factor)
            order.append(factor)
            axes = factor.leaves_axes(axes)
        return order

    def _result_sizes(self, orders: list[list[_Factor]]) -> list[int]:
        """The size of each distinct partial sum that has to be computed."""
        sizes = {}
        for order in orders:
            axes = frozenset(self.next_axes)
            for done, factor in enumerate(order, 1):
                axes = factor.leaves_axes(axes)
                if not factor.keeps_value:
                    sizes[tuple(order[:done])] = self._size(axes)
        return list(sizes.values())


class Contractions:
    """A plan as a tree of partial sums."""

    def __init__(self, plan: Plan) -> None:
        self._layout, self._root = plan.layout, _Branch(plan.next_axes)
        for action, order in enumerate(plan.orders):
            branch = self._root
            for factor in order:
                if factor not in branch.steps:
                    step = (
                        _Renaming(factor, branch.axes)
                        if factor.keeps_value
                        else _Contraction(factor, branch.axes, plan.arities, plan.next_axes + plan.layout)
                    )
                    branch.steps[factor] = step, _Branch(step.axes)
                branch = branch.steps[factor][1]
                branch.users.add(action)
            branch.actions.append(action)

    def expectations(self, values: Floats, only: Set[int] | None = None) -> Iterator[tuple[int, Floats]]:
        """Each action with E[values(s') | s, a], in no fixed order. Axes that make no difference have length 1."""
        pending: list[tuple[_Renaming | _Contraction | None, _Branch, Floats]] = [(None, self._root, values)]
        while pending:
            step, branch, tensor = pending.pop()
            if step:
                if only is not None and only.isdisjoint(branch.users):
                    continue
                tensor = step(tensor)
            pending += [(*following, tensor) for following in branch.steps.values()]
            if branch.actions:
                tensor = tensor.transpose([branch.axes.index(x) for x in self._layout if x in branch.axes])
                tensor = tensor[tuple(slice(None) if x in branch.axes else None for x in self._layout)]
                yield from ((action, tensor) for action in branch.actions if only is None or action in only)
