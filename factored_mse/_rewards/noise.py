"""Leaves that are apart only by rounding, such as -19.999999999999996 and -20, are one leaf."""

import numpy as np

from .._diagrams import EPSILON, Add, Floats

LEAF_NOISE = 64 * EPSILON
"""Leaves that differ by no more than this share of their size are one."""
_NEGLIGIBLE = 1e-13


def denoised(numbers: Floats, scale: float | None = None) -> Floats:
    """Each run of nearly equal numbers, replaced by the shortest decimal that stands for it.

    With a `scale`, the numbers were computed from others of that size and carry their noise. Without one they
    are as written: noise is relative to each, so that 1 stays apart from 0 beside 1e18.
    """
    distinct, back = np.unique(np.append(numbers, 0.0), return_inverse=True)
    sizes = np.abs(distinct)
    cancelled = max(min(LEAF_NOISE * float(sizes.max()), _NEGLIGIBLE), LEAF_NOISE * (scale or 0))
    reach = np.maximum(LEAF_NOISE * sizes, cancelled)
    starts = np.flatnonzero(np.diff(distinct, prepend=-np.inf) > reach)
    ends = np.append(starts[1:], len(distinct))
    tidy = distinct.copy()
    for first, end in zip(starts.tolist(), ends.tolist(), strict=True):
        if end - first > 1 or scale is not None:
            low, high = float(distinct[first]), float(distinct[end - 1])
            leeway = LEAF_NOISE * (scale or 0) / 8
            tidy[first:end] = _shortest_between(low - leeway, high + leeway)
    result: Floats = tidy[back[:-1]].reshape(numbers.shape)
    return result


def without_noise(f: Add, scale: float | None = None) -> tuple[Add, float]:
    """The diagram with its leaves denoised, and the most that any leaf moved."""
    leaves = f.leaves()
    tidy = denoised(leaves, scale)
    moved = float(np.abs(tidy - leaves).max())
    return f.map_leaves(leaves, tidy) if moved else f, moved


def _shortest_between(low: float, high: float) -> float:
    if low <= 0 <= high:
        return 0.0
    middle = low / 2 + high / 2
    return next((x for digits in range(17) if low <= (x := float(f"{middle:.{digits}e}")) <= high), low)
