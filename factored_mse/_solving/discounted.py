"""Modified policy iteration, stopped by the span of the residual (Puterman 1994, sections 6.5 and 6.6).

docs/method.md, "Without a horizon", derives the bound in the same names.
"""

import math
from dataclasses import dataclass

import numpy as np

from .._diagrams import EPSILON, Floats
from .._limits import progress
from .ends import Ending
from .fixed_point import System, nearest_zero
from .optimum import BackupTable
from .protocols import DecisionRule, Engine, Operator, backed_up, end_values
from .records import DEFAULT_EPSILON, Accuracy
from .rounding import largest_entry, outward
from .settings import Settings
from .steps import Steps

_FELT = 100
_PLAIN_BACKUPS = 100
_MOST_POLICY_BACKUPS = 2_000


def discounted_values(engine: Engine, settings: Settings) -> BackupTable:
    stopping, iterations = _Stopping(engine.operator, settings), 0
    values = np.zeros(engine.operator.blocks.size)
    while True:
        best, iterations = backed_up(engine.operator, values), iterations + 1
        residual = _Residual.of(engine.operator, values, best)
        if stopping.is_met(residual, iterations):
            accuracy = stopping.accuracy(engine.name, residual.value_error, iterations)
            return BackupTable(
                engine.operator, Steps(engine.operator, (values + residual.shift)[None, :]), accuracy, stopping.epsilon
            )
        stage = f"iteration {iterations:,}, {len(values):,} blocks, error at most {residual.value_error:.2g}"
        progress(f"solving ({stage})", stopping.fraction_done(residual))

        values, parent, _ = engine.hold(best)  # what merging costs shows in the next residual
        if parent is not None:
            stopping.start_afresh()
        if most := stopping.policy_backups_allowed(iterations):
            values, backups = _following_greedy(engine.operator, values, stopping.goal(parent is not None), most)
            iterations += backups
        values = values - stopping.offset(values)


@dataclass(frozen=True)
class _Residual:
    """T v - v, as a constant drift and the rest. Where runs end, a constant is not kept, so there is no drift."""

    operator: Operator
    values: Floats
    best: Floats
    rest: Floats
    span: float
    """The size of the rest."""
    rounding: float
    shift: float
    """What the drift adds up to over all steps."""
    value_error: float
    """Of one backup of v + shift."""

    @staticmethod
    def of(operator: Operator, values: Floats, best: Floats) -> "_Residual":
        discount, rest = operator.rounding.discount, best - values[operator.block]
        drift = 0.0 if operator.dynamics.model.timing.ends else float(nearest_zero(rest))
        rest -= drift
        span, rounding, shift = largest_entry(rest), operator.rounding.of_backup(values), drift / (1 - discount)
        last_rounding = operator.rounding.of_backup(np.array([values.min(), values.max()]) + shift)
        value_error = (discount * span + rounding) / (1 - discount) + last_rounding
        return _Residual(operator, values, best, rest, span, rounding, shift, value_error)

    def span_beyond_rounding(self) -> float:
        """The span among the cells where it is more than their own rounding, which may be far less than the largest."""
        unit = self.operator.rounding.unit
        own_rounding = outward(backed_up(self.operator, outward(self.values, unit)), unit) - self.best
        return largest_entry(self.rest[np.abs(self.rest) > own_rounding])


