"""States packed into machine words, and a table from those to their numbers."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .model import Indices, State

Codes = NDArray[np.int64]
"""A batch of packed states: a row for each word, and a column for each state."""

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MAX_DIRECT = 1 << 26


class Packing:
    """Mixed radix, in as many words as it takes. With one word, a code is the row-major index."""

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
        """A batch of one."""
        codes = np.zeros((self.words, 1), dtype=np.int64)
        for x, value in enumerate(state):
            codes[self.word[x]] += value * self.stride[x]
        return codes

    def column(self, codes: Codes, x: int) -> NDArray[np.int64]:
        """The value of x in each state."""
        high: NDArray[np.int64] = codes[self.word[x]] // self.stride[x]
        high -= high // self.arities[x] * self.arities[x]  # numpy divides by a scalar much faster than it takes %
        return high

    def columns(self, codes: Codes) -> list[Indices]:
        return [
            self.column(codes, x).astype(np.int16 if size < 1 << 15 else np.int32)
            for x, size in enumerate(self.arities)
        ]


class AllStates:
    """Every state, numbered by its code."""

    def __init__(self, size: int) -> None:
        self.size, self.codes = size, np.arange(size, dtype=np.int64)[None]

    def numbers(self, codes: Codes) -> Indices:
        return codes[0].astype(np.int32)


class Numbering:
    """A hash table with linear probing that takes a batch at a time. A small state space indexes it directly."""

    def __init__(self, words: int, possible: int) -> None:
        self.size, self._direct = 0, possible <= _MAX_DIRECT
        self._codes = np.zeros((words, 1024), dtype=np.int64)  # column i + 1 is state i
        self._slots = np.zeros(possible if self._direct else 1 << 16, dtype=np.int32)  # i + 1, or 0

    @property
    def codes(self) -> Codes:
        """The states met so far, by number."""
        return self._codes[:, 1 : self.size + 1]

    def numbers(self, codes: Codes) -> Indices:
        """The number of each state. One that is new gets the next."""
        entries = self._probe(codes)[1]
        new = np.flatnonzero(entries == 0)
        self._make_room(len(new))
        while len(new):
            slots, entries[new] = self._probe(codes.take(new, axis=1))
            missing = entries[new] == 0
            new, slots = new[missing], slots[missing]
            self._slots[slots] = new  # one of the rivals for a slot wins it
            won = self._slots[slots] == new
            first, self.size = self.size + 1, self.size + int(np.count_nonzero(won))
            self._codes[:, first : self.size + 1] = codes[:, new[won]]
            self._slots[slots[won]] = entries[new[won]] = np.arange(first, self.size + 1)
            new = new[~won]
        entries -= 1
        return entries

    def _make_room(self, more: int) -> None:
        if (needed := self.size + more + 1) > self._codes.shape[1]:
            self._codes = np.pad(self._codes, ((0, 0), (0, needed)))
        if self._direct or 3 * needed <= len(self._slots):
            return
        self._slots = np.zeros(8 << needed.bit_length(), dtype=np.int32)
        slots, entries = self._home(self.codes), np.arange(1, self.size + 1)
        while len(slots):
            free = self._slots[slots] == 0
            self._slots[slots[free]] = entries[free]
            lost = self._slots[slots] != entries
            slots, entries = (slots[lost] + 1) % len(self._slots), entries[lost]

    def _probe(self, codes: Codes) -> tuple[Indices, NDArray[np.int32]]:
        """Each state's slot, or the empty one where it would go; and what that holds."""
        slots = self._home(codes)
        entries = self._slots.take(slots)
        if not self._direct:
            probing = np.flatnonzero(self._collides(entries, codes))
            while len(probing):
                slots[probing] = following = (slots[probing] + 1) & (len(self._slots) - 1)
                entries[probing] = found = self._slots.take(following)
                probing = probing[self._collides(found, codes[:, probing])]
        return slots, entries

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
