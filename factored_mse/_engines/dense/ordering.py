"""The order in which the axes are summed out, by a beam search on the estimated time of a backup.

The nodes at a level of the trie are the distinct choices of a class for each axis so far. That depends on the set of
axes and not on their order, and is estimated from a sample of the blocks (Chao 1984).
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._diagrams import Factor, count_sums
from ..._limits import checkpoint, current_budget
from .axes import Axes
from .tables import Distributions

_PACK = 4
_FEWEST_SAMPLES, _MOST_SAMPLES, _WIDEST_BEAM = 1 << 10, 1 << 15, 24
_SEARCH_SHARE = 0.03
"""Of the time of the solve."""

# In nanoseconds, as measured with AVX2. Only their ratios matter.
_NODE, _LANE, _SUM, _PRODUCT = 3.0, 0.8, 2.0, 0.1
_WIDE_PRODUCT, _WIDENING = 0.35, 0.3
_LEAF_PACK, _BLOCK, _NOISE, _COUNTING = 0.5, 3.0, 0.25, 5.0


class Level(NamedTuple):
    axis: int
    nodes: float
    lanes: int
    rest: int
    """The size of one partial sum."""
    narrow: float
    """The time with a partial sum for each lane."""
    wide: float
    """The time with the actions in vectors."""


class AxisOrder(NamedTuple):
    levels: tuple[Level, ...]
    first_wide: int
    nanoseconds: float
    """For one backup on one thread."""


class _Partial(NamedTuple):
    levels: tuple[Level, ...]
    time: float
    keys: NDArray[np.uint64]
    """For each sampled block, a hash of its classes so far."""
    lane_keys: NDArray[np.uint64]


class Search:
    def __init__(self, axes: Axes, rows: Mapping[int, Distributions], has_state: Factor) -> None:
        self._axes, self._rows, self._names = axes, rows, list(rows)
        self.blocks = int(np.count_nonzero(has_state.array)) * (axes.points // has_state.array.size)
        sample = _sample(axes, self._names, has_state, self.blocks)
        classes = [
            np.broadcast_to(r.classes.array[tuple(sample[g] for g in r.classes.axes)], len(sample[self._names[0]]))
            for r in rows.values()
        ]
        tables = [r.table_of for r in rows.values()]
        self._keys, self._lane_keys = (
            _scrambled(np.array(numbers) * np.int64(len(rows)) + np.arange(len(rows))[:, None])
            for numbers in (classes, tables)
        )
        self._packs = math.ceil(len(tables[0]) / _PACK)
        self._work = []
        for r, own in zip(rows.values(), classes, strict=True):
            share = np.bincount(own, minlength=len(r.row_of)) / len(own)
            weights, terms = share[:, None] * np.bincount(r.table_of) / len(r.table_of), r.terms[r.row_of]
            slowness = 8 if r.same_step else 1
            wide = math.inf if r.same_step else float((share * r.wide_terms).sum())
            self._work.append((float((weights * (terms > 0)).sum()), slowness * float((weights * terms).sum()), wide))

    def greedy(self) -> AxisOrder:
        return self._beam(1)

    def improved(self, order: AxisOrder, backups: float) -> AxisOrder:
        """By as wide a beam as the solve makes worthwhile."""
        one_pass = len(self._names) ** 2 / 2 * (self._keys.shape[1] * _COUNTING + 10_000)
        width = int(min(_SEARCH_SHARE * order.nanoseconds * backups / one_pass, _WIDEST_BEAM))
        return min(order, self._beam(width), key=lambda found: found.nanoseconds) if width > 1 else order

    def _beam(self, width: int) -> AxisOrder:
        beam = [_Partial((), 0, np.zeros_like(self._keys[0]), np.zeros_like(self._lane_keys[0]))]
        for _ in self._names:
            checkpoint()
            options: dict[frozenset[int], tuple[float, int, Level, _Partial]] = {}
            for partial in beam:
                for i, level in self._next_levels(partial):
                    done = frozenset([level.axis, *(earlier.axis for earlier in partial.levels)])
                    time = partial.time + min(level.narrow, level.wide)
                    if done not in options or time < options[done][0]:
                        options[done] = time, i, level, partial
            # What is left to do grows with the numbers that a level holds.
            chosen = sorted(options.values(), key=lambda o: o[0] + o[2].nodes * o[2].rest * o[2].lanes)[:width]
            beam = [
                _Partial(
                    (*before.levels, level), time, before.keys + self._keys[i], before.lane_keys + self._lane_keys[i]
                )
                for time, i, level, before in chosen
            ]
        return self._finished(beam[0].levels)

    def _next_levels(self, partial: _Partial) -> list[tuple[int, Level]]:
        """A child comes before its same-step parents."""
        axes, budget, done = self._axes, current_budget(), {level.axis for level in partial.levels}
        waiting = {axis - axes.count for g in self._names if g not in done for axis in self._rows[g].same_step}
        ready = [i for i, g in enumerate(self._names) if g not in done and g not in waiting]
        counts = count_sums(budget, partial.keys, self._keys[ready]).tolist()
        lanes = count_sums(budget, partial.lane_keys, self._lane_keys[ready])[:, 0].tolist()
        above, size = (partial.levels[-1].nodes, partial.levels[-1].rest) if done else (1, axes.points)
        levels = []
        for i, (seen, once, twice), own_lanes in zip(ready, counts, lanes, strict=True):
            g, (sums, terms, wide_terms) = self._names[i], self._work[i]
            unseen = once * (once - 1) / (2 * twice + 2) if len(partial.keys) < self.blocks else 0
            nodes = max(above, min(seen + unseen, above * len(self._rows[g].row_of), self.blocks))
            rest = size // axes.lengths[g]
            narrow = nodes * (_NODE + own_lanes * (_LANE + _SUM * sums + _PRODUCT * terms * rest))
            wide = nodes * (_NODE + _WIDE_PRODUCT * wide_terms * rest * self._packs)
            levels.append((i, Level(g, nodes, own_lanes, rest, narrow, wide)))
        return levels

    def _finished(self, levels: tuple[Level, ...]) -> AxisOrder:
        def time(first_wide: int) -> float:
            held = levels[first_wide - 1].nodes * levels[first_wide - 1].rest if first_wide else self._axes.points
            narrow, wide = (level.narrow for level in levels[:first_wide]), (lv.wide for lv in levels[first_wide:])
            return sum(narrow) + held * _WIDENING * _PACK * self._packs + sum(wide)

        fits_cache = (j for j in range(1, len(levels) + 1) if levels[j - 1].rest * self._packs <= 1 << 11)
        first_wide = min(fits_cache, key=time)
        noise = sum(self._axes.lengths[g] for g, rows in self._rows.items() if rows.noise is not None)
        leaves = levels[-1].nodes * _LEAF_PACK * self._packs + self.blocks * _BLOCK + self._axes.points * noise * _NOISE
        return AxisOrder(levels, first_wide, time(first_wide) + leaves)


def _scrambled(numbers: NDArray[np.int64]) -> NDArray[np.uint64]:
    """As good as random, but the same for equal numbers."""
    hashes = numbers.astype(np.uint64) + np.uint64(1)
    for _ in range(3):
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes


def _sample(axes: Axes, names: list[int], has_state: Factor, blocks: int) -> dict[int, NDArray[np.intp]]:
    """The value of each axis in some distinct blocks, or in all if they are few."""
    points, free = np.flatnonzero(has_state.array), [g for g in names if g not in has_state.axes]
    count = min(max(8 * math.isqrt(blocks), _FEWEST_SAMPLES), _MOST_SAMPLES)
    chosen = np.arange(blocks) if blocks <= count else np.random.default_rng(0).choice(blocks, count, replace=False)
    rest, point = np.divmod(chosen, len(points))
    sample = {}
    for part, index in (has_state.axes, points[point]), (free, rest):
        for g in reversed(part):
            index, sample[g] = np.divmod(index, axes.lengths[g])
    return sample
