"""The models that the objectives of a goal problem stand for."""

from dataclasses import replace

from .._model.listed import ListedMoves
from .._model.model import Model, Term
from .assembly import revised

ARRIVING, GIVING_UP = "reaching the goal", "giving up"


def by_probability(model: Model, reason: str | None) -> Model:
    """The only reward is 1, for arriving."""
    assert model.goal is not None
    return revised(
        model,
        objective=replace(model.objective, discount=1.0, by_probability=True, reason=reason),
        tie_breaker=model,
        unit_costs=False,
        reward=[Term(model.goal, ARRIVING)],
        costs=[()] * len(model.costs),
        phrases={table: entries for table, entries in model.phrases.items() if table != "topics"},
    )


def with_giving_up(model: Model, cost: float, reason: str | None) -> Model:
    """One more action, which ends the run. It earns nothing else, so the others take the reward into their costs."""
    manager, name = model.manager, "give-up"
    while name in model.names.actions:
        name += "!"
    names, earned = replace(model.names, actions=(*model.names.actions, name)), model.reward
    costs = [[*(term._replace(diagram=-term.diagram) for term in earned), *terms] for terms in model.costs]
    own = [Term(manager.constant(cost), GIVING_UP, topic=GIVING_UP)]
    moves: object
    if isinstance(model.moves, ListedMoves):
        from scipy.sparse import eye_array

        moves = ListedMoves(names, manager, [*model.moves.matrices, eye_array(names.states, format="csr")])
    else:
        moves = [*model.cpts, list(map(manager.same, range(manager.n)))]
    return revised(
        model,
        names=names,
        objective=replace(model.objective, giving_up=len(costs), reason=reason),
        cpts=moves,
        rows="exact",
        reward=[],
        costs=[*costs, own],
        preconditions=[*model.preconditions, ()],
    )
