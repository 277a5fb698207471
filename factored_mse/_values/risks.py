"""The situation in which a run is lost."""

from functools import reduce

import numpy as np

from .._diagrams import Add
from .._engines import on_visited_states
from .._limits import progress
from .._model.dynamics import Dynamics
from .._model.facts import enough_facts
from .._model.model import Model
from .._model.names import State
from .._solving.goal.arrival import Arrival

_WALKS, _LONGEST_WALK = 8, 2_000
_MOST_FACTS = 5


def lost_where(arrival: Arrival, state: State, action: int, sure: Add, whole: Dynamics) -> tuple[dict[int, int], float]:
    """Facts of a state where the run is lost, and the probability of being lost in a state that has them.

    A few lost runs suggest the facts: for each, those that make a state lost; and those that they all share.
    """
    progress("finding where the run is lost")
    policy, lost, at_risk, examples = arrival.chain.policy, arrival.lost(), arrival.at_risk(), list[State]()
    dynamics, random = policy.operator.dynamics, np.random.default_rng(0)
    for _ in range(_WALKS):
        now, choice = state, action
        for _ in range(_LONGEST_WALK):
            if (following := dynamics.image(choice, dynamics.only(now)) * at_risk).is_zero:
                break
            if lost.at(now := tuple(following.draw(random.random((1, len(state))))[0].tolist())):
                examples.append(now)
                break
            choice = int(policy.choice(now, None).argmax())
    hopeful, found = ((policy.operator.states * (1 - lost)) | sure) * (1 - whole.goal), []
    for example in dict.fromkeys(examples):
        telling = reduce(Add.max_over, set(hopeful.support()) - _telling(dynamics.model, state, example), hopeful)
        facts = enough_facts(example, hopeful if telling.at(example) else telling)
        found.append(frozenset((x, example[x]) for x in facts))
    shared = [frozenset.intersection(*found)] if found else []
    if not (candidates := [dict(sorted(f)) for f in dict.fromkeys(found + shared) if 0 < len(f) <= _MOST_FACTS]):
        return {}, 0.0
    arrival = Arrival(on_visited_states(policy, state, None) or policy, list(map(dynamics.manager.cube, candidates)))
    chances = arrival.losing(state, action) @ arrival.table
    best = int((chances >= chances.max() * (1 - 1e-6)).argmax())
    return candidates[best], float(chances[best])


def _telling(model: Model, start: State, end: State) -> set[int]:
    """The variables that have changed, and those that alone keep some action from being allowed."""
    telling = {x for x, value in enumerate(end) if value != start[x]}
    for allowed in {f for f in model.allowed if not f.at(end)}:
        for x in set(allowed.support()) - telling:
            if any(allowed.at([*end[:x], v, *end[x + 1 :]]) for v in range(min(model.names.arities[x], 16))):
                telling.add(x)
    return telling
