"""A bound on the error of each entry of a fixed point, where one bound for all would be that of the largest.

docs/method.md, "Values of very different sizes", derives it in the same names.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._diagrams import Floats
from .fixed_point import Stall, backward, until_the_end
from .protocols import Chain
from .rounding import largest_entry, outward


@dataclass(frozen=True)
class Enclosure:
    """Of the fixed point of a monotone backup T with T(x + c) <= T x + discount * c for c >= 0, for each column."""

    rounded_outward: Callable[[Floats, int], Floats]
    """T x moved up by k times its rounding, or down if k is negative. So k = 1 and -1 enclose the exact T x."""
    chain_at: Callable[[Floats], Chain]
    """The matrix of T near x."""
    discount: float
    unit_rounding: float
    mass: float
    """A bound on the expected discounted number of states in a run."""
    leaks: bool
    """Whether runs end, so that T does not keep constants."""

    @staticmethod
    def of_chain(
        chain: Chain,
        discount: float,
        b: Floats,
        unit_rounding: float,
        b_error: Floats | float,
        mass: float,
        *,
        leaks: bool,
    ) -> "Enclosure":
        """For x = b + discount * P x."""

        def rounded_outward(x: Floats, k: int) -> Floats:
            return outward(chain.affine(b + k * b_error, discount, outward(x, k * unit_rounding)), k * unit_rounding)

        return Enclosure(rounded_outward, lambda _: chain, discount, unit_rounding, mass, leaks)

    def around(self, x: Floats, tolerance: float) -> tuple[Floats, Floats]:
        """Lower and upper bounds, each within about `tolerance` of what rounding allows, from an estimate."""
        return self._bound(x, -1, tolerance), self._bound(x, 1, tolerance)

    def sharpened(self, x: Floats, error: Floats, tolerance: float) -> tuple[Floats, Floats]:
        """An estimate and its errors, replaced wherever the enclosure is narrower."""
        lower, upper = self.around(x, tolerance)
        narrower = upper - lower < error
        x = np.where(narrower & (np.abs(2 * x - lower - upper) > (upper - lower) / 16), (lower + upper) / 2, x)
        return x, np.where(narrower, np.maximum(upper - x, x - lower), error)

    def _bound(self, x: Floats, side: int, tolerance: float) -> Floats:
        """Newton's method aims three roundings out, so that rounding cannot spoil the check at one."""
        stall = Stall()
        while True:
            checked, aim = self.rounded_outward(x, side), self.rounded_outward(x, 3 * side)
            residual = np.where(np.abs(aim - x) > 0.75 * np.abs(aim - checked), aim - x, 0)
            size = largest_entry(residual)
            if size <= tolerance / self.mass or stall.after(size):
                excess = (side * (checked - x)).max(axis=0, initial=0)
                bound: Floats = x + side * excess * self.mass
                return bound
            chain = self.chain_at(outward(x, 3 * side * self.unit_rounding))
            system = chain, self.discount, residual, max(tolerance / 4, 1e-12 * size), self.unit_rounding
            x = x + (until_the_end(*system, self.mass) if self.leaks else backward(*system))[0]
