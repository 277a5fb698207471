"""scikit-decide's SARSOP on a flat POMDP.

Its backup counts 0 for an observation that the belief rules out. So its lower bound is sound only if no value is
negative, which `FlatPomdp` sees to.
"""

import time
from collections.abc import Sequence
from functools import cache

from skdecide import DiscreteDistribution, EnumerableSpace, Value
from skdecide.hub.solver.sarsop import SARSOP

from .flat_pomdp import FlatPomdp, Tell
from .hidden_state_checks import GAP

_DEPTH = 20
"""Of a trial. At its default of 100 it makes only a few trials in the time, and both bounds are worse on most files."""
_NO_LIMIT = 10**9


class _Actions(EnumerableSpace[int]):
    def __init__(self, count: int) -> None:
        self._elements = list(range(count))

    def get_elements(self) -> Sequence[int]:
        return self._elements


class _Domain(SARSOP.T_domain):
    """The solver copies all of it before it does anything else, so `last_asked` is when its own work began."""

    def __init__(self, pomdp: FlatPomdp) -> None:
        self._pomdp, self._actions, self.last_asked = pomdp, _Actions(pomdp.actions), time.monotonic()
        self._seen = cache(lambda state, action: DiscreteDistribution(pomdp.observations(state, action)))

    def _get_initial_state_distribution_(self) -> DiscreteDistribution[int]:
        return DiscreteDistribution(self._pomdp.start)

    def _get_action_space_(self) -> _Actions:
        return self._actions

    def _get_applicable_actions_from(self, memory: int) -> _Actions:
        return self._actions

    def _get_next_state_distribution(self, memory: int, action: int) -> DiscreteDistribution[int]:
        return DiscreteDistribution(self._pomdp.successors(memory, action))

    def _get_transition_value(self, memory: int, action: int, next_state: int | None = None) -> Value[float]:
        return Value(reward=self._pomdp.reward(memory, action))

    def _get_observation_distribution(self, state: int, action: int | None = None) -> DiscreteDistribution[int]:
        self.last_asked = time.monotonic()
        return self._seen(state, action)

    def _is_terminal(self, state: int) -> bool:
        return False


def solve(pomdp: FlatPomdp, seconds: float, tell: Tell) -> None:
    """It tells its bounds after each trial."""
    domain = _Domain(pomdp)

    def is_late(solver: SARSOP) -> bool:
        tell(domain.last_asked, solver.get_lower_bound(), solver.get_upper_bound())
        return time.monotonic() - domain.last_asked >= seconds

    options = {"epsilon": GAP * pomdp.scale, "discount": pomdp.discount, "max_sample_depth": _DEPTH}
    options |= dict.fromkeys(("time_budget", "max_beliefs", "max_vi_iterations"), _NO_LIMIT)
    with SARSOP(lambda: domain, callback=is_late, **options) as solver:
        solver.solve()
        is_late(solver)
