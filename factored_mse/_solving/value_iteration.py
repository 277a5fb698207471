"""Structured value iteration (Hoey, St-Aubin, Hu and Boutilier, "SPUDD", UAI 1999), with compiled backups.

V is a partition of the states and a vector with a number for each block. A backup is one pass over the
partition's circuit. Only when it gives the cells of a block different values do we return to the diagrams.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from .._diagrams import EPSILON, Add, Floats, Ints
from .._limits import progress, zeros
from .backup import Compiler
from .bellman import Bellman
from .dynamics import Dynamics
from .fixed_point import approach, largest_entry, nearest_zero

DEFAULT_EPSILON = 1e-6

_PLAIN_BACKUPS = 100


@dataclass(frozen=True)
class Settings:
    epsilon: float
    max_iterations: int | None


@dataclass(frozen=True)
class Values:
    """Optimal values on a set of states that is closed under every allowed action."""

    bellman: Bellman
    vectors: Floats
    """One row without a horizon. With one, row t holds the values with t steps left."""
    error: float
    """The tightest bound that we have on the error of a value, or of a Q near the best."""
    precision: float
    """A wider one, which decides ties. It leaves room for the errors of a proof."""
    converged: bool
    iterations: int

    @property
    def error_bound(self) -> float:
        """For every Q, even that of an action so costly that its own rounding matters."""
        largest = self.bellman.largest_reward
        return max(self.precision, self.error + EPSILON * largest + self.bellman.reward_error(largest))

    @property
    def coarse(self) -> bool:
        return self.precision > DEFAULT_EPSILON

    def covers(self, state: Sequence[int]) -> bool:
        return self.bellman.blocks.block_of(state) >= 0

    def vector(self, steps_left: int | None) -> Floats:
        """Past the last step that was computed, the last row stands in; `error_bound` allows for that."""
        row: Floats = self.vectors[0 if steps_left is None else min(steps_left, len(self.vectors) - 1)]
        return row

    def future(self, steps_left: int | None) -> Floats:
        return self.vector(None if steps_left is None else steps_left - 1)

    def q(self, state: Sequence[int], steps_left: int | None) -> Floats:
        return self.bellman.q(state, self.future(steps_left))

    def q_of(self, action: int, steps_left: int | None) -> Floats:
        """One action's Q in each cell."""
        return self.bellman.q_of(action, self.future(steps_left))

    def recommended(self, steps_left: int | None) -> Ints:
        """The first tied action in each cell."""
        return self.bellman.greedy(self.future(steps_left), self.tie_tolerance)

    def diagram(self, steps_left: int | None) -> Add:
        """V, as the greatest Q, so that it agrees with the values given at single states."""
        if steps_left == 0:
            return self.bellman.blocks.diagram(self.vector(0))
        backup, best = self.bellman.backup, self.bellman.maximum(self.future(steps_left))
        if backup.spread_within_blocks(best).max() <= self.error:
            return backup.blocks.diagram(best[backup.representative])
        return backup.cells.diagram(best)

    @property
    def tie_tolerance(self) -> float:
        """Two Qs this close cannot be told apart."""
        return 2 * self.precision

    @cached_property
    def policy_tolerance(self) -> float:
        """Stricter than a tie, since a policy's small losses add up over the steps."""
        return max((1 - self.bellman.discount) * self.precision, 2 * self.bellman.rounding(self.vectors))


def value_iteration(dynamics: Dynamics, states: Add, settings: Settings) -> Values:
    """Solve on `states`, which no allowed action may leave."""
    progress("compiling the first backup")
    compiler = Compiler(dynamics.transitions, states)
    bellman, model = Bellman.on(dynamics, states, compiler), dynamics.model
    epsilon, max_iterations = min(settings.epsilon, model.tolerance or math.inf), settings.max_iterations
    if epsilon <= DEFAULT_EPSILON:
        epsilon *= min(1, bellman.largest_reward)  # or every action would tie when all rewards are tiny
    if model.horizon is not None:
        return _finite_horizon(bellman, compiler, model.horizon, epsilon, max_iterations)
    return _infinite_horizon(bellman, compiler, epsilon, max_iterations)


