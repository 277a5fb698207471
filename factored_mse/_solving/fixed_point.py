"""Solves x = b + discount * P x, the linear system behind a policy's values and frequencies."""

import math
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from .._diagrams import EPSILON, Floats, Relaxation
from .._limits import checkpoint, current_budget, reserving
from .krylov import MOST_KRYLOV_STEPS, Krylov
from .protocols import Chain
from .rounding import largest_entry

_STRIDE, _STRIDES = 4, 4
_CYCLE = _STRIDE * _STRIDES + 1
_PATIENCE = 8 * _CYCLE
"""After this many steps, we look at how fast the residual falls."""
_TOO_MANY_STEPS = 10_000
"""For six more digits. A Krylov solve is then worth its set-up."""
_ROUND = 3 * _PATIENCE + MOST_KRYLOV_STEPS
SWEPT_FROM = 500
"""Blocks. On fewer, setting up Gauss-Seidel sweeps takes longer than they save."""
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
    x, system, stall, scale = np.zeros_like(b), System(chain, discount), Stall(), _column_sizes(b)
    while True:
        residual = chain.affine(b, discount, x) - x
        drift = nearest_zero(residual)
        residual -= drift
        spans, noise = _column_sizes(residual), unit_rounding * (_column_sizes(x) + scale)
        if (spans <= np.maximum(tolerance * (1 - discount), noise)).all() or stall.after(largest_entry(spans)):
            x += drift / (1 - discount)
            return x, (spans + noise) / (1 - discount) + EPSILON * np.abs(drift) / (1 - discount)
        goal = max(tolerance * (1 - discount) / 2, 1e-12 * largest_entry(spans))
        x += system.approach(residual, goal, most=_ROUND)[0]
        x -= nearest_zero(x)


def until_the_end(
    chain: Chain, discount: float, b: Floats, tolerance: float, unit_rounding: float, mass: float
) -> tuple[Floats, Floats]:
    """The same where runs end, so that P loses constants. `mass` bounds the discounted number of states in a run."""
    x, system, stall, scale = np.zeros_like(b), System(chain, discount), Stall(), _column_sizes(b)
    while True:
        residual = chain.affine(b, discount, x) - x
        sizes, noise = _column_sizes(residual), unit_rounding * (_column_sizes(x) + scale)
        if (sizes <= np.maximum(tolerance / mass, noise)).all() or stall.after(largest_entry(sizes)):
            return x, (sizes + noise) * mass
        x += system.approach(residual, max(tolerance / mass / 2, 1e-12 * largest_entry(sizes)), most=_ROUND)[0]


def forward(
    chain: Chain, discount: float, b: Floats, tolerance: float, unit_rounding: float, mass: float
) -> tuple[Floats, float]:
    """x = b + discount * P'x for a distribution b, and a bound on the sum of the errors."""
    x, stall, system = np.zeros_like(b), Stall(), System(chain, discount, transposed=True)
    while True:
        residual = system.step(b, x) - x
        size, noise = _total(residual), unit_rounding * max(_total(x), 1)
        if size <= max(tolerance / mass, noise) or stall.after(size):
            return np.maximum(x, 0), (size + noise) * mass
        x += system.approach(residual, max(tolerance / mass / 2, 1e-12 * size), most=_ROUND)[0]


