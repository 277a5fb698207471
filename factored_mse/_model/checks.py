"""Checks on single tables. Their errors name the parent values at fault; callers add the action or the line."""

from .._diagrams import Add, Manager
from .._errors import ModelError
from .names import Names

ROUNDING = 5e-3
"""How far from 1 a row may sum and still pass as rounded by its author, as 0.333 0.333 0.333 is."""
NOISE = 1e-9
"""Rows this near to 1 were rounded by a program, and are rescaled without a warning."""


def normalised(names: Names, manager: Manager, x: int, weights: Add, *, any_sum: bool = False) -> tuple[Add, float]:
    """The CPT of variable `x` with every row summing to 1, and the sum that was furthest from 1."""
    own, name = manager.next(x), names.variables[x]

    def refuse(faulty: Add, shown: Add, complaint: str) -> None:
        if not faulty.is_zero:
            row = manager.witness(faulty)
            number = shown.at([row.get(v, 0) for v in range(manager.selector)])
            raise ModelError(complaint.format(number) + names.where(row))

    subject = name.replace("{", "{{").replace("}", "}}")
    refuse(weights.below(0), weights, f"a probability of {subject} is negative ({{:.10g}})")
    sums = weights.sum_over(own)
    if sums == manager.one:
        return weights, 1.0
    refuse(sums.equals(0), sums, f"the probabilities of {subject} are all zero")
    if any_sum:
        return weights / sums, 1.0
    off = sums.below(1 - ROUNDING) + manager.constant(1 + ROUNDING).below(sums)
    refuse(off, sums, f"the probabilities of {subject} do not sum to 1: they sum to {{:.10g}}")
    return weights / sums, max(sums.leaves().tolist(), key=lambda total: abs(total - 1))


def require_current(names: Names, f: Add, what: str) -> None:
    """Refuse a reward, cost or start that tests the next step."""
    tested = f.support()
    if tested and tested[-1] >= len(names.variables):
        variable = names.of_diagram_variable(tested[-1])
        raise ModelError(
            f"{what} tests the next-step variable {variable}, but it must depend on the current state only"
        )
