"""Drawing starts and transitions from the model itself."""

import numpy as np

from .model import Model
from .names import State


class Simulator:
    def __init__(self, model: Model, seed: int) -> None:
        self.model, self.random = model, np.random.default_rng(seed)

    def start(self) -> State:
        n = self.model.manager.n
        state = self.model.manager.one.draw(self.random.random((1, n)))[0]
        for factor in self.model.start or ():
            tested = factor.support()
            state[tested] = factor.draw(self.random.random((1, n)))[0, tested]
        return tuple(state.tolist())

    def reward(self, state: State, action: int | None) -> float:
        costs = () if action is None else self.model.costs[action]
        return float(
            sum(term.diagram.at(state) for term in self.model.reward) - sum(t.diagram.at(state) for t in costs)
        )

    def successor(self, state: State, action: int) -> State:
        return self.model.moves.successor(state, action, self.random.random(len(state)).tolist())
