"""Rewards and costs that test the next state, which Symbolic Perseus allows in a POMDP and averages out."""

from collections.abc import Sequence

from ..._compile.assembly import revised
from ..._diagrams import Add, Manager
from ..._model.model import Model, Term


def tests_next_state(term: Term, manager: Manager) -> bool:
    return max(term.diagram.support(), default=0) >= manager.n


def with_averaged(model: Model, reward: Sequence[Term], costs: Sequence[Sequence[Term]]) -> Model:
    """The model with these further terms. The mean of a reward depends on the action, so it becomes a cost."""
    manager = model.manager
    orders = model.dependencies.summing_orders(manager.order[::-1])

    def mean(f: Add, action: int) -> Add:
        for x in orders[action]:
            if manager.next(x) in f.support():
                f = f.sum_product(model.cpts[action][x], manager.next(x))
        return f

    earned = [Term(-term.diagram, term.name, apart=term.name is not None) for term in reward]
    averaged = ([t._replace(diagram=mean(t.diagram, a)) for t in (*own, *earned)] for a, own in enumerate(costs))
    return revised(model, costs=[(*own, *more) for own, more in zip(model.costs, averaged, strict=True)])
