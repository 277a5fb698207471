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
        supports = {cpt: cpt.support() for cpt in {cpt for action in cpts for cpt in action}}
        tables = {(x, cpt) for action in cpts for x, cpt in enumerate(action)}
        parents = {(x, cpt): tuple(p for p in supports[cpt] if p != n + x) for x, cpt in tables}
        self.parents = [[parents[table] for table in enumerate(action)] for action in cpts]
        """`parents[a][x]`: diagram variables, where n + y is the next value of y."""
        self._same_step = [
            tuple((p - n, x) for x, ps in enumerate(action) if ps and ps[-1] >= n for p in ps if p >= n)
            for action in self.parents
        ]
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
            graph.add_nodes_from(preferred)
            by_edges[edges] = list(nx.lexicographical_topological_sort(graph, key=place.__getitem__))
        return [by_edges[edges] for edges in self._same_step]
