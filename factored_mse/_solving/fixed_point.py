"""Solves x = b + discount * P x, the linear system behind a policy's values and frequencies."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from .._diagrams import EPSILON, Floats
from .._limits import checkpoint, reserving
from .protocols import Chain
from .rounding import largest_entry

_STRIDE, _STRIDES = 4, 4
_CYCLE = _STRIDE * _STRIDES + 1
Norm = Callable[[Floats], float]


def nearest_zero(x: Floats) -> Floats:
    """The point of each column's range that is nearest to 0. Unlike the midpoint, it leaves exact zeros exact."""
    columns = np.ascontiguousarray(x.T)
    points: Floats = np.minimum(np.maximum(columns.min(axis=-1), 0), columns.max(axis=-1))
    return points


def backward(chain: Chain, discount: float, b: Floats, tolerance: float, unit_rounding: float) -> tuple[Floats, Floats]:
    """x = b + discount * P x for each column of b, and a bound on each column's error.

    P takes a constant to itself, so a constant in the residual is worth 1 / (1 - discount) of it in x, and need not
    be iterated. Keeping x centred keeps rounding small when the discount is near 1.
    """
    x, progress, scale = np.zeros_like(b), _Progress(), _column_sizes(b)
    while True:
        residual = chain.affine(b, discount, x) - x
        drift = nearest_zero(residual)
        residual -= drift
        spans, noise = _column_sizes(residual), unit_rounding * (_column_sizes(x) + scale)
        if (spans <= np.maximum(tolerance * (1 - discount), noise)).all() or progress.has_stopped(largest_entry(spans)):
            x += drift / (1 - discount)
            return x, (spans + noise) / (1 - discount) + EPSILON * np.abs(drift) / (1 - discount)
        goal = max(tolerance * (1 - discount) / 2, 1e-12 * largest_entry(spans))
        x += approach(partial(chain.affine, residual, discount), residual, goal, most=10 * _CYCLE)[0]
        x -= nearest_zero(x)


def forward(chain: Chain, discount: float, b: Floats, tolerance: float, unit_rounding: float) -> tuple[Floats, float]:
    """x = b + discount * P'x for a distribution b, and a bound on the sum of the errors."""

    def step(source: Floats, x: Floats) -> Floats:
        return source + discount * chain.spread(x)

    x, progress, noise = np.zeros_like(b), _Progress(), unit_rounding / (1 - discount)
    while True:
        residual = step(b, x) - x
        size = _total(residual)
        if size <= max(tolerance * (1 - discount), noise) or progress.has_stopped(size):
            return np.maximum(x, 0), (size + noise) / (1 - discount)
        goal = max(tolerance * (1 - discount) / 2, 1e-12 * size)
        x += approach(partial(step, residual), residual, goal, norm=_total, most=10 * _CYCLE)[0]


def approach(
    step: Callable[[Floats], Floats], x: Floats, goal: float, *, most: float, norm: Norm = largest_entry
) -> tuple[Floats, int]:
    """Iterate a contraction of `norm` until a step moves x by at most `goal`. Also returns the number of steps."""
    steps = 0
    with reserving(x.nbytes * (_STRIDES + 6)):
        while True:
            checkpoint()
            before, x, steps = x, step(x), steps + 1
            if steps >= most or norm(x - before) <= goal:
                return x, steps
            if steps + _CYCLE <= most:
                x, steps = _extrapolated(step, x, norm), steps + _CYCLE - 1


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


class _Progress:
    """In exact arithmetic every round shrinks the residual, so many that do not mean that rounding has won."""

    def __init__(self) -> None:
        self._least, self._idle = math.inf, 0

    def has_stopped(self, residual: float) -> bool:
        self._least, self._idle = (residual, 0) if residual < self._least else (self._least, self._idle + 1)
        return self._idle > 10


def _column_sizes(x: Floats) -> Floats:
    sizes: Floats = np.abs(x.T, order="C").max(axis=-1)
    return sizes


def _total(x: Floats) -> float:
    return float(np.abs(x).sum())
