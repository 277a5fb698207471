"""States packed into machine words, and a table from those to their numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from factored_mse._diagrams import Ints

Codes = NDArray[np.int64]
"""A batch of packed states: a row for each word, and a column for each state."""

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MAX_DIRECT = 1 << 26


class Packing:
    """Mixed radix, in as many words as it takes. With one word, a code is the row-major index for axes in `order`."""

    def __init__(self, arities: Sequence[int], order: Sequence[int]) -> None:
        self.arities = arities
        self.word, self.stride = [0] * len(arities), [0] * len(arities)
        word, stride = 0, 1
        for x in reversed(order):
            if stride * arities[x] >= 1 << 63:
                word, stride = word + 1, 1
            self.word[x], self.stride[x] = word, stride
            stride *= arities[x]
        self.words = word + 1

    def pack(self, states: Ints) -> Codes:
        """From a row for each state."""
        codes = np.zeros((self.words, len(states)), dtype=np.int64)
        for x, values in enumerate(states.T):
            codes[self.word[x]] += values.astype(np.int64) * self.stride[x]
        return codes

    def column(self, codes: Codes, x: int) -> NDArray[np.int64]:
        """The value of x in each state."""
        high: NDArray[np.int64] = codes[self.word[x]] // self.stride[x]
        high -= high // self.arities[x] * self.arities[x]  # numpy divides by a scalar much faster than it takes %
        return high

    def columns(self, codes: Codes) -> list[NDArray[Any]]:
        return [
            self.column(codes, x).astype(np.int16 if size < 1 << 15 else np.int32)
            for x, size in enumerate(self.arities)
        ]


class Numbering:
    """A hash table with linear probing that takes a batch at a time. A small state space indexes it directly."""

    def __init__(self, codes: Codes, possible: int) -> None:
        """The states are distinct, and are numbered in the order given."""
        count = codes.shape[1]
        self._direct = possible <= _MAX_DIRECT
        self._codes = np.pad(codes, ((0, 0), (1, 0)))  # column i + 1 is state i
        self._slots = np.zeros(possible if self._direct else 4 << count.bit_length(), dtype=np.int32)  # i + 1, or 0
        slots, entries = self._home(codes), np.arange(1, count + 1)
        while len(slots):
            free = self._slots[slots] == 0
            self._slots[slots[free]] = entries[free]  # one of the rivals for a slot wins it
            lost = self._slots[slots] != entries
            slots, entries = (slots[lost] + 1) % len(self._slots), entries[lost]

    def find(self, codes: Codes) -> NDArray[np.int32]:
        """The number of each state, or -1."""
        slots = self._home(codes)
        entries = self._slots.take(slots)
        if not self._direct:
            probing = np.flatnonzero(self._collides(entries, codes))
            while len(probing):
                slots[probing] += 1
                entries[probing] = found = self._slots.take(slots[probing], mode="wrap")
                probing = probing[self._collides(found, codes[:, probing])]
        entries -= 1
        return entries

    def _home(self, codes: Codes) -> NDArray[np.int64]:
        if self._direct:
            return codes.ravel()
        hashes = np.zeros(codes.shape[1], dtype=np.uint64)
        for word in codes:
            hashes += word.view(np.uint64)
            hashes *= _GOLDEN
            hashes ^= hashes >> np.uint64(32)
        hashes *= _GOLDEN
        hashes >>= np.uint64(65 - len(self._slots).bit_length())
        return hashes.view(np.int64)

    def _collides(self, entries: NDArray[np.int32], codes: Codes) -> NDArray[np.bool_]:
        differs = np.zeros(len(entries), dtype=np.bool_)
        for known, word in zip(self._codes, codes, strict=True):
            differs |= known.take(entries) != word
        differs &= entries != 0
        return differs
