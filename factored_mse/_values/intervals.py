"""Intervals for the means of bounded samples, by betting (Waudby-Smith and Ramdas, JRSS B, 2024).

To test a mean m of samples x >= low, stake a share b of one's wealth on each y = (x - m) / (m - low) >= -1. If m is the
true mean that game is fair, so by Ville's inequality the wealth ever reaches 1 / risk with probability at most `risk`.
That holds however the number of samples is chosen, and for an average over several b. The wealth falls as m rises, and

    log(1 + b y)  >=  b y + (b + log(1 - b)) y^2

bounds it from below by the samples' mean and variance alone.
"""

from typing import Any, NamedTuple

import numpy as np

from .._diagrams import Floats

_STAKES = np.array([0.95, *(0.6 / 2.0 ** np.arange(15))])
_WEIGHTS = 1 / np.arange(1, len(_STAKES) + 1)
_WEIGHTS /= _WEIGHTS.sum()
_HALVINGS = 48


class Moments(NamedTuple):
    """Of several quantities at once."""

    samples: Any
    mean: Floats
    variance: Floats

    @staticmethod
    def of(samples: Floats) -> "Moments":
        """The samples are along the last axis but one."""
        return Moments(samples.shape[-2], samples.mean(axis=-2), samples.var(axis=-2))

    def joined(self, other: "Moments") -> "Moments":
        share, shift = other.samples / (self.samples + other.samples), other.mean - self.mean
        variance = (1 - share) * self.variance + share * other.variance + share * (1 - share) * shift**2
        return Moments(self.samples + other.samples, self.mean + share * shift, variance)


def interval(moments: Moments, low: Floats, high: Floats, risk: Floats) -> tuple[Floats, Floats]:
    """Each misses its true mean with at most its `risk`, if no sample can lie outside `low` and `high`."""
    return _lower(moments, low, risk / 2), -_lower(moments._replace(mean=-moments.mean), -high, risk / 2)


def _lower(moments: Moments, low: Floats, risk: Floats) -> Floats:
    samples, mean, variance, low, risk = (each[..., None] for each in np.broadcast_arrays(*moments, low, risk))
    refuted, standing = low, np.maximum(mean, low)
    with np.errstate(all="ignore"):  # where the mean is `low` itself, nothing is refuted
        for _ in range(_HALVINGS):
            m = (refuted + standing) / 2
            y, y_squared = (mean - m) / (m - low), (variance + (mean - m) ** 2) / (m - low) ** 2
            growth = _STAKES * y + (_STAKES + np.log1p(-_STAKES)) * y_squared
            rich = (_WEIGHTS * np.exp(samples * growth)).sum(axis=-1, keepdims=True) >= 1 / risk
            refuted, standing = np.where(rich, m, refuted), np.where(rich, standing, m)
    return np.asarray(refuted[..., 0])
