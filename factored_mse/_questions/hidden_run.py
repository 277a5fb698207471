"""One simulated run, in which the state is drawn and the advice sees only the observations."""

from typing import NamedTuple

import numpy as np

from .._diagrams import Floats
from .._limits import checkpoint
from .._model.names import State
from .._model.observations import Observation
from .._model.start import Where
from .._values.beliefs import BeliefValues


class HiddenMove(NamedTuple):
    state: State
    action: int | None
    reward: float
    seen: Observation | None


def hidden_run(values: BeliefValues, where: Where, steps: int, seed: int) -> list[HiddenMove]:
    """With no belief named, what is seen at the start is drawn too."""
    bounds, random, taken = values.bounds(where), np.random.default_rng(seed), list[HiddenMove]()
    pomdp = bounds.evaluated.controller.pomdp

    def drawn(weights: Floats) -> int:
        cumulative = weights.cumsum()
        return min(int(cumulative.searchsorted(random.random() * cumulative[-1], "right")), len(weights) - 1)

    def from_row(rows: tuple[Floats, np.ndarray, np.ndarray], row: int) -> int:
        weights, columns, (first, end) = rows[0], rows[1], rows[2][row : row + 2]
        return int(columns[first + drawn(weights[first:end])])

    place = values.outset(where)[1].place
    if where.state.one_of_several:
        place = pomdp.starts[drawn(np.array([chance for chance, _ in pomdp.starts]))][1]
    state = int(pomdp.numbers(place)[drawn(place.weights)])
    while (action := values.advice(bounds, place)) is not None and len(taken) < steps:
        checkpoint()
        move = pomdp.listed.moves[own_class := place.stage % pomdp.classes.count, action]
        arrival = from_row(move.transition, int(move.row[state - pomdp.classes.first[own_class]]))
        outcome = from_row(move.emission.rows, int(move.kind[arrival]))
        seen, reward = pomdp.observation(place.stage, action, outcome), float(pomdp.listed.rewards[action, state])
        taken.append(HiddenMove(tuple(pomdp.classes.values[state].tolist()), action, reward, seen))
        state, place = int(move.landing[arrival]), pomdp.after(place, action, outcome)
    last = HiddenMove(tuple(pomdp.classes.values[state].tolist()), None, float(pomdp.listed.last_reward[state]), None)
    return [*taken, last] if action is None else taken
