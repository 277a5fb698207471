"""The fixed point of a linear contraction, x = b + discount * P x."""

import math
from collections.abc import Callable

import numpy as np

from .._diagrams import Floats
from .._limits import checkpoint, reserving

_STRIDE, _STRIDES = 4, 4
Norm = Callable[[Floats], float]


def largest_entry(x: Floats) -> float:
    return max(float(x.max(initial=0)), -float(x.min(initial=0)))


def fixed_point(
    step: Callable[[Floats], Floats], x: Floats, goal: float, *, norm: Norm = largest_entry, most: float = math.inf
) -> tuple[Floats, float, int]:
    """Iterate until a step moves x by at most `goal`, rounding stops the progress, or `most` steps are taken.

    Returns x, how far the last step moved it, and the number of steps. `step` must contract `norm`.
    """
    steps, best, stalled = 0, math.inf, 0
    with reserving(x.nbytes * (2 * _STRIDES + 3)):
        while True:
            before, x = x, step(x)
            steps, moved = steps + 1, norm(x - before)
            best, stalled = (moved, 0) if moved < best else (best, stalled + 1)
            if moved <= goal or stalled > 2 or steps >= most:
                return x, moved, steps
            checkpoint()
            if steps + _STRIDE * _STRIDES < most:
                x = _extrapolated(step, x, norm)
                steps += _STRIDE * _STRIDES


def _extrapolated(step: Callable[[Floats], Floats], x: Floats, norm: Norm) -> Floats:
    """Reduced rank extrapolation: the mix of a few iterates whose differences cancel best.

    It removes the slowest modes, such as one for each closed class of states, which is what
    makes a discount near 1 affordable. The mix is used only if it does better than the last iterate.
    """
    differences = np.empty((_STRIDES, *x.shape))
    for difference in differences:
        before = x
        for _ in range(_STRIDE):
            x = step(x)
        np.subtract(x, before, out=difference)
    flat = differences.reshape(_STRIDES, -1)
    with np.errstate(all="ignore"):
        gram = flat @ flat.T
        scale = np.sqrt(gram.diagonal())
        cosines = gram / np.outer(scale, scale)
        if not np.isfinite(cosines).all():
            return x
        weights = np.linalg.solve(cosines + 1e-14 * np.eye(_STRIDES), 1 / scale) / scale
        weights /= weights.sum()
        if not norm((weights @ flat).reshape(x.shape)) < norm(differences[-1]):
            return x
    mixed: Floats = x - ((np.cumsum(weights) - weights) @ flat).reshape(x.shape)
    return mixed
