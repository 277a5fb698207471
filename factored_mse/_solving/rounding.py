"""How far rounding can move one backup (docs/method.md, "Rounding")."""

from dataclasses import dataclass

import numpy as np

from .._diagrams import EPSILON, Floats
from .._errors import ModelError
from .._model.model import Model

_LARGEST_VALUE = 1e300
_WIDE = 1e4


def largest_entry(x: Floats) -> float:
    return max(float(x.max(initial=0)), -float(x.min(initial=0)))


def outward(x: Floats, share: float) -> Floats:
    """Each entry raised by a share of its size."""
    return x + share * np.abs(x)


@dataclass(frozen=True)
class RewardSizes:
    """The sizes of reward(s) - cost_a(s) over the solved states and their allowed actions."""

    largest: float
    best: float
    """The largest size of any state's best reward. A prohibitive cost does not count in it."""
    smallest: float
    """The least size that is not 0, and at most 1."""
    terms: int
    """The most terms in one."""
    cancelling: float
    """How much of such a sum can cancel."""

    @property
    def are_wide(self) -> bool:
        """Whether the rounding of the largest rewards could hide the smallest."""
        return max(self.largest, self.cancelling) > _WIDE * self.smallest

    @staticmethod
    def of(model: Model, last: Floats, by_action: list[Floats]) -> "RewardSizes":
        """From reward(s), and each action's reward less cost, which is -inf where it is forbidden."""
        extremes = {term: term.leaves()[[0, -1]].tolist() for term in model.terms}

        def reach(side: int) -> list[float]:
            """For each action, the most that its terms can gain (1) or lose (-1)."""
            earned = sum(max(side * extremes[term.diagram][side > 0], 0) for term in model.reward)
            return [earned + sum(max(-side * extremes[t.diagram][side < 0], 0) for t in terms) for terms in model.costs]

        gains, losses = reach(1), reach(-1)
        if max(*gains, *losses) * model.timing.whole_mass > _LARGEST_VALUE:
            raise ModelError("the rewards are so large that values could overflow; divide them by a constant")
        largest, smallest, best = largest_entry(last), 1.0, np.full(len(by_action[0]), -np.inf)
        for rewards in by_action:
            sizes = np.abs(rewards)
            largest = max(largest, float(sizes.max(initial=0, where=sizes < np.inf)))
            smallest = min(smallest, float(sizes.min(initial=1, where=sizes > 0)))
            np.maximum(best, rewards, out=best)
        terms = len(model.reward) + max(map(len, model.costs))
        return RewardSizes(largest, largest_entry(best[best > -np.inf]), smallest, terms, max(map(min, gains, losses)))


@dataclass(frozen=True)
class Rounding:
    sizes: RewardSizes
    discount: float
    depth: int
    """That of the transitions."""

    @property
    def unit(self) -> float:
        """One Q is off by at most this share of its own size plus that of the expected |v|, and by what cancels."""
        return EPSILON * (self.depth + self.sizes.terms + 4)

    def of_reward(self, size: float) -> float:
        """A bound on the rounding in a sum of reward and cost terms that comes to this size."""
        return EPSILON / 2 * max(self.sizes.terms - 1, 0) * (size + 2 * self.sizes.cancelling)

    def of_backup(self, values: Floats) -> float:
        """A bound on the rounding in T v. Only actions that could be best matter, which bounds their rewards."""
        future = self.discount * largest_entry(values)
        reward = min(self.sizes.largest, self.sizes.best + 2 * future)
        return EPSILON * ((self.depth + 2) * future + reward) + self.of_reward(reward)

    def of_shortfall(self, shortfall: Floats) -> Floats:
        """What a Q this far below the best can be off by, on top of `of_backup`: the rounding of its larger cost."""
        return EPSILON * (1 + self.sizes.terms / 2) * shortfall
