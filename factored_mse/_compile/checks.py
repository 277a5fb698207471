"""Checks on single tables. Their errors name the parent values at fault."""

import math
from collections.abc import Sequence
from typing import Literal

import networkx as nx

from .._diagrams import Add, Manager
from .._errors import ModelError
from .._model.names import Names

AUTHOR_ROUNDING = 5e-3
"""How far from 1 a row may sum and still pass as rounded by its author, as 0.333 0.333 0.333 is."""
PROGRAM_ROUNDING = 1e-9
"""Rows this near to 1 were rounded by a program, which deserves no warning."""

Rows = Literal["weights", "rounded", "exact"]
"""Weights may have any sum, and rounded rows nearly 1; both are rescaled. Exact rows are kept to the last bit."""


def normalised(names: Names, manager: Manager, x: int, weights: Add, rows: Rows, action: str) -> tuple[Add, float]:
    """The CPT of variable `x` with every row summing to 1, and the sum that was furthest from 1."""
    name = names.variables[x]

    def refuse(faulty: Add, shown: Add, complaint: str, form: str = "") -> None:
        if not faulty.is_zero:
            row = manager.witness(faulty)
            number = shown.at([row.get(v, 0) for v in range(manager.selector)])
            raise ModelError(f"action {action}: {complaint}{form.format(number)}{names.where(row)}")

    refuse(weights.below(0), weights, f"a probability of {name} is negative", " ({:.10g})")
    sums = weights.sum_over(manager.next(x))
    if sums == manager.one:
        return weights, 1.0
    refuse(sums.equals(0), sums, f"the probabilities of {name} are all zero")
    if rows == "weights":
        return weights / sums, 1.0
    leeway = AUTHOR_ROUNDING if rows == "rounded" else PROGRAM_ROUNDING
    off = sums.below(1 - leeway) + manager.constant(1 + leeway).below(sums)
    refuse(off, sums, f"the probabilities of {name} do not sum to 1", ": they sum to {:.10g}")
    worst = max(sums.leaves().tolist(), key=lambda total: abs(total - 1))
    return weights / sums if rows == "rounded" else weights, worst


def require_current(names: Names, f: Add, what: str) -> None:
    """Refuse a reward, cost, precondition or start that tests the next step."""
    tested = f.support()
    if tested and tested[-1] >= len(names.variables):
        variable = names.of_diagram_variable(tested[-1])
        raise ModelError(
            f"{what} tests the next-step variable {variable}, but it must depend on the current state only"
        )


def independent_factors(names: Names, manager: Manager, factors: Sequence[Add]) -> tuple[Add, ...]:
    """Multiply the start's factors that share variables. The others stay apart, since their product can be vast."""
    sharing = nx.Graph()
    sharing.add_nodes_from(range(len(factors)))
    for i, factor in enumerate(factors):
        require_current(names, factor, "the start")
        sharing.add_edges_from((i, -1 - x) for x in factor.support())
    groups = (sorted(i for i in group if i >= 0) for group in nx.connected_components(sharing))
    products = tuple(math.prod((factors[i] for i in group), start=manager.one) for group in groups)
    for product in products:
        if not (negative := product.below(0)).is_zero:
            raise ModelError(f"the start has a negative probability{names.where(manager.witness(negative))}")
        if product.is_zero:
            raise ModelError("the start gives every state probability zero")
    return products
