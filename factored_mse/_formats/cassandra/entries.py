"""A sparse array that is written as entries, of which a later one replaces an earlier one."""

import math
from array import array
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._diagrams import Floats, Integers
from ..._limits import checkpoint, held_by, require_within, reserving

EVERY = -1
"""The index that stands for all the values of its axis."""
MAX_PROBABILITIES = 200_000_000
BYTES_A_PLACE = 100

_Numbers = NDArray[np.int64]


class _Layer(NamedTuple):
    """The entries that have a star on the same axes."""

    fixed: list[int]
    """The other axes."""
    keys: _Numbers
    """Ascending: the flat index of each one's first place."""
    entries: _Numbers
    """The last entry with each key."""


class EntryList:
    """Stars are never spread over zeros, nor over places that nobody asks about. Write it all before reading any."""

    def __init__(self, *shape: int) -> None:
        self.shape = shape
        self._strides = np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))], dtype=np.int64)
        self._indices, self._values = array("q", [EVERY] * len(shape)), array("d", [0])
        self._positions = array("q", [-1])

    def put(self, indices: list[int], value: float, position: int) -> None:
        """One number, at an index for every axis. `position` says where in the file it is."""
        self._indices.extend(indices)
        self._values.append(value)
        self._positions.append(position)

    def put_block(self, leading: list[int], others: Sequence[Integers], values: Floats, position: int) -> None:
        """Replace all that is under the `leading` indices: by these values at the `others`, and elsewhere by 0."""
        held_by(self, BYTES_A_PLACE * len(values))
        self.put(leading + [EVERY] * len(others), 0, position)
        indices = np.empty((len(values), len(self.shape)), dtype=np.int64)
        indices[:, : len(leading)], indices[:, len(leading) :] = leading, np.column_stack(others)
        self._indices.frombytes(indices.tobytes())
        self._values.frombytes(values.tobytes())
        self._positions.extend([position] * len(values))

    def tests(self, axis: int) -> bool:
        return any(axis in layer.fixed for layer in self._layers)

    def at(self, indices: Sequence[Integers]) -> Floats:
        """The values at some places, given as an array for each axis up to the last that it `tests`."""
        latest = np.zeros(len(indices[0]), dtype=np.int64)
        for fixed, keys, entries in self._layers:
            checkpoint()
            wanted = np.zeros_like(latest)
            for axis in fixed:
                wanted += indices[axis].astype(np.int64) * self._strides[axis]
            found = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
            np.maximum(latest, np.where(keys[found] == wanted, entries[found], 0), out=latest)
        return np.frombuffer(self._values)[latest]

    def nonzeros(self, subject: str) -> tuple[_Numbers, Floats]:
        """Their flat indices, ascending, and their values."""
        values, spreading = np.frombuffer(self._values), []
        for fixed, keys, entries in self._layers:
            if len(firsts := keys[values[entries] != 0]):
                spreading.append((firsts, [axis for axis in range(len(self.shape)) if axis not in fixed]))
        count = sum(len(firsts) * math.prod(self.shape[axis] for axis in stars) for firsts, stars in spreading)
        require_within(count, MAX_PROBABILITIES, subject)
        with reserving(BYTES_A_PLACE * count):
            parts = [np.empty(0, dtype=np.int64)]
            for places, stars in spreading:
                for axis in stars:
                    places = np.add.outer(places, np.arange(self.shape[axis]) * self._strides[axis]).ravel()
                parts.append(places)
            places = np.sort(np.concatenate(parts))
            places = places[np.diff(places, prepend=-1) > 0]
            found = self.at(np.unravel_index(places, self.shape))
            return places[found != 0], found[found != 0]

    def last_written(self, leading: Sequence[int]) -> int | None:
        """The position of the last entry that sets anything under these indices."""
        own = self._table[:, : len(leading)]
        last = np.flatnonzero(((own == leading) | (own == EVERY)).all(axis=1))[-1]
        return self._positions[last] if last else None

    @property
    def _table(self) -> _Numbers:
        return np.frombuffer(self._indices, dtype=np.int64).reshape(-1, len(self.shape))

    @cached_property
    def _layers(self) -> list[_Layer]:
        axes, layers = range(len(self.shape)), []
        kinds, keys = (self._table != EVERY) @ (1 << np.array(axes)), self._table.clip(min=0) @ self._strides
        for kind in np.flatnonzero(np.bincount(kinds)):
            latest_first = np.flatnonzero(kinds == kind)[::-1]
            distinct, firsts = np.unique(keys[latest_first], return_index=True)
            layers.append(_Layer([axis for axis in axes if kind >> axis & 1], distinct, latest_first[firsts]))
        return layers
