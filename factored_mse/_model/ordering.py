"""The order of the variables in the solver's diagrams, from the dependency graph and the size of the tables."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import reduce
from operator import or_

import networkx as nx
import numpy as np

from .._diagrams import Add, Floats, Manager
from .._errors import MemoryLimitError
from .._kernel import Budget
from .._limits import Watch, current_budget, watching
from .conditions import states_where
from .model import Model
from .names import Names

_FEW_NODES = 2_000
_SWOLLEN = 8
"""Tables with so many times the nodes that they have in another order."""
_FEW_BYTES = 1 << 20
_FEW_TERMS = 10


def variable_order(model: Model) -> list[int]:
    """The order that the dependencies suggest, unless the tables swell in it.

    The graph does not show that one parent selects which of the others matters. Below n flags that it selects among,
    it makes a table of 2^n nodes. A selector mostly has many values, so the next order to try has such variables
    first. The last is the model's own, in which the tables are known to fit.
    """
    order, arities = _by_dependencies(model), model.names.arities
    tables, terms = _wide_tables(model), _terms_with_a_hub(model)

    def nodes(order: Sequence[int], most_bytes: float) -> float:
        # The terms may be large together in every order, which must not hide what the tables do.
        joined = min(_measured(model, terms, order, _FEW_BYTES, joined=True)[0], 2 * _SWOLLEN * _FEW_NODES)
        return _measured(model, tables, order, most_bytes)[0] + joined

    if (size := nodes(order, _FEW_BYTES)) <= _FEW_NODES:
        return order
    own = list(model.manager.order)
    most_bytes = _FEW_BYTES + 4 * _SWOLLEN * _measured(model, tables, own, math.inf)[1]
    sizes = {tuple(order): size if size < math.inf else nodes(order, most_bytes)}
    for other in (tuple(sorted(order, key=lambda x: -arities[x])), tuple(own)):
        if other not in sizes:
            sizes[other] = nodes(other, most_bytes)
    acceptable = max(_FEW_NODES, _SWOLLEN * min(sizes.values()))
    return next(list(other) for other, size in sizes.items() if size <= acceptable)


def order_for(names: Names, conditions: Iterable[str]) -> list[int] | None:
    """None for the declared order, unless these conditions swell in it and not with the many-valued variables first."""
    if not (long := [text for text in conditions if text.count("=") > _FEW_TERMS]):
        return None
    for order in None, sorted(range(len(names.arities)), key=lambda x: -names.arities[x]):
        with suppress(MemoryLimitError), within_bytes(_FEW_BYTES):
            manager = Manager(names.arities, order=order)
            if all(states_where(names, manager, text).size() <= _FEW_NODES for text in long):
                return order
    return None


def within_bytes(most: float) -> AbstractContextManager[Watch]:
    """For a trial of an order, which raises MemoryLimitError past so many bytes or past what is left of the budget."""
    budget = current_budget()
    return watching(Budget(int(min(most, budget.limit - budget.used))))


def _wide_tables(model: Model) -> list[Add]:
    """Those that test enough variables to be large in some order."""
    supports = {
        cpt: parents
        for cpts, own in zip(model.cpts, model.dependencies.parents, strict=True)
        for cpt, parents in zip(cpts, own, strict=True)
    }
    others = {*model.terms, *model.allowed, *(model.start or ()), model.goal or model.manager.zero}
    tested = [*supports.items(), *((f, f.support()) for f in others)]
    return [f for f, support in tested if math.prod(model.manager.arities[x] for x in support) > _FEW_NODES // 4]


def _terms_with_a_hub(model: Model) -> list[Add]:
    """Terms of the reward that test a variable which many others test. Each may be small, but the solver adds them."""
    supports = {term: support for term in model.terms if len(support := term.support()) > 1}
    counts = Counter(x for support in supports.values() for x in support)
    return [term for term, support in supports.items() if any(counts[x] > _FEW_TERMS for x in support)]


def _measured(
    model: Model, tables: Sequence[Add], order: Sequence[int], most_bytes: float, *, joined: bool = False
) -> tuple[float, int]:
    """The nodes of the tables in this order, or infinity if they need more than `most_bytes`; and the bytes taken.

    If they are `joined`, what counts is the one set of states where any is not 0.
    """
    if not tables:
        return 0, 0
    try:
        with within_bytes(most_bytes) as watch:
            moved = Manager(model.names.arities, order=order).transfer(tables)
            if joined:
                moved = [reduce(or_, (1 - f.equals(0) for f in moved))]
            return sum(f.size() for f in moved), watch.budget.used
    except MemoryLimitError:
        return math.inf, 0


def _by_dependencies(model: Model) -> list[int]:
    """Keep related variables near each other, and those that depend on each other in a cycle together.

    Such a group often encodes one quantity, a position say, that decides which other variables matter.
    So the most influential group goes first. Each next variable is the one most drawn to those placed,
    above all to the latest.
    """
    influence, affinity = _weights(model)
    n = len(influence)
    graph = nx.DiGraph()
    graph.add_nodes_from(range(n))
    graph.add_edges_from(np.argwhere(influence).tolist())
    group = np.empty(n, dtype=int)
    for number, members in enumerate(nx.strongly_connected_components(graph)):
        group[list(members)] = number
    children = np.count_nonzero(influence, axis=1) + 1e-3 * influence.sum(axis=1)
    importance = children + np.bincount(group, children)[group]
    share = affinity / (affinity.sum(axis=0) + 1e-9)

    order: list[int] = []
    placed, recent, left = np.zeros(n), np.zeros(n), np.ones(n, dtype=bool)
    while len(order) < n:
        same_group = left & (group == group[order[-1]]) if order else left
        candidates = same_group if same_group.any() else left
        pull = placed + recent
        score = pull + 1e-6 * children if pull[candidates].any() else importance
        x = int(np.where(candidates, score, -1).argmax())
        order.append(x)
        left[x], placed, recent = False, placed + share[x], recent / 2 + share[x]
    return order


def _weights(model: Model) -> tuple[Floats, Floats]:
    """How strongly each variable bears on each other one, and how much each pair belongs together."""
    n, actions = len(model.names.variables), len(model.names.actions)
    influence, together = np.zeros((n, n)), np.zeros((n, n))
    families = Counter(family for parents in model.dependencies.parents for family in enumerate(parents))
    for (x, parents), count in families.items():
        if others := list({parent % n for parent in parents} - {x}):
            weight = (count / actions / len(others)) ** 0.5
            for other in others:
                influence[other, x] += weight
    for tested in {tuple(term.support()) for term in model.terms}:
        if len(tested) > 1:
            together[np.ix_(tested, tested)] += 1 / len(tested)
    if len(apart := np.flatnonzero(~(influence.any(axis=0) | influence.any(axis=1)))):
        # These have no arcs, but may record what the same few actions do to another, as "taken" does for "passed".
        changed_by = defaultdict(list)
        for x, tables in enumerate(zip(*model.cpts, strict=True)):
            usual = Counter(tables).most_common(1)[0][0]
            changed_by[tuple(action for action, table in enumerate(tables) if table != usual)].append(x)
        for by, pair in changed_by.items():
            if by and len(pair) == 2 and set(pair).intersection(apart):
                together[pair, pair[::-1]] += 2
    np.fill_diagonal(together, 0)
    return influence, influence + influence.T + together
