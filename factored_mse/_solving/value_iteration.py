"""Structured value iteration (Hoey, St-Aubin, Hu and Boutilier, "SPUDD", UAI 1999), with compiled backups.

V is a partition of the states and a vector with a number for each block. A backup is one pass over the
partition's circuit. Only when it gives the cells of a block different values do we return to the diagrams.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from .._diagrams import EPSILON, Add, Floats
from .._limits import progress, zeros
from .backup import NOISE, Compiler
from .bellman import Bellman
from .dynamics import Dynamics
from .fixed_point import fixed_point, largest_entry

DEFAULT_EPSILON = 1e-6


@dataclass(frozen=True)
class Values:
    """Optimal values on a set of states that is closed under every allowed action."""

    bellman: Bellman
    vectors: Floats
    """One row without a horizon. With one, row t holds the values with t steps left."""
    error: float
    """The tightest bound that we have on the error of any value or Q."""
    error_bound: float
    """The bound that we state, and that decides ties. It leaves room for the errors of a proof."""
    converged: bool
    iterations: int
    coarse: bool
    """Whether the user's options left the values less precise than the defaults would."""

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

    @property
    def tie_tolerance(self) -> float:
        """Two Qs this close cannot be told apart."""
        return 2 * self.error_bound

    @cached_property
    def policy_tolerance(self) -> float:
        """Stricter than a tie, since a policy's small losses add up over the steps."""
        return max((1 - self.bellman.discount) * self.error_bound, 2 * self.bellman.rounding(self.vectors))


def value_iteration(dynamics: Dynamics, states: Add, *, epsilon: float, max_iterations: int | None) -> Values:
    """Solve on `states`, which no allowed action may leave."""
    progress("compiling the first backup")
    compiler = Compiler(dynamics.transitions, states)
    bellman, model = Bellman.on(dynamics, states, compiler), dynamics.model
    epsilon = min(epsilon, model.tolerance or math.inf)
    if epsilon <= DEFAULT_EPSILON:
        epsilon *= min(1, bellman.reward_scale)  # or every action would tie when all rewards are tiny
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
    error = worst = bellman.reward_error
    for t in range(1, steps + 1):
        progress(f"solving (backup {t:,} of {horizon:,}, {bellman.blocks.size:,} blocks)", t / steps)
        backup, best = bellman.backup, bellman.maximum(vectors[t - 1])
        merging = 0.0 if backup.stable else float(backup.spread_within_blocks(best).max())
        error = bellman.discount * error + bellman.rounding(vectors[t - 1])
        if split := compiler.split_by_values(backup, best):
            blocks, cells = split
            bellman = bellman.refined(compiler, blocks, cells)
            vectors, coarser = zeros(steps + 1, blocks.size), vectors
            vectors[:t] = coarser[:t, backup.block[cells]]
            vectors[t], merging = best[cells], NOISE * largest_entry(best)
        else:
            vectors[t] = best[backup.representative]
        error += merging
        worst = max(worst, error)
    if steps == horizon:
        return Values(bellman, vectors, worst, max(worst, min(epsilon, 64 * worst)), True, steps, coarse=False)
    # Each missing step changes a value by no more than the last one did, discounted once more.
    change = largest_entry(vectors[steps] - vectors[steps - 1]) + 2 * worst
    worst += change * bellman.discount * bellman.dynamics.model.mass(horizon - steps)
    return Values(bellman, vectors, worst, worst, worst <= epsilon, steps, coarse=worst > DEFAULT_EPSILON)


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
        drift = _nearest_zero(residual)
        span = largest_entry(residual - drift)
        error = discount * span / (1 - discount)
        smallest, stalled = (span, 0) if span < smallest else (smallest, stalled + 1)
        rounding = bellman.rounding(values)
        settled = error <= aim or (stalled > 2 and span <= 16 * rounding)
        if settled or iterations >= most:
            break
        progress(
            f"solving (iteration {iterations:,}, {bellman.blocks.size:,} blocks, error at most {error:.2g})",
            _fraction_done(error, aim, bellman.reward_scale / (1 - discount)),
        )
        if split := compiler.split_by_values(backup, best):
            bellman, values, smallest = bellman.refined(compiler, *split), best[split[1]], math.inf
        else:
            values = best[backup.representative]
        # Backups of one policy are cheap, above all beside a compilation. Should they not help, plain ones converge.
        if iterations + 1 < most and stalled < 20:
            rewards, transitions = bellman.following(bellman.greedy(values, 0.0)[bellman.backup.representative])
            goal = max(span * (1e-3 if split else 1e-2), min(span, aim * (1 - discount)) / 4)
            step = partial(transitions.affine, rewards - drift, discount)
            column, _, steps = fixed_point(step, values[:, None], goal, most=min(most - iterations - 1, 2000))
            values, iterations = column[:, 0], iterations + steps
        values = values - _nearest_zero(values)  # the bounds hold for v + c as for v, and small numbers round less
    values = values + drift / (1 - discount)
    error += rounding / (1 - discount) + bellman.rounding(values)
    stated = max(error, min(epsilon, max(margin * error, epsilon / 100))) if margin > 1 else error
    coarse = stated > DEFAULT_EPSILON and not (settled and epsilon <= DEFAULT_EPSILON)
    return Values(bellman, values[None, :], error, stated, settled or stated <= epsilon, iterations, coarse)


def _nearest_zero(numbers: Floats) -> float:
    """The point of their range that is nearest to 0. Unlike the midpoint, it leaves exact zeros exact."""
    return min(max(0.0, float(numbers.min())), float(numbers.max()))


def _fraction_done(error: float, aim: float, first_error: float) -> float:
    digits = math.log(first_error / max(aim, EPSILON * first_error))
    return min(1.0, max(0.0, math.log(first_error / error) / max(digits, 1)))