def _finite_horizon(
    bellman: Bellman, compiler: Compiler, horizon: int, epsilon: float, max_iterations: int | None
) -> Values:
    """V_0 = reward, and V_t = max_a Q(., a) from V_t-1."""
    steps = horizon if max_iterations is None else min(horizon, max_iterations)
    vectors = zeros(steps + 1, bellman.blocks.size)
    vectors[0] = bellman.last_rewards[bellman.kind]
    error = worst = bellman.reward_error(largest_entry(vectors[0]))
    for t in range(1, steps + 1):
        progress(f"solving (backup {t:,} of {horizon:,}, {bellman.blocks.size:,} blocks)", t / steps)
        backup, best = bellman.backup, bellman.maximum(vectors[t - 1])
        error = bellman.discount * error + bellman.rounding(vectors[t - 1])
        if split := compiler.split_by_values(backup, best):
            blocks, cells = split
            bellman = bellman.refined(compiler, blocks, cells)
            vectors, coarser = zeros(steps + 1, blocks.size), vectors
            vectors[:t] = coarser[:t, backup.block[cells]]
            vectors[t] = best[cells]
        else:
            vectors[t] = best[backup.representative]
        error += compiler.merged
        worst = max(worst, error)
    if steps == horizon:
        return Values(bellman, vectors, worst, max(worst, min(epsilon, 64 * worst)), True, steps)
    # Each missing step changes a value by no more than the last one did, discounted once more.
    change = largest_entry(vectors[steps] - vectors[steps - 1]) + 2 * worst
    worst += change * bellman.discount * bellman.dynamics.model.mass(horizon - steps)
    return Values(bellman, vectors, worst, worst, worst <= epsilon, steps)


def _infinite_horizon(bellman: Bellman, compiler: Compiler, epsilon: float, max_iterations: int | None) -> Values:
    """Modified policy iteration, stopped by the span of the residual (Puterman 1994, sections 6.5 and 6.6).

    For any v, V* - v lies between the least and the greatest entry of (Tv - v) / (1 - discount).
    """
    discount, most = bellman.discount, math.inf if max_iterations is None else max_iterations
    # The policy takes the first action within (1 - discount) * error_bound of the best. With the true error this
    # far inside the stated one, it never passes over an action that is exactly optimal.
    margin = 3 / (1 - discount) if epsilon <= DEFAULT_EPSILON else 1
    aim = 0.9 * epsilon / margin
    values, iterations, smallest, stalled = np.zeros(bellman.blocks.size), 0, math.inf, 0
    while True:
        backup, best = bellman.backup, bellman.maximum(values)
        iterations += 1
        residual = best - values[backup.block]
        drift = float(nearest_zero(residual))
        span, rounding = largest_entry(residual - drift), bellman.rounding(values)
        error = discount * span / (1 - discount)
        if rounding > epsilon * (1 - discount):
            # Huge values put epsilon out of reach. Small ones beside them still settle, each to its own rounding.
            aim = min(aim, epsilon * bellman.smallest_reward * (1 - discount))
            span = largest_entry(_beyond_rounding(residual - drift, best))
        smallest, stalled = (span, 0) if span < smallest else (smallest, stalled + 1)
        settled = discount * span <= aim * (1 - discount) or (stalled > 2 and span <= 16 * rounding)
        if settled or iterations >= most:
            break
        progress(
            f"solving (iteration {iterations:,}, {bellman.blocks.size:,} blocks, error at most {error:.2g})",
            _fraction_done(error, aim, bellman.largest_reward / (1 - discount)),
        )
        if split := compiler.split_by_values(backup, best):
            bellman, values, smallest = bellman.refined(compiler, *split), best[split[1]], math.inf
        else:
            values = best[backup.representative]
        # Backups of one policy are cheap, above all beside a compilation. But only plain ones are sure to lower
        # the bound, so those take over near the user's cap, or when there is no progress.
        if most - iterations > 2 * _PLAIN_BACKUPS and stalled < 20:
            goal = max(span * (1e-3 if split else 1e-2), min(span, aim * (1 - discount)) / 4)
            values, steps = _following_greedy(bellman, values, goal, min(most - iterations - _PLAIN_BACKUPS, 2000))
            iterations += steps
        values = values - nearest_zero(values)  # the bounds hold for v + c as for v, and small numbers round less
    values = values + drift / (1 - discount)
    error += rounding / (1 - discount) + bellman.rounding(values)
    stated = max(error, min(epsilon, max(margin * error, epsilon / 100))) if margin > 1 else error
    return Values(bellman, values[None, :], error, stated, settled or stated <= epsilon, iterations)


def _following_greedy(bellman: Bellman, values: Floats, goal: float, most: float) -> tuple[Floats, int]:
    """Move towards the values of the greedy policy, up to a constant. Also returns the number of backups."""
    rewards, transitions = bellman.following(bellman.greedy(values, 0.0)[bellman.backup.representative])
    residual = transitions.affine(rewards, bellman.discount, values[:, None]) - values[:, None]
    residual = _beyond_rounding(residual - nearest_zero(residual), values[:, None])
    correction, steps = approach(partial(transitions.affine, residual, bellman.discount), residual, goal, most=most - 1)
    return values + correction[:, 0], steps + 1


def _beyond_rounding(residual: Floats, values: Floats) -> Floats:
    return np.where(np.abs(residual) > 2 * EPSILON * np.abs(values), residual, 0)


def _fraction_done(error: float, aim: float, first_error: float) -> float:
    digits = math.log(first_error / max(aim, EPSILON * first_error))
    return min(1.0, max(0.0, math.log(first_error / error) / max(digits, 1)))
