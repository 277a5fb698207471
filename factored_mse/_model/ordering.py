"""The order of the variables in the solver's diagrams, from the dependency graph."""

from collections import Counter, defaultdict

import networkx as nx
import numpy as np

from .._diagrams import Floats
from .model import Model


def variable_order(model: Model) -> list[int]:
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
