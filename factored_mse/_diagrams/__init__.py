"""Algebraic decision diagrams (ADDs). This layer knows nothing of MDPs."""

from .._kernel import (
    Add,
    Axis,
    Circuit,
    Products,
    Ranking,
    Regressor,
    Relaxation,
    Search,
    Tallier,
    Trie,
    TrieRule,
    count_sums,
    from_tensor,
    project,
    reachable,
    tabulate,
)
from .._kernel import Graph as KernelGraph
from .arrays import Factor, joined, number_rows
from .forest import Forest, Keys, uniforms
from .manager import EPSILON, Floats, Integers, Ints, Listing, Manager, Mask
from .partition import Partition

__all__ = [
    "EPSILON",
    "Add",
    "Axis",
    "Circuit",
    "Factor",
    "Floats",
    "Forest",
    "Integers",
    "Ints",
    "KernelGraph",
    "Keys",
    "Listing",
    "Manager",
    "Mask",
    "Partition",
    "Products",
    "Ranking",
    "Regressor",
    "Relaxation",
    "Search",
    "Tallier",
    "Trie",
    "TrieRule",
    "count_sums",
    "from_tensor",
    "joined",
    "number_rows",
    "project",
    "reachable",
    "tabulate",
    "uniforms",
]
