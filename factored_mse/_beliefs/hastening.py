"""Reduced rank extrapolation for sweeps over so many blocks that every copy of them counts."""

from collections.abc import Callable

import numpy as np

from .._diagrams import Floats
from .._limits import held_by

_STRIDE, _STRIDES, _SAMPLE, _PIECE = 3, 6, 200_000, 1 << 15


def settle(sweep: Callable[[Floats], float], x: Floats, goal: float, most: int) -> None:
    """Sweeps x in place until that moves no entry by more than `goal`, or for about so many sweeps.

    After every few strides, x becomes the mix of their ends whose moves cancel best, which removes the slowest modes.
    The weights come from a sample of the blocks, and the moves are kept as floats. Errors there only cost sweeps.
    """
    flat, sample = x.reshape(-1), slice(None, None, max(x.size // _SAMPLE, 1) | 1)
    moves, before = np.empty((_STRIDES, x.size), dtype=np.float32), np.empty_like(flat)
    held_by(moves, moves.nbytes + before.nbytes)
    for _ in range(most // (_STRIDE * _STRIDES) + 1):
        for move in moves:
            before[:] = flat
            if any(sweep(x) <= goal for _ in range(_STRIDE)):
                return
            np.subtract(flat, before, out=move, casting="same_kind")
        some = moves[:, sample].astype(float)
        some /= np.abs(some).max() or 1
        gram = np.einsum("ik,jk", some, some)
        weights = np.linalg.solve(gram + (1e-13 * gram.trace() + 1e-300) * np.eye(_STRIDES), np.ones(_STRIDES))
        back = ((weights.cumsum() - weights) / weights.sum()).astype(np.float32)
        for piece in (slice(first, first + _PIECE) for first in range(0, x.size, _PIECE)):
            flat[piece] -= np.einsum("i,ik", back, moves[:, piece])
