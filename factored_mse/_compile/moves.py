"""From layers of tabulated rules to how actions move the state: as diagrams, or as matrices where those are smaller.

The kernel packs a row with few outcomes. Any other takes a branch for each value of its variable, however sparse it is.
"""

from collections.abc import Sequence
from functools import cache

import networkx as nx
import numpy as np

from .._diagrams import Add, Floats, Manager
from .._limits import checkpoint, progress, require_within, reserving
from .._model.conditions import states_where
from .._model.factored import Cpts
from .._model.listed import MAX_BRANCHES, ListedMoves, Matrix
from .._model.names import Names
from . import checks
from .tabulating import FEW_OUTCOMES, Cpt

Layers = tuple[Cpt, ...]
"""A variable's rules under one action, from the bottom up. Below them all, it keeps its value."""

_MANY_BRANCHES = 1 << 23
"""As diagrams, these take about 400 MB by the time that a policy has been explained."""
_MOST_TRANSITIONS = 50_000_000
_BYTES_A_TRANSITION = 80
"""While it is being listed."""


def moves_of(names: Names, manager: Manager, layers: Sequence[Sequence[Layers]]) -> list[list[Add]] | ListedMoves:
    """`layers[a][x]` are the rules for x under action a."""
    rules = {rule for action in layers for own in action for rule in own}
    branches = sum(names.arities[rule.variable] * int((np.diff(rule.ends) > FEW_OUTCOMES).sum()) for rule in rules)

    @cache
    def weights(x: int, own: Layers) -> Add:
        require_within(
            branches,
            MAX_BRANCHES,
            f"the CPTs have too many distinct rows with over {FEW_OUTCOMES} outcomes: their number of branches",
        )
        diagram = manager.zero if own and own[0].when is None else manager.same(x)
        for rule in own:
            diagram = rule.diagram(names, manager, elsewhere=diagram)
        return diagram

    def cpts() -> Cpts:
        return tuple(
            tuple(checks.normalised(names, manager, x, weights(x, own), "rounded", name)[0] for x, own in enumerate(of))
            for name, of in zip(names.actions, layers, strict=True)
        )

    if branches > _MANY_BRANCHES and (matrices := _matrices(names, manager, layers, min(branches, _MOST_TRANSITIONS))):
        return ListedMoves(names, manager, matrices, cpts)
    return [[weights(x, own) for x, own in enumerate(action)] for action in layers]


def _matrices(names: Names, manager: Manager, layers: Sequence[Sequence[Layers]], room: int) -> list[Matrix] | None:
    """None if they have more entries than there is room for."""
    if names.states * len(layers) > room:
        return None
    matrices: list[Matrix] = []
    for action in layers:
        progress("listing the transitions", len(matrices) / len(layers))
        if (matrix := _matrix(names, manager, action, room)) is None:
            return None
        matrices.append(matrix)
        room -= matrix.nnz
    return matrices


def _matrix(names: Names, manager: Manager, layers: Sequence[Layers], room: int) -> Matrix | None:
    """Each variable in turn splits the transitions so far, in which the later variables still keep their values."""
    from scipy.sparse import csr_array

    strides = names.states // np.cumprod(names.arities)
    source = target = np.arange(names.states, dtype=np.int32)
    probability = np.ones(names.states)
    for x in _parents_first(layers):
        checkpoint()
        arity, table = names.arities[x], _stacked(names.arities[x], layers[x])
        row, first = source // strides[x] % arity, arity
        for rule in layers[x]:
            values = [
                (target if same_step else source) // strides[y] % names.arities[y] for y, same_step in rule.parents
            ]
            applies = manager.one if rule.when is None else states_where(names, manager, rule.when)
            inside = manager.to_table(applies, range(manager.n)).ravel()[source] > 0
            row, first = np.where(inside, first + rule.rows[tuple(values)], row), first + len(rule.ends) - 1
        counts = np.diff(table.indptr)[row]
        if (total := int(counts.sum())) > room:
            return None
        with reserving(_BYTES_A_TRANSITION * total):
            outcomes, source, target = table[row], source.repeat(counts), target.repeat(counts)
            target += (outcomes.indices - target // strides[x] % arity) * strides[x]
            probability = probability.repeat(counts) * outcomes.data
    matrix = csr_array((probability, (source, target)), shape=(names.states, names.states))
    matrix.eliminate_zeros()
    return matrix


def _parents_first(layers: Sequence[Layers]) -> list[int]:
    """The variables that have rules."""
    graph = nx.DiGraph()
    graph.add_nodes_from(range(len(layers)))
    graph.add_edges_from(
        (p.variable, x) for x, own in enumerate(layers) for rule in own for p in rule.parents if p.same_step
    )
    return [x for x in nx.topological_sort(graph) if layers[x]]


def _stacked(arity: int, layers: Layers) -> Matrix:
    """A row that keeps each value, and then the rules' distinct rows, rescaled."""
    from scipy.sparse import csr_array, eye_array, vstack

    def rescaled(rule: Cpt) -> Floats:
        return rule.probabilities / rule.sums.repeat(np.diff(rule.ends))

    own = (csr_array((rescaled(rule), rule.values, rule.ends), shape=(len(rule.ends) - 1, arity)) for rule in layers)
    return csr_array(vstack([eye_array(arity, format="csr"), *own], format="csr"))
