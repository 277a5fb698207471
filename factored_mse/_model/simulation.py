"""Drawing starts and transitions from the model itself."""

import numpy as np

from .model import Model
from .names import State


class Simulator:
    def __init__(self, model: Model, seed: int) -> None:
        self.model, self.random = model, np.random.default_rng(seed)
        self._orders = model.dependencies.summing_orders(range(model.manager.n))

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
        n, both = len(state), [*state, *state]
        for x, left in zip(reversed(self._orders[action]), self.random.random(n).tolist(), strict=True):
            chosen = 0
            for value in range(self.model.names.arities[x]):
                both[n + x] = value
                if probability := self.model.cpts[action][x].at(both):
                    chosen, left = value, left - probability
                    if left < 0:
                        break
            both[n + x] = chosen
        return tuple(both[n:])
