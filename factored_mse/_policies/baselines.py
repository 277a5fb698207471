"""The two policies that any other should beat: doing nothing, and acting at random."""

import re

import numpy as np

from .._diagrams import Ints, Keys, uniforms
from .._model.factored import FactoredMoves
from .._model.model import Model
from .policy import Chosen, Policy
from .simulator import Simulator

_IDLE = re.compile(r"no[-_]?op|(do[-_]?)?nothing|no[-_]?action|none|null|idle|wait", re.IGNORECASE)
_TRIES, _FIRST_PLACE = 8, 1 << 60


def idle_action(model: Model) -> int | None:
    """One that is always allowed, and is named as doing nothing or else changes nothing and has no cost of its own."""
    manager, always = model.manager, model.manager.one if model.goal is None else 1 - model.goal
    free = [action for action, allowed in enumerate(model.allowed) if allowed == always]
    found = [action for action in free if _IDLE.fullmatch(model.names.actions[action])]
    if not found and isinstance(model.moves, FactoredMoves):
        staying = tuple(map(manager.same, range(manager.n)))
        shared = set.intersection(*({term.diagram for term in terms} for terms in model.costs)) | {manager.zero}
        found = [a for a in free if model.cpts[a] == staying and shared.issuperset(t.diagram for t in model.costs[a])]
    return next(iter(found), None)


class OneAction(Policy):
    def __init__(self, simulator: Simulator, action: int) -> None:
        super().__init__(simulator)
        self._action = action

    def _choose(self, states: Ints, steps_left: int | None) -> Chosen:
        return np.full(len(states), self._action, np.int32)


class AtRandom(Policy):
    """Each allowed action is as likely."""

    def _choose(self, states: Ints, steps_left: int | None) -> Chosen:
        allowed = self.simulator.allowed(states)
        return np.asarray(allowed / allowed.sum(axis=1, keepdims=True))

    def drawn(self, states: Ints, steps_left: int | None, keys: Keys, step: int) -> Ints:
        """A few draws are tried before all the actions are looked at, since there may be thousands."""
        actions, left = np.zeros(len(states), np.int32), np.arange(len(states))
        for attempt in range(_TRIES):
            actions[left] = uniforms(keys[left], _FIRST_PLACE + step * _TRIES + attempt) * len(self.names.actions)
            if not len(left := left[~self.simulator.allows(states[left], actions[left])]):
                return actions
        actions[left] = super().drawn(states[left], steps_left, keys[left], step)
        return actions
