"""Fitted value iteration: V_{t+1} is the regression, on a sample, of the Bellman backup of V_t."""

from typing import NamedTuple

import numpy as np

from .._diagrams import Floats
from .._limits import checkpoint
from .._policies.simulator import Simulator
from .lookahead import Lookahead
from .regression import Regression

_KEPT_TARGETS, _MOST_WEIGHTS, _LEAST_WORK = 12, 1 << 23, 2e6


class Induction(NamedTuple):
    weights: Floats
    """By steps left and feature. With no horizon, there is one row."""
    targets: Floats
    """By state: the few combinations of the backups in which they vary most, which new features should explain."""


def induction(
    simulator: Simulator, lookahead: Lookahead, regression: Regression, most_work: float, tolerance: float
) -> Induction:
    """It stops at the horizon, or when the work is spent, or once further backups would change all values alike.

    That is judged to within a `tolerance`, as a share of the values' range.
    """
    states, timing, features = regression.sample.states, simulator.timing, len(regression.features)
    greatest_q, entries = lookahead.backup(states, timing.discount)
    has_ended, at_the_end = simulator.ended(states), simulator.end_values(states)
    immediate = greatest_q(np.zeros(features))
    immediate[immediate == -np.inf] = 0

    work = entries + regression.counts.sum() + 2 * features**2 + _LEAST_WORK
    steps = int(min(max(most_work / work, 40), _MOST_WEIGHTS / (features + 1), 16 * timing.mass(timing.horizon)))
    steps = steps if timing.horizon is None else min(steps, timing.horizon)
    values = np.where(has_ended, at_the_end, 0 if timing.horizon is None else simulator.reward(states))
    weights, constant = regression.fit(values)
    rows, kept = [weights], list[Floats]()
    for step in range(1, steps):
        checkpoint()
        # No backup can lie outside the range of what it averages, but a fit may.
        least, most = immediate + timing.discount * values.min(), immediate + timing.discount * values.max()
        backed_up = (greatest_q(weights) + timing.discount * constant).clip(least, most)
        values, before = np.where(has_ended, at_the_end, backed_up), values
        weights, constant = regression.fit(values)
        rows[len(rows) if timing.horizon else 0 :] = [weights]
        if timing.horizon is not None and (step - 1) % max(steps // _KEPT_TARGETS, 1) == 0:
            kept.append(before)
        steps_to_come = timing.mass(timing.horizon and timing.horizon - step)
        if np.ptp(values - before) * steps_to_come <= tolerance * np.ptp(values):
            break
    return Induction(np.array(rows), _chief(np.array([*kept, values]).T))


def _chief(targets: Floats, most: int = 4) -> Floats:
    """The first principal components, after the targets of few steps have been scaled up towards those of many."""
    targets = targets - targets.mean(axis=0)
    targets /= np.abs(targets).max() or 1
    targets /= np.sqrt(targets.std(axis=0) + 1e-6)
    return np.asarray(targets @ np.linalg.eigh(targets.T @ targets)[1][:, ::-1][:, :most])
