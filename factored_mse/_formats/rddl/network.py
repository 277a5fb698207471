"""Exact operations on the Bayesian network of one step: each variable's CPT, with parents before children."""

from collections.abc import Mapping

from ..._diagrams import Add
from ..._limits import checkpoint


def expectation(f: Add, tables: Mapping[int, Add]) -> Add:
    """The mean of `f` over the network's variables, as a function of the others."""
    tested = set(f.support())
    for variable, table in reversed(list(tables.items())):
        if variable in tested:
            f = _averaged(f, table, variable)
            tested = set(f.support())
    return f


def possible(event: Add, tables: Mapping[int, Add]) -> Add:
    """1 where the event, a 0/1 diagram, has a probability above 0."""
    tested = set(event.support())
    for variable, table in reversed(list(tables.items())):
        if variable in tested:
            event = (event * (1 - table.equals(0))).max_over(variable)
            tested = set(event.support())
    return event


def without(hidden: int, tables: Mapping[int, Add]) -> dict[int, Add]:
    """The same joint distribution of the other variables, by reversing each arc out of `hidden`.

    Its children come to depend on each other, which keeps the correlation that it gave them.
    """
    belief, rest = tables[hidden], {variable: table for variable, table in tables.items() if variable != hidden}
    for child, table in rest.items():
        checkpoint()
        if hidden in table.support():
            rest[child] = marginal = _averaged(table, belief, hidden)
            no_news = _ignores(table, hidden) | marginal.equals(0)
            belief = no_news * belief + (1 - no_news) * belief * table / marginal
    return rest


def _averaged(f: Add, table: Add, variable: int) -> Add:
    # Where f ignores the variable it is kept as it is: rounding would make it depend on the table's parents.
    ignores = _ignores(f, variable)
    return ignores * f.restrict(variable, 0) + (1 - ignores) * f.sum_product(table, variable)


def _ignores(f: Add, variable: int) -> Add:
    return f.min_over(variable).equals(f.max_over(variable))
