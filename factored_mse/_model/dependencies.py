"""What each next-step variable depends on under each action."""

from collections.abc import Sequence

import networkx as nx

from .._diagrams import Add
from .._errors import ModelError
from .names import Names


class Dependencies:
    """The two-slice dependency graphs. Raises ModelError for a cycle among next-step variables."""

    def __init__(self, names: Names, cpts: Sequence[Sequence[Add]]) -> None:
        self._names, n = names, len(names.variables)
        supports = {cpt: cpt.support() for cpt in set[Add]().union(*cpts)}
        # Most actions leave most variables alone, so Python loops over a variable's distinct tables, not its actions.
        columns, same_step = [], [list[tuple[int, int]]() for _ in cpts]
        for x, tables in enumerate(zip(*cpts, strict=True)):
            parents = {cpt: tuple(p for p in supports[cpt] if p != n + x) for cpt in set(tables)}
            columns.append(column := list(map(parents.__getitem__, tables)))
            if any(ps and ps[-1] >= n for ps in parents.values()):
                for arcs, ps in zip(same_step, column, strict=True):
                    if ps and ps[-1] >= n:
                        arcs += ((p - n, x) for p in ps if p >= n)
        self.parents = list(map(list, zip(*columns, strict=True)))
        """`parents[a][x]`: diagram variables, where n + y is the next value of y."""
        self._same_step = list(map(tuple, same_step))
        for edges, action in dict(zip(self._same_step[::-1], names.actions[::-1], strict=True)).items():
            if edges and not nx.is_directed_acyclic_graph(graph := nx.DiGraph(edges)):
                cycle = [names.variables[x] + "'" for x, _ in nx.find_cycle(graph)]
                path = " -> ".join([*cycle, cycle[0]])
                raise ModelError(f"action {action}: next-step variables depend on each other in a cycle: {path}")

    @property
    def same_step_arcs(self) -> list[tuple[int, int]]:
        """Each parent and child, under any action."""
        return sorted({arc for arcs in set(self._same_step) for arc in arcs})

    def graph(self, action: int) -> nx.DiGraph:
        """An edge from each parent to the next-step variable that it bears on, by name."""
        name, n = self._names.of_diagram_variable, len(self._names.variables)
        graph = nx.DiGraph(action=self._names.actions[action])
        graph.add_nodes_from((name(v), {"variable": name(v % n), "step": v // n}) for v in range(2 * n))
        graph.add_edges_from((name(p), name(n + x)) for x, ps in enumerate(self.parents[action]) for p in ps)
        return graph

    def summing_orders(self, preferred: Sequence[int]) -> list[list[int]]:
        """For each action, the variables with children before their same-step parents, else as `preferred`."""
        place = {x: i for i, x in enumerate(preferred)}
        by_edges: dict[tuple[tuple[int, int], ...], list[int]] = {(): list(preferred)}
        for edges in set(self._same_step) - {()}:
            graph = nx.DiGraph((child, parent) for parent, child in edges)
            # Only the variables with arcs are sorted. One that has to wait goes just after those that it waited for.
            order, latest = list(preferred), -1
            for x in nx.lexicographical_topological_sort(graph, key=place.__getitem__):
                if place[x] < latest:
                    order.remove(x)
                    order.insert(latest, x)
                latest = max(latest, place[x])
            by_edges[edges] = order
        return [by_edges[edges] for edges in self._same_step]
