"""Sharing runs out in batches. The batches, and the order in which they are added up, never depend on who runs them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._diagrams import Floats, Ints, Keys
from .._limits import progress, reserving
from .._model.model import Model
from .._model.names import State
from .._policies.episodes import Runs
from .._policies.executors import Workers
from .._policies.simulator import drawn_starts, keys_of
from .intervals import Moments

_CELLS = 1 << 20
"""About how many numbers the runs of a batch hold."""


class Runner(Protocol):
    width: int
    """About how many numbers it keeps for a run."""

    def run(self, starts: Ints, keys: Keys, first_actions: Sequence[int] | None) -> Runs: ...


class Scores(NamedTuple):
    moments: Moments
    """By first action and column."""
    decisions: Floats
    unfinished: int


@dataclass(frozen=True)
class Sampler:
    model: Model
    runner: Runner
    seed: int
    workers: Workers

    def tally(self, state: State | None, runs: range, first_actions: Sequence[int] | None, stage: str) -> Scores:
        """Of the runs with these numbers, from the state or else from drawn starts."""
        names, arms = self.model.names, len(first_actions or [None])
        width = len(names.variables) + len(names.actions) + self.runner.width + 16
        firsts = runs[:: max(_CELLS // (width * arms), 1)]

        def batches() -> Iterator[tuple[Any, ...]]:
            for first in firsts:
                keys = keys_of(self.seed, first, min(firsts.step, runs.stop - first))
                starts = drawn_starts(self.model, keys) if state is None else np.array([state], np.int32)
                yield starts, keys, first_actions

        progress(stage, 0.0)
        total: Scores | None = None
        with reserving(32 * min(firsts.step, len(runs)) * arms * width):
            for done, part in enumerate(self.workers.results(_tally, self.runner, batches()), 1):
                total = part if total is None else joined(total, part)
                progress(stage, done / len(firsts))
        assert total is not None
        return total


def joined(one: Scores, other: Scores) -> Scores:
    return Scores(one.moments.joined(other.moments), one.decisions + other.decisions, one.unfinished + other.unfinished)


def _tally(runner: Runner, starts: Ints, keys: Keys, first_actions: Sequence[int] | None) -> Scores:
    runs = runner.run(np.broadcast_to(starts, (len(keys), starts.shape[1])), keys, first_actions)
    return Scores(Moments.of(runs.scores), runs.decisions, runs.unfinished)
