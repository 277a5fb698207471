"""A set of states that no allowed action leaves, as rows of an array, with a Bellman operator over them."""

import numpy as np

from .._diagrams import Add, Floats, Partition
from .._engines import engine_for_a_policy
from .._limits import held_by, progress, require_within
from .._model.dynamics import Dynamics

MAX_LISTED_STATES = 5_000_000


class StateList:
    """Each block of `operator` is one state, whose row in `states` has the same number."""

    def __init__(self, dynamics: Dynamics, reached: Add, purpose: str) -> None:
        require_within(count := dynamics.count(reached), MAX_LISTED_STATES, f"for {purpose}, the number of states")
        progress("listing the states")
        held_by(self, 8 * int(count) * dynamics.manager.n)
        labels = Partition(reached, 1).single_states()[0].labels
        self.dynamics, self.operator = dynamics, engine_for_a_policy(dynamics, labels, single_states=True).operator
        _, block, table = self.operator.blocks.refined([labels])
        self.states = np.empty((len(block), dynamics.manager.n), dtype=np.int32)
        self.states[block] = reached.states()[table[:, 0].astype(np.intp) - 1]

    def at(self, function: Add) -> Floats:
        return function.at_each(self.states)
