"""The models that the objectives of a goal problem stand for."""

from dataclasses import replace

from .._model.listed import ListedMoves
from .._model.model import Model, Term
from .assembly import revised

ARRIVING, GIVING_UP = "reaching the goal", "giving up"


def by_probability(model: Model) -> Model:
    """The only reward is 1, for arriving."""
    assert model.goal is not None
    return revised(
        model,
        objective=replace(model.objective, by_probability=True),
        reward=[Term(model.goal, ARRIVING)],
        costs=[()] * len(model.costs),
        phrases={table: entries for table, entries in model.phrases.items() if table != "topics"},
    )


def with_giving_up(model: Model, cost: float) -> Model:
    """One more action, which ends the run. It earns nothing else, so the others take the reward into their costs."""
    manager, name = model.manager, "give-up"
    while name in model.names.actions:
        name += "!"
    names, earned = replace(model.names, actions=(*model.names.actions, name)), model.reward
    costs = [[*(term._replace(diagram=-term.diagram) for term in earned), *terms] for terms in model.costs]
    own = [Term(manager.constant(cost), GIVING_UP)]
    if all(term.topic for terms in costs for term in terms):  # then every action lists the same terms
        own = [*(term._replace(diagram=manager.zero) for term in costs[0]), own[0]._replace(topic=GIVING_UP)]
        costs = [[*terms, own[-1]._replace(diagram=manager.zero)] for terms in costs]
    moves: object
    if isinstance(model.moves, ListedMoves):
        from scipy.sparse import eye_array

        moves = ListedMoves(names, manager, [*model.moves.matrices, eye_array(names.states, format="csr")])
    else:
        moves = [*model.cpts, list(map(manager.same, range(manager.n)))]
    return revised(
        model,
        names=names,
        objective=replace(model.objective, giving_up=len(costs)),
        cpts=moves,
        rows="exact",
        reward=[],
        costs=[*costs, own],
        preconditions=[*model.preconditions, ()],
    )
