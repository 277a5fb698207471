"""A diagram as a `networkx` graph, as Graphviz DOT, and as indented text."""

from collections.abc import Iterator, Sequence

import networkx as nx

from .._diagrams import Manager, Partition
from .._model.names import Names
from .numbers import leaf

Leaf = float | str | None


def graph_of(names: Names, manager: Manager, blocks: Partition, leaves: Sequence[Leaf]) -> nx.DiGraph:
    """Nodes are numbered from the root, 0. A test has `variable`, a leaf has `value`, an edge has `values`."""
    listing = manager.list_nodes([blocks.labels])
    tests, children = len(listing.variables), iter(listing.children.tolist())

    def number(reference: int) -> int:
        return tests - 1 - reference

    graph = nx.DiGraph()
    graph.add_nodes_from(range(tests + len(listing.leaves)))
    for i, label in enumerate(listing.leaves.tolist()):
        value = leaves[int(label) - 1] if label else None
        text = "undefined" if value is None else value if isinstance(value, str) else leaf(value)
        graph.add_node(number(-1 - i), value=value, label=text)
    for i, x in enumerate(listing.variables.tolist()):
        graph.add_node(number(i), variable=names.variables[x], label=names.variables[x])
        branches: dict[int, list[str]] = {}
        for name in names.values[x]:
            branches.setdefault(number(next(children)), []).append(name)
        graph.add_edges_from(
            (number(i), child, {"values": tuple(vs), "label": ", ".join(vs)}) for child, vs in branches.items()
        )
    return graph


def dot(graph: nx.DiGraph) -> str:
    def label(data: dict[str, str]) -> str:
        return 'label="' + data["label"].replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'

    nodes = (f"  {node} [{label(data)}{', shape=box' * ('value' in data)}];" for node, data in graph.nodes(data=True))
    edges = (f"  {source} -> {target} [{label(data)}];" for source, target, data in graph.edges(data=True))
    return "\n".join(["digraph {", *nodes, *edges, "}", ""])


def outline(graph: nx.DiGraph, node: int = 0, depth: int = 1) -> Iterator[str]:
    """The diagram unfolded into a tree, a line for each branch."""
    for _, child, values in graph.out_edges(node, data="values"):
        value = f" {graph.nodes[child]['label']}" if "value" in graph.nodes[child] else ""
        yield f"{'  ' * depth}{graph.nodes[node]['label']} = {' or '.join(values)}:{value}"
        yield from outline(graph, child, depth + 1)
