"""The one face of a policy: ask it about many states at once, listed or as a diagram.

Never ask about a state where the run has ended, or with no step left.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import reduce
from operator import or_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._diagrams import Add, Floats, Ints, Keys, Ranking
from .._errors import InputError
from .._limits import require_within, reserving
from .._model.dynamics import Dynamics
from .calls import at_state
from .simulator import Simulator

MAX_ASKED_STATES = 5_000_000

Chosen = NDArray[Any]
"""An action's number for each state, or else a row of probabilities for each."""
ChoiceDiagrams = Mapping[int, Add]
"""The probability of some actions in each state."""


class Policy(ABC):
    uses_steps_left = False
    """If not, `steps_left` is ignored."""
    is_slow = False
    """Whether each state takes a call in Python, or as long."""
    work = 0.0
    """What else a decision takes, for each distinct state, in units of about a nanosecond of one core."""
    caveats: tuple[str, ...] = ()
    """Sentences that must go with every answer about it."""

    def __init__(self, simulator: Simulator) -> None:
        self.simulator, self.names = simulator, simulator.names

    @abstractmethod
    def _choose(self, states: Ints, steps_left: int | None) -> Chosen: ...

    def choices(self, states: Ints, steps_left: int | None) -> Chosen:
        """Raises InputError, naming the state, unless each is sound and allowed."""
        if not len(states):
            return np.zeros(0, np.int32)
        steps_left = steps_left if self.uses_steps_left else None
        chosen = self._choose(states, steps_left)
        rows, actions = (np.arange(len(states)), chosen) if chosen.ndim == 1 else np.nonzero(chosen)
        if not (fine := self.simulator.allows(states if chosen.ndim == 1 else states[rows], actions)).all():
            state, action = states[rows[fine.argmin()]], self.names.actions[actions[fine.argmin()]]
            others = "" if self.simulator.allowed(state[None]).any() else ", nor is any other action"
            place = at_state(self.names, state, steps_left)
            raise InputError(f"the policy takes {action} {place}, where it is not allowed{others}")
        return chosen

    def drawn(self, states: Ints, steps_left: int | None, keys: Keys, step: int) -> Ints:
        """The action that each run takes, at this step of its luck."""
        return self.simulator.drawn_actions(self.choices(states, steps_left), keys, step)

    def probabilities(self, states: Ints, steps_left: int | None, actions: int) -> Floats:
        """A row for each state, and a column for each of so many actions."""
        chosen = self.choices(states, steps_left)
        rows = chosen if chosen.ndim == 2 else (chosen[:, None] == np.arange(actions)).astype(float)
        return np.pad(rows, ((0, 0), (0, actions - rows.shape[1])))

    def everywhere(self, dynamics: Dynamics) -> list[Add] | None:
        """Each action's probability in all states, if that is known without asking about them."""
        return None

    def diagrams(self, dynamics: Dynamics, states: Add, steps_left: int | None) -> ChoiceDiagrams:
        """The choices in some states, and 0 outside them. Where giving up is all that is left, every policy does."""
        rule = dict[int, Add]()
        if (giving_up := dynamics.model.timing.giving_up) is not None:
            rule[giving_up] = states * (1 - reduce(or_, dynamics.allowed[:giving_up]))
            states -= rule[giving_up]
        for action, probability in self._diagrams(dynamics, states, steps_left).items():
            rule[action] = rule.get(action, 0) + probability
        return {action: p for action, p in sorted(rule.items()) if not p.is_zero}

    def _diagrams(self, dynamics: Dynamics, states: Add, steps_left: int | None) -> ChoiceDiagrams:
        count = dynamics.count(states)
        require_within(count, MAX_ASKED_STATES, "the number of states to ask the policy about")
        with reserving(int(count) * 16 * dynamics.manager.n):
            chosen, ranking = self.choices(states.states(), steps_left), Ranking(states)
        if chosen.ndim == 1:
            return {int(a): ranking.diagram((chosen == a).astype(float)) for a in np.unique(chosen)}
        return {a: ranking.diagram(np.ascontiguousarray(p)) for a, p in enumerate(chosen.T) if p.any()}
