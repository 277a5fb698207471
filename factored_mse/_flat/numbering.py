"""States packed into machine words, and numbered in the order in which they are met."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._model.names import State

Codes = NDArray[np.int64]
"""A batch of packed states: a row for each word, and a column for each state."""

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MAX_DIRECT = 1 << 26


class Packing:
    """Mixed radix, in as many words as it takes. With one word, a state's code is its row-major index."""

    def __init__(self, arities: Sequence[int]) -> None:
        self.arities = arities
        self.word, self.stride = [0] * len(arities), [0] * len(arities)
        word, stride = 0, 1
        for x in reversed(range(len(arities))):
            if stride * arities[x] >= 1 << 63:
                word, stride = word + 1, 1
            self.word[x], self.stride[x] = word, stride
            stride *= arities[x]
        self.words = word + 1

    def pack(self, state: State) -> Codes:
        codes = np.zeros((self.words, 1), dtype=np.int64)
        for x, value in enumerate(state):
            codes[self.word[x]] += int(value) * self.stride[x]
        return codes

    def column(self, codes: Codes, x: int) -> NDArray[np.int64]:
        """The value of x in each state."""
        high: NDArray[np.int64] = codes[self.word[x]] // self.stride[x]
        high -= high // self.arities[x] * self.arities[x]  # numpy divides by a scalar much faster than it takes %
        return high

    def columns(self, codes: Codes) -> list[NDArray[Any]]:
        return [self.column(codes, x).astype(np.int16) for x in range(len(self.arities))]


class Numbering:
    """A hash table with linear probing that takes a batch at a time. A small state space indexes it directly."""

    def __init__(self, words: int, possible: int) -> None:
        self.count = 0
        self._direct = possible <= _MAX_DIRECT
        self._codes = np.zeros((words, 1 << 10), dtype=np.int64)  # column i + 1 is state i
        self._slots = np.zeros(possible if self._direct else 1 << 12, dtype=np.int32)  # i + 1, or 0 if free

    @property
    def codes(self) -> Codes:
        return self._codes[:, 1 : self.count + 1]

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

    def add(self, codes: Codes) -> NDArray[np.int32]:
        """The number of each state. Those not met before get the next numbers."""
        numbers = self.find(codes)
        if len(unknown := np.flatnonzero(numbers < 0)):
            codes = codes[:, unknown]
            ordered = np.sort(codes) if len(codes) == 1 else codes[:, np.lexsort(codes)]
            self._append(ordered[:, np.append(True, (ordered[:, 1:] != ordered[:, :-1]).any(axis=0))])
            numbers[unknown] = self.find(codes)
        return numbers

    def _append(self, codes: Codes) -> None:
        first, self.count = self.count, self.count + codes.shape[1]
        if self.count >= self._codes.shape[1]:
            self._codes = np.pad(self._codes, ((0, 0), (0, self.count)))
        self._codes[:, first + 1 : self.count + 1] = codes
        if not self._direct and 4 * self.count > len(self._slots):
            first, self._slots = 0, np.zeros(8 << self.count.bit_length(), dtype=np.int32)
        slots, entries = self._home(self.codes[:, first:]), np.arange(first + 1, self.count + 1)
        while len(slots):
            free = self._slots[slots] == 0
            self._slots[slots[free]] = entries[free]  # one of the rivals for a slot wins it
            lost = self._slots[slots] != entries
            slots, entries = (slots[lost] + 1) % len(self._slots), entries[lost]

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
