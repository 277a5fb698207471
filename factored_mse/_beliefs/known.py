"""The state variables whose values can always be worked out from what was done and seen."""

from collections.abc import Collection
from functools import cache, reduce

from .._diagrams import Add
from .._model.dynamics import Dynamics
from .._model.listed import ListedMoves
from .._model.observations import Observations

_MOST_PAIRS = 1 << 20
"""Of the values of a variable and of an observation, to look through."""


def known_variables(dynamics: Dynamics, observations: Observations, but: Collection[int] = ()) -> list[int]:
    """Each is known at the start. After every action an observation shows it, or it follows from those known."""
    model, manager = dynamics.model, dynamics.manager
    if isinstance(model.moves, ListedMoves):
        return []
    known = {
        x for x in range(manager.n) if x in observations.revealed or not manager.possible_values(dynamics.start, x)[1:]
    }
    known -= set(but)

    @cache
    def is_certain(cpt: Add) -> bool:
        return set(cpt.leaves().tolist()) <= {0.0, 1.0}

    @cache
    def shows(j: int, cpt: Add, x: int) -> bool:
        joint, pair = observations.manager, [observations.manager.next(x), observations.slot(j)]
        if pair[0] not in cpt.support() or joint.arities[pair[0]] * joint.arities[pair[1]] > _MOST_PAIRS:
            return False
        possible = reduce(Add.max_over, set(cpt.support()) - set(pair), 1 - cpt.equals(0))
        return bool(joint.to_table(possible, pair).sum(axis=0).max() <= 1)

    def stays_known(x: int, action: int) -> bool:
        parents = {parent % manager.n for parent in model.dependencies.parents[action][x]}
        follows = is_certain(model.cpts[action][x]) and parents <= known
        return follows or any(shows(j, cpt, x) for j, cpt in enumerate(observations.cpts[action]))

    while lost := {x for x in known if not all(stays_known(x, a) for a in range(len(model.cpts)))}:
        known -= lost
    return sorted(known)
