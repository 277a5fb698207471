"""What listing would take, estimated from a fixed sample of the states."""

from typing import NamedTuple

import numpy as np

from ..._diagrams import Add
from ..._limits import checkpoint, current_budget
from ..._model.dynamics import Dynamics

_SAMPLE = 512
_SECONDS, _BYTES = 1.5e-6, 100
"""For each transition, to list it and to solve."""


class ListingCost(NamedTuple):
    transitions: float
    outcomes: float
    """Of an allowed choice, on average."""
    is_sparse: bool
    """Whether states allow few of the actions, and those have few outcomes."""
    little_merges: bool
    """Whether most of the sampled states differ even in what they allow, or the diagram is nearly a list."""

    @staticmethod
    def of(dynamics: Dynamics, states: Add) -> "ListingCost":
        manager, actions = dynamics.manager, dynamics.distinct.actions
        sample = states.draw(np.random.default_rng(0).random((_SAMPLE, manager.n)))
        allowed = np.array([dynamics.allowed[action].at_each(sample) for action in actions])
        outcomes, by_cpt, both = allowed.copy(), {}, np.hstack([sample, sample])
        for row, changes in zip(outcomes, dynamics.changes, strict=True):
            checkpoint()
            for x, cpt in changes.items():
                if (x, cpt) not in by_cpt:
                    by_cpt[x, cpt] = (1 - cpt.equals(0)).sum_over(manager.next(x)).at_each(both)
                row *= by_cpt[x, cpt]
        each = float(outcomes.sum()) / _SAMPLE
        kinds = len({column.tobytes() for column in allowed.T})
        little_merges = 2 * kinds > _SAMPLE or 10 * states.size() > states.total()
        return ListingCost(
            states.total() * (each + 1),
            float(outcomes.sum() / max(allowed.sum(), 1)),
            each < len(actions),
            little_merges,
        )

    @property
    def seconds(self) -> float:
        return self.transitions * _SECONDS

    @property
    def fits(self) -> bool:
        budget = current_budget()
        return self.transitions * _BYTES < budget.limit - budget.used
