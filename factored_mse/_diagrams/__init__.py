"""Algebraic decision diagrams (ADDs). This layer knows nothing of MDPs."""

from .._kernel import (
    Add,
    Axis,
    Backups,
    Ceiling,
    Circuit,
    Expectations,
    Products,
    Ranking,
    Regressor,
    Relaxation,
    Search,
    StepTables,
    Tallier,
    Trials,
    Trie,
    TrieRule,
    count_sums,
    from_tensor,
    project,
    reachable,
    tabulate,
)
from .._kernel import Controller as KernelController
from .._kernel import Graph as KernelGraph
from .._kernel import Plans as KernelPlans
from .._kernel import Pomdp as KernelPomdp
from .arrays import Factor, joined, number_rows
from .forest import Forest, Keys, uniforms
from .manager import EPSILON, Floats, Integers, Ints, Listing, Manager, Mask
from .partition import Partition

__all__ = [
    "EPSILON",
    "Add",
    "Axis",
    "Backups",
    "Ceiling",
    "Circuit",
    "Expectations",
    "Factor",
    "Floats",
    "Forest",
    "Integers",
    "Ints",
    "KernelController",
    "KernelGraph",
    "KernelPlans",
    "KernelPomdp",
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
    "StepTables",
    "Tallier",
    "Trials",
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
