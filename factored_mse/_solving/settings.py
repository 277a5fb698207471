"""The options of a solve."""

import math
from dataclasses import dataclass

from .._model.model import Model
from .records import DEFAULT_EPSILON
from .rounding import RewardSizes


@dataclass(frozen=True)
class Settings:
    engine: str = "auto"
    epsilon: float = DEFAULT_EPSILON
    max_iterations: int | None = None
    promised: float = math.inf
    """An error bound that users have already been given, and that must be met even past `max_iterations`."""
    objective: str | None = None
    """As it was asked for: "cost", "probability", or None to have it chosen."""
    dead_end_cost: float | None = None

    def epsilon_for(self, model: Model, sizes: RewardSizes) -> float:
        """A file's tolerance can tighten it. So do tiny rewards, or every action would tie."""
        epsilon = min(self.epsilon, model.tolerance or math.inf)
        return epsilon * min(1, sizes.largest) if epsilon <= DEFAULT_EPSILON else epsilon
