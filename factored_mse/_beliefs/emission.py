"""The joint distribution of the observation variables, for each of some steps."""

import math
from typing import NamedTuple

import numpy as np

from .._diagrams import Floats, Ints
from .._limits import checkpoint, counted, held_by
from .._model.observations import Observations
from .classes import out_of_reach

_ROWS_AT_ONCE, _MOST_CHANCES = 1 << 17, 1 << 22

Rows = tuple[Floats, Ints, Ints]
"""The entries, columns and row ends of a sparse matrix."""


class Emission(NamedTuple):
    rows: Rows
    """By step and outcome."""
    observations: Ints
    """For each outcome, a value of each observation variable. They ascend."""


def emission(observations: Observations, action: int, sources: Ints, targets: Ints) -> Emission:
    """For the steps from each of the `sources` to its target. The product of the CPTs grows a variable at a time."""
    manager, n, arities = observations.manager, sources.shape[1], observations.names.arities
    together, parts = max(_ROWS_AT_ONCE // math.prod(arities), 1), []
    for first in range(0, len(sources), together):
        checkpoint()
        step = np.arange(first, min(first + together, len(sources)))
        both, chance = np.zeros((len(step), 2 * manager.n), dtype=np.int32), np.ones(len(step))
        both[:, :n], both[:, manager.n : manager.n + n] = sources[step], targets[step]
        for j, (cpt, arity) in enumerate(zip(observations.cpts[action], arities, strict=True)):
            both = both.repeat(arity, axis=0)
            both[:, observations.slot(j)] = np.tile(np.arange(arity), len(step))
            possible = np.flatnonzero(grown := chance.repeat(arity) * cpt.at_each(both))
            step, both, chance = step[possible // arity], both[possible], grown[possible]
            if (size := len(step) * math.ceil(len(sources) / together)) > _MOST_CHANCES:
                raise out_of_reach(f"one action has about {counted(size)} or more pairs of a state and an observation")
        parts.append((step, both[:, observations.slot(0) :], chance))
    step, seen, chance = map(np.concatenate, zip(*parts, strict=True))
    outcome = np.zeros(len(step), dtype=np.intp)
    for column, arity in zip(seen.T, arities, strict=True):
        _, example, outcome = np.unique(outcome * arity + column, return_index=True, return_inverse=True)
    ends = step.searchsorted(np.arange(len(sources) + 1)).astype(np.int32)
    held_by(chance, 12 * len(chance))
    return Emission((chance, outcome.astype(np.int32), ends), seen[example])
