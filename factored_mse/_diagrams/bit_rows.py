"""Matrices of 0s and 1s, packed into words. Their products are added up in one order, whatever the threads."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _kernel
from .._limits import current_budget, current_threads
from .manager import Floats, Mask

Bits = NDArray[np.uint64]
"""By row and word. The bits past the last column are 0."""

_PANEL = 64


def packed(rows: Mask) -> Bits:
    padded = np.pad(rows, ((0, 0), (0, -rows.shape[1] % 64)))
    return np.ascontiguousarray(np.packbits(padded, axis=1, bitorder="little")).view("<u8").astype(np.uint64)


def unpacked(bits: Bits, columns: int) -> Mask:
    return np.unpackbits(bits.astype("<u8").view(np.uint8), axis=1, count=columns, bitorder="little").view(bool)


def overlaps(a: Bits, b: Bits) -> Floats:
    """a b'"""
    return _kernel.overlaps(current_budget(), a, b, current_threads())


def totals(a: Bits, x: Floats) -> Floats:
    """a x, for a vector."""
    return _kernel.vector_totals(current_budget(), a, np.pad(x, (0, 64 * a.shape[1] - len(x))), current_threads())


def rough_totals(a: Bits, x: NDArray[Any]) -> NDArray[np.float32]:
    """a x, for a wide matrix, in single precision."""
    padded = np.zeros((64 * a.shape[1], x.shape[1] + -x.shape[1] % _PANEL), np.float32)
    padded[: len(x), : x.shape[1]] = x
    return _kernel.matrix_totals(current_budget(), a, padded, current_threads())[:, : x.shape[1]]


def combinations(a: Bits, x: Floats, columns: int) -> Floats:
    """a' x, for a narrow matrix, where a has so many columns."""
    return _kernel.combinations(current_budget(), a, np.ascontiguousarray(x), current_threads())[:columns]
