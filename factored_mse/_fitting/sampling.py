"""The states to fit on: those of the policy's own runs, of runs that stray, and of runs from rare states."""

import math
from collections.abc import Sequence

import numpy as np

from .._diagrams import Floats, Ints, number_rows
from .._model.model import Model
from .._model.names import State
from .._policies.executors import Workers
from .._policies.simulator import drawn_starts, keys_of
from .features import Conjunctions, Feature, Sample
from .policy import FittedPolicy
from .runs import RunsMade, visits

_FIRST_RUN = 1 << 62
"""Runs that judge a plan are numbered from 0, so they share no luck with these."""
_LONGEST_RUN, _SHORT_RUN, _BATCH = 200, 7, 256
_WAVES, _RUNS_IN_A_WAVE = 8, 64
_OWN, _STRAYING, _RESTARTED = 0.4, 0.25, 0.2
"""Shares of a sample. The rest of it is kept from the one before."""

Starts = Sequence[State | None]
"""Where runs begin, each as often. None is the model's start, or if it has none, any state."""


class StateSampler:
    def __init__(
        self,
        model: Model,
        conjunctions: Conjunctions,
        seed: int,
        starts: Starts,
        workers: Workers,
        *,
        every_state: bool,
    ) -> None:
        self._model, self._conjunctions, self._seed, self._workers = model, conjunctions, seed, workers
        self._starts, self._random, self._runs_done = starts, np.random.default_rng(seed), 0
        self.length = int(min(model.timing.horizon or 4 * model.timing.mass(None) + 1, _LONGEST_RUN))
        arities = model.names.arities
        self._kept = np.array(list(np.ndindex(*arities)) if every_state else [], np.int32).reshape(-1, len(arities))
        self.novelty = 1.0
        """About the chance that a run's next state is not in the sample (Good and Turing's estimate)."""

    def first(self, policy: FittedPolicy, size: int) -> Sample:
        """Random runs seldom get far. So wave after wave goes on from the states that have the rarest facts."""
        states = self._visits(policy, np.ones(math.ceil(size / self.length / 2))).states
        for _ in range(_WAVES):
            sample = Sample(self._conjunctions, _distinct(states))
            starts = self._rare(sample, [(literal,) for literal in sample.varying.tolist()], min(size, _RUNS_IN_A_WAVE))
            states = np.vstack([states, self._visits(policy, np.ones(len(starts)), starts).states])
        return self._merged(states, size)

    def own_runs(self, policy: FittedPolicy, size: int, fewest: int) -> RunsMade:
        return self._visits(policy, np.zeros(max(int(_OWN * size / self.length), fewest)))

    def next(self, policy: FittedPolicy, own: RunsMade, last: Sample, features: Sequence[Feature], size: int) -> Sample:
        straying = self._random.random(math.ceil(_STRAYING * size / self.length)) ** 2 / 2
        met = [own.states[: math.ceil(2 * _OWN * size)], self._visits(policy, straying).states]
        for _ in range(3):
            starts = self._rare(last, features, math.ceil(_RESTARTED * size / 3 / _SHORT_RUN))
            met.append(self._visits(policy, self._random.random(len(starts)), starts).states)
        return self._merged(np.vstack(met), size)

    def _visits(self, policy: FittedPolicy, straying: Floats, starts: Ints | None = None) -> RunsMade:
        """Whole runs from the model's start; or short ones from these states, at some point of the horizon."""
        keys, steps_left = keys_of(self._seed, _FIRST_RUN + self._runs_done, len(straying)), self._model.timing.horizon
        numbers = self._runs_done + np.arange(len(keys))
        steps = self.length if starts is None else min(self.length, _SHORT_RUN)
        self._runs_done += len(keys)
        if starts is None:
            starts = drawn_starts(self._model, keys)
            for turn, state in enumerate(self._starts):
                if state is not None:
                    starts[numbers % len(self._starts) == turn] = state
        elif steps_left:
            steps_left = int(self._random.integers(steps, steps_left + 1))
        parts = (slice(first, first + _BATCH) for first in range(0, len(keys), _BATCH))
        batches = ((starts[part], keys[part], straying[part], steps_left, steps) for part in parts)
        states, returns, products = zip(*self._workers.results(visits, policy, batches), strict=True)
        return RunsMade(self._random.permutation(np.vstack(states)), np.concatenate(returns), max(products))

    def _rare(self, sample: Sample, features: Sequence[Feature], count: int) -> Ints:
        """Each is a state of a feature that is drawn at random, and more readily if few states have it."""
        bits = np.vstack([sample.bits(features), sample.literals[-1:]])
        counts = sample.counts(bits)
        shares = (counts > 0) / np.sqrt(counts.clip(min=1))
        rows = sample.unpacked(bits[self._random.choice(len(bits), count, p=shares / shares.sum())])
        return sample.states[[self._random.choice(np.flatnonzero(row)) for row in rows]]

    def _merged(self, met: Ints, size: int) -> Sample:
        """A state that was met k times is there sqrt(k) times. Earlier ones fill what room is left."""
        both = np.vstack([self._random.permutation(met), self._random.permutation(self._kept)])
        numbers, firsts = number_rows(both)
        self.novelty = float((np.bincount(numbers)[numbers[: len(met)]] == 1).mean())
        order, times = np.argsort(firsts), np.bincount(numbers[: len(met)], minlength=len(firsts))
        self._kept = both[firsts[order][:size]]
        copies = np.sqrt(times[order].clip(min=1)).astype(int)
        return Sample(self._conjunctions, both[firsts[order].repeat(copies)[:size]])


def _distinct(states: Ints) -> Ints:
    return states[np.sort(number_rows(states)[1])]
