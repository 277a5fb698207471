"""mdpsolver, a C++ solver of discounted models, on the matrix that the flat baseline lists."""

import gc
from itertools import pairwise
from typing import Any

import mdpsolver  # type: ignore[import-untyped]
import numpy as np

from .flat.iteration import TOLERANCE, Matrix

_POLICY_STEPS = 25
"""On the plant family this is over twice as quick as its default of 100."""


def loaded(listed: Matrix, discount: float) -> Any:
    """It takes nested lists, by state and action. A forbidden action is left out of its state's lists."""
    rewards = np.array(listed.rewards).T
    states, actions = np.nonzero(np.isfinite(rewards))
    rows = listed.stacked[actions * len(rewards) + states]
    first_rows = states.searchsorted(np.arange(len(rewards) + 1))

    def split(items: list[Any], firsts: np.ndarray) -> list[Any]:
        return [items[low:high] for low, high in pairwise(firsts.tolist())]

    model = mdpsolver.model()
    gc.disable()  # or else the collector would take most of the time
    model.mdp(
        discount=discount,
        rewards=split(rewards[states, actions].tolist(), first_rows),
        tranMatProbs=split(split(rows.data.tolist(), rows.indptr), first_rows),
        tranMatColumns=split(split(rows.indices.tolist(), rows.indptr), first_rows),
    )
    gc.enable()
    return model


def value(model: Any, state: int, method: str) -> float:
    """A method is an algorithm and an update rule, such as "mpi standard". Only that rule can use several cores."""
    algorithm, update = method.split()[:2]
    parallel = update == "standard" and not method.endswith("on one thread")
    model.solve(
        algorithm=algorithm,
        update=update,
        tolerance=TOLERANCE,
        parIterLim=_POLICY_STEPS,
        parallel=parallel,
        makeFinalCheck=False,
    )
    return float(model.getValue(state))