class System:
    """x = b + discount * P x for columns, or with P' for one vector."""

    def __init__(self, chain: Chain, discount: float, *, transposed: bool = False) -> None:
        self._chain, self._discount, self._transposed = chain, discount, transposed
        self._norm: Norm = _total if transposed else largest_entry
        self._krylov: Krylov | None = Krylov(chain, discount, transposed)

    def step(self, b: Floats, x: Floats) -> Floats:
        if self._transposed:
            return b + self._discount * self._chain.spread(x)
        return self._chain.affine(b, self._discount, x)

    def _sweep(self, b: Floats, x: Floats) -> Floats:
        """A Gauss-Seidel step, which has the same fixed point and gets there sooner."""
        columns = (np.ascontiguousarray(each).reshape(len(b), -1) for each in (b, x))
        return self._relaxation.sweep(*columns).reshape(x.shape)

    @cached_property
    def _relaxation(self) -> Relaxation:
        equations = self._chain.equations(0)
        assert equations is not None
        matrix = equations[0].T.tocsr() if self._transposed else equations[0]
        ends, targets = (numbers.astype(np.int32, copy=False) for numbers in (matrix.indptr, matrix.indices))
        return Relaxation(current_budget(), ends, targets, matrix.data, self._discount)

    def approach(self, b: Floats, goal: float, *, most: float) -> tuple[Floats, int]:
        """Iterate until a step moves x by at most `goal`. Also returns the number of steps."""
        x, steps = b, 0
        step = partial(self._sweep if self._chain.is_listed and len(b) >= SWEPT_FROM else self.step, b)
        looked_at, last_move = 0, self._norm(b)
        with reserving(x.nbytes * (_STRIDES + 6)):
            while True:
                checkpoint()
                before, x, steps = x, step(x), steps + 1
                if steps >= most or (move := self._norm(x - before)) <= goal:
                    return x, steps
                if steps - looked_at >= _PATIENCE:
                    if move > last_move * 1e-6 ** (_PATIENCE / _TOO_MANY_STEPS):
                        x, steps = self._leap(b, x, goal, steps, most)
                    looked_at, last_move = steps, move
                elif steps + _CYCLE <= most:
                    x, steps = _extrapolated(step, x, self._norm), steps + _CYCLE - 1

    def _leap(self, b: Floats, x: Floats, goal: float, steps: int, most: float) -> tuple[Floats, int]:
        """A Krylov solve. Once it has failed to beat as many plain steps, it is not tried again."""
        if self._krylov is None or steps + MOST_KRYLOV_STEPS >= most:
            return x, steps
        residual = self.step(b, x) - x
        nothing = np.zeros_like(x[..., :1] if x.ndim > 1 else x)

        def future(column: Floats) -> Floats:
            return self.step(nothing, np.ascontiguousarray(column).reshape(nothing.shape)).ravel()

        solved = [self._krylov.solve(future, column, goal) for column in residual.reshape(len(x), -1).T]
        leapt = x + np.column_stack([column for column, _ in solved]).reshape(x.shape)
        taken = max(count for _, count in solved)
        if self._norm(self.step(b, leapt) - leapt) < self._norm(residual) * self._discount**taken:
            return leapt, steps + taken
        self._krylov = None
        return x, steps + taken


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
        gram = np.einsum("ik,jk", flat, flat)  # not BLAS, whose idle threads would spin on the steps' cores
        scale = np.sqrt(gram.diagonal())
        cosines = gram / np.outer(scale, scale)
        if not np.isfinite(cosines).all():
            return x
        try:
            weights = np.linalg.solve(cosines + 1e-14 * np.eye(_STRIDES), 1 / scale) / scale
        except np.linalg.LinAlgError:  # the differences are parallel, and their rounding has cancelled the ridge
            return x
        weights /= weights.sum()
        if not norm(np.einsum("i,i...", weights, differences)) < norm(differences[-1]):
            return x
    mixed: Floats = x - np.einsum("i,i...", np.cumsum(weights) - weights, differences)
    return mixed


class Stall:
    """In exact arithmetic every round shrinks the residual, so many that do not mean that rounding has won."""

    def __init__(self) -> None:
        self._least, self._idle = math.inf, 0

    def after(self, residual: float) -> bool:
        self._least, self._idle = (residual, 0) if residual < self._least else (self._least, self._idle + 1)
        return self._idle > 10


def _column_sizes(x: Floats) -> Floats:
    sizes: Floats = np.abs(x.T, order="C").max(axis=-1)
    return sizes


def _total(x: Floats) -> float:
    return float(np.abs(x).sum())
