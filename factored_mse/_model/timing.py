"""How much each step counts, and when a run stops: never, at a horizon, or where no action is allowed."""

import math
from dataclasses import dataclass

import numpy as np

from .._errors import InputError, ModelError, quoted
from .._limits import MAX_HORIZON, require_within
from .._options import whole

_LONG_RUN, _LONGEST_WINDOW = 1e4, 200


@dataclass(frozen=True)
class Timing:
    discount: float
    horizon: int | None
    ends: bool = False
    """Whether the model has a goal. A run then ends there, or wherever else no action is allowed."""
    giving_up: int | None = None
    """The action that ends a run anywhere, if there is one."""

    @staticmethod
    def checked(discount: float, horizon: float | None, *, ends: bool = False) -> "Timing":
        if not isinstance(discount, int | float | np.number) or not 0 <= float(discount) <= 1:
            raise ModelError(f"the discount must be a number from 0 to 1, not {quoted(discount)}")
        if horizon is None:
            if discount == 1 and not ends:
                raise ModelError("a discount of 1 needs a horizon or a goal: otherwise the values need not be finite")
            return Timing(float(discount), None, ends)
        if not isinstance(horizon, int | float | np.number) or horizon < 0 or horizon % 1 != 0:
            raise ModelError(f"the horizon must be a whole number, 0 or more, not {quoted(horizon)}")
        require_within(int(horizon), MAX_HORIZON, "the horizon")
        return Timing(float(discount), int(horizon), ends)

    def overridden(self, discount: float | None, horizon: int | None) -> "Timing":
        discount = self.discount if discount is None else discount
        horizon = self.horizon if horizon is None else horizon
        return Timing.checked(discount, horizon, ends=self.ends)

    @property
    def is_goal(self) -> bool:
        """Whether only the end of a run keeps its value finite."""
        return self.discount == 1 and self.horizon is None

    def window(self, steps_left: int | None) -> int | None:
        """The steps ahead that count for most: those left, or about 1 / (1 - discount). None is the whole run."""
        if self.discount == 1:
            return steps_left
        usual = min(max(round(1 / (1 - self.discount)), 1), _LONGEST_WINDOW)
        return steps_left if steps_left is not None and steps_left <= 5 * usual else usual

    def run_length(self, steps: int | None) -> int | None:
        """That of a simulated run: by default the horizon, or for a goal problem None, to run to the end."""
        if steps is not None:
            return whole(steps, "steps", 0, MAX_HORIZON if self.horizon is None else self.horizon)
        if self.horizon is None and not self.is_goal:
            raise InputError("the model has no horizon, so say how many steps to simulate")
        return self.horizon

    def steps_left(self, asked: int | None) -> int | None:
        """What a user asked for, checked. The default is the whole horizon."""
        if asked is None:
            return self.horizon
        if self.horizon is None:
            raise InputError("steps_left needs a horizon, and this model has none")
        return whole(asked, "steps_left", 0, self.horizon)

    def mass(self, steps: int | None) -> float:
        """The discounted number of `steps`, or of all steps."""
        if steps is None:
            return 1 / (1 - self.discount) if self.discount < 1 else math.inf
        if self.discount in (0, 1):
            return float(steps if self.discount else min(steps, 1))
        return -math.expm1(steps * math.log(self.discount)) / (1 - self.discount)

    def reward_mass(self, steps: int | None) -> float:
        """The same for the reward, which the last state earns too."""
        return self.mass(None if steps is None else steps + 1)

    @property
    def whole_mass(self) -> float:
        """The most by which a change of 1 in every reward can change a value. For a goal, that of a long run."""
        return _LONG_RUN if self.is_goal else self.reward_mass(self.horizon)

    @property
    def backups(self) -> float:
        """About how many a solve takes."""
        return min(20 * self.mass(None), 2_000) if self.horizon is None else self.horizon