class _Stopping:
    """When to stop, and until then how hard to work between full backups."""

    def __init__(self, operator: Operator, settings: Settings) -> None:
        model = operator.dynamics.model
        self._settings, self._timing, self._sizes = settings, model.timing, operator.rounding.sizes
        self._discount, self.epsilon = model.timing.discount, settings.epsilon_for(model, self._sizes)
        self._cap = settings.max_iterations or math.inf
        self._headroom = 3 / (1 - self._discount) if self.epsilon <= DEFAULT_EPSILON else 1
        self._aim = 0.9 * min(self.epsilon / self._headroom, settings.promised)
        self._span, self._least_span, self._stalled, self._settled = math.inf, math.inf, 0, False

    def is_met(self, residual: _Residual, iterations: int) -> bool:
        discount, self._span, patience = self._discount, residual.span, 2
        if self._sizes.are_wide and residual.rounding > self.epsilon * (1 - discount) / self._headroom:
            # Huge values put epsilon out of reach. Small ones beside them still settle, each to its own rounding.
            self._aim = min(self._aim, self.epsilon * self._sizes.smallest * (1 - discount) / 100)
            self._span, patience = residual.span_beyond_rounding(), 15
        self._stalled = 0 if self._span < self._least_span else self._stalled + 1
        self._least_span = min(self._least_span, self._span)
        only_rounding_is_left = self._stalled > patience and self._span <= 16 * residual.rounding
        self._settled = discount * self._span <= self._aim * (1 - discount) or only_rounding_is_left
        return self._settled or (iterations >= self._cap and residual.value_error <= self._settings.promised)

    def offset(self, values: Floats) -> float:
        """The bounds hold for v + c as for v, and small numbers round less. But a far larger value would not feel c."""
        offset = float(nearest_zero(values))
        return offset if largest_entry(values) <= _FELT * abs(offset) and not self._timing.ends else 0

    def start_afresh(self) -> None:
        """On new blocks the span may grow, which is no stall."""
        self._least_span = math.inf

    def policy_backups_allowed(self, iterations: int) -> int:
        """They are cheap, but only full backups are sure to lower the bound. So those take over near the cap."""
        left = self._cap - iterations
        if 0 < left <= 2 * _PLAIN_BACKUPS or self._stalled >= 20:
            return 0
        return int(min(left - _PLAIN_BACKUPS, _MOST_POLICY_BACKUPS)) if left > 0 else _MOST_POLICY_BACKUPS

    def goal(self, after_splitting: bool) -> float:
        """The residual at which to leave a policy. Beside a compilation, its backups are cheaper still."""
        enough = min(self._span, self._aim * (1 - self._discount)) / 4
        return max(self._span * (1e-3 if after_splitting else 1e-2), enough)

    def fraction_done(self, residual: _Residual) -> float:
        first_error = self._sizes.largest / (1 - self._discount)
        digits = math.log(first_error / max(self._aim, EPSILON * first_error))
        return min(1.0, max(0.0, math.log(first_error / residual.value_error) / max(digits, 1)))

    def accuracy(self, engine: str, value_error: float, iterations: int) -> Accuracy:
        epsilon, error_bound = self.epsilon, value_error
        if self._headroom > 1:
            error_bound = max(value_error, min(epsilon, max(self._headroom * value_error, epsilon / 100)))
        converged = self._settled or error_bound <= epsilon
        return Accuracy(engine, value_error, error_bound, converged, iterations)


def _following_greedy(operator: Operator, values: Floats, goal: float, most: int) -> tuple[Floats, int]:
    """Move towards the values of the greedy policy, up to a constant. Also returns the number of backups."""
    actions, discount = operator.by_block(operator.greedy(values, 0.0)[1]), operator.rounding.discount
    rewards = operator.rewards(np.arange(len(values), dtype=np.int32), actions)[:, None]
    chain = operator.transitions.following(DecisionRule.certain(actions))
    if ends := operator.dynamics.model.timing.ends:
        chain = Ending(chain, np.isfinite(rewards[:, 0]))
        rewards = np.where(np.isfinite(rewards), rewards, end_values(operator)[:, None])
    residual = chain.affine(rewards, discount, values[:, None]) - values[:, None]
    residual -= 0 if ends else nearest_zero(residual)
    if operator.rounding.sizes.are_wide:  # the rounding of large values would keep the small ones from settling
        sizes = chain.affine(np.abs(rewards), discount, np.abs(values[:, None]))
        residual[np.abs(residual) <= operator.rounding.unit / 4 * sizes] = 0
    correction, steps = System(chain, discount).approach(residual, goal, most=most - 1)
    return values + correction[:, 0], steps + 1


def is_solution(operator: Operator, vectors: Steps, value_error: float) -> bool:
    """Whether one backup bears out the error that is claimed for these values, as far as its own rounding shows."""
    (values,), discount = vectors, operator.rounding.discount
    residual = largest_entry(backed_up(operator, values) - values[operator.block])
    return discount * residual <= 2 * (1 - discount) * value_error + 4 * operator.rounding.of_backup(values)
