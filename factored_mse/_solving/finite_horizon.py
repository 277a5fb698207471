"""Backward induction: V_0 = reward, and V_t = T V_t-1 (docs/method.md, "With a horizon")."""

import itertools
import math

import numpy as np

from .._limits import Pace, checkpoint, progress
from .ends import last_rewards
from .error_bounds import HEADROOM, step_tolerance
from .optimum import BackupTable
from .protocols import Engine, Operator, backed_up, with_idle_cells
from .records import Accuracy
from .rounding import largest_entry
from .settings import Settings
from .steps import Steps


def finite_horizon_values(engine: Engine, settings: Settings) -> BackupTable:
    operator = engine.operator
    model, timing = operator.dynamics.model, operator.dynamics.model.timing
    horizon = timing.horizon or 0
    epsilon = settings.epsilon_for(model, operator.rounding.sizes)
    capped = settings.max_iterations is not None and settings.promised == math.inf
    steps = min(horizon, settings.max_iterations or 0) if capped else horizon
    vectors, pace = Steps.blank(operator, steps + 1), Pace(steps)
    vectors[0] = values = extremes = last_rewards(operator)
    step_error = value_error = operator.rounding.of_reward(largest_entry(vectors[0]))
    for t in range(1, steps + 1):
        progress(
            f"solving (backup {t:,} of {horizon:,}, {operator.blocks.size:,} blocks{pace.time_left(t - 1)})", t / steps
        )
        rounding = operator.rounding.of_backup(extremes)
        best, actions = operator.greedy(values, step_tolerance(rounding, timing.discount, epsilon))
        vectors.note(t - 1, actions)
        if (extremes := np.array([best.min(), best.max()]))[0] == -np.inf:
            extremes = best = with_idle_cells(operator, best)
        held, operator = engine.hold(best), engine.operator
        if held.parent is not None:
            vectors, pace = vectors.refined(operator, held.parent, t), Pace(steps)
        vectors[t] = values = held.values
        step_error = timing.discount * step_error + rounding + held.merge_error
        value_error = max(value_error, step_error)
    error_bound = max(value_error, min(epsilon, HEADROOM * value_error))
    if steps < horizon:  # each missing step changes a value by no more than the last one did, discounted once more
        change = largest_entry(vectors[steps] - vectors[steps - 1]) + 2 * value_error
        error_bound = value_error = value_error + change * timing.discount * timing.mass(horizon - steps)
    converged = steps == horizon or error_bound <= epsilon
    accuracy = Accuracy(engine.name, value_error, error_bound, converged, steps)
    return BackupTable(operator, vectors, accuracy, epsilon)


def are_backups(operator: Operator, vectors: Steps, value_error: float) -> bool:
    """Whether each row is the backup of the one before, within the error that is claimed."""
    rounding = operator.rounding
    step_error = largest_entry(vectors[0] - last_rewards(operator))
    allowed = 4 * (value_error + rounding.of_reward(largest_entry(vectors[0])))
    for before, values in itertools.pairwise(vectors):
        if step_error > allowed:
            return False
        checkpoint()
        residual = largest_entry(backed_up(operator, before) - values[operator.block])
        step_error = rounding.discount * step_error + max(residual - 2 * rounding.of_backup(before), 0)
    return step_error <= allowed
