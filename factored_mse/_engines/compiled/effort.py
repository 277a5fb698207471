"""How long compiling has taken and is likely to take, in seconds that are estimated from counts of work."""

import math
from collections.abc import Callable

from ..._limits import current_budget
from .foresight import too_large

Patience = Callable[[float], float]
"""Is told how long compiling is expected to take in all. It raises, or says how long the next compilation may take."""

_STEP, _ROUND = 2e-8, 2e-4
"""One of the kernel's steps, and one return to the diagrams."""
_PAIR = 1.2e-7
"""A single state and an action, when few variables are uncertain."""
OVERRUN = 16
"""A compilation that was cut short is expected to take this many times as long."""
_MOST_ROUNDS = 8
_SAFETY = 8
"""A projection of memory may be too high by this factor."""
_DOUBLING, _MUCH_MEMORY = 1.9, 1e9


def unlimited(_: float) -> float:
    return math.inf


class Effort:
    def __init__(self, patience: Patience) -> None:
        self._patience = patience
        self._spent = self._to_come = self._last = self._allowance = 0.0
        self._growth = math.inf
        self.most_bytes = math.inf if patience is unlimited else _SAFETY * current_budget().limit
        """A compilation stops once it is on course to take this much, unless this engine was asked for."""

    def expect_single_states(self, states: float, actions: int) -> None:
        self._to_come = states * (actions + 10) * _PAIR
        self._patience(self._spent + self._to_come)

    def expect_growth(self, growth: float) -> None:
        """Blocks that are doubling, and faster than before, are taken to do so twice more."""
        budget, is_quickening = current_budget(), growth > max(self._growth, _DOUBLING)
        size, self._growth = 4 * budget.used, growth
        if is_quickening and budget.used > _MUCH_MEMORY and size > 1.5 * budget.limit and self.most_bytes < math.inf:
            raise too_large(size)

    def steps_allowed(self, single_states: bool) -> float:
        """For the next compilation."""
        accepted = self._patience(self._spent + self._to_come)
        self._allowance = max(accepted, 2 * self._last, 2 * self._to_come if single_states else 0)
        return min(self._allowance / _STEP, 1e18)

    def cut_short(self) -> None:
        self._to_come, self._last = 1.01 * OVERRUN * self._allowance, 2 * self._allowance

    def finished(self, steps: int, cells_a_block: float) -> None:
        """The more cells there are to a block, the more rounds are still to come."""
        self._last = steps * _STEP + _ROUND
        self._spent += self._last
        self._to_come = self._last * min(1 + 2 * math.log2(cells_a_block), _MOST_ROUNDS)
