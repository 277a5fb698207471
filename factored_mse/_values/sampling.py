"""Sharing runs out in batches. The batches, and the order in which they are added up, never depend on who runs them."""

import pickle
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._diagrams import Ints, Keys
from .._errors import InputError, quoted
from .._limits import checkpoint, progress, reserving, watching
from .._model.model import Model
from .._model.names import State
from .._policies.episodes import Episodes
from .._policies.simulator import drawn_starts, keys_of
from .intervals import Moments

_CELLS = 1 << 20
"""About how many numbers the runs of a batch hold."""
_IN_FLIGHT = 64


class Scores(NamedTuple):
    moments: Moments
    """By first action and column."""
    decisions: NDArray[np.int64]
    unfinished: int


@dataclass(frozen=True)
class Sampler:
    model: Model
    episodes: Episodes
    seed: int
    executor: Any
    limits: tuple[int | str | None, float | None]
    """On memory and time, for each batch that an executor runs."""

    def tally(self, state: State | None, runs: range, first_actions: Sequence[int] | None, stage: str) -> Scores:
        """Of the runs with these numbers, from the state or else from drawn starts."""
        names, arms = self.model.names, len(first_actions or [None])
        width = len(names.variables) + len(names.actions) + self.episodes.ledger.topics + 16
        firsts = runs[:: max(_CELLS // (width * arms), 1)]

        def batches() -> Iterator[tuple[Any, ...]]:
            for first in firsts:
                keys = keys_of(self.seed, first, min(firsts.step, runs.stop - first))
                starts = drawn_starts(self.model, keys) if state is None else np.array([state], np.int32)
                yield self.episodes, starts, keys, first_actions

        progress(stage, 0.0)
        total: Scores | None = None
        with reserving(32 * min(firsts.step, len(runs)) * arms * width):
            for done, part in enumerate(self._results(batches()), 1):
                total = part if total is None else joined(total, part)
                progress(stage, done / len(firsts))
        assert total is not None
        return total

    def _results(self, batches: Iterable[tuple[Any, ...]]) -> Iterator[Scores]:
        if self.executor is None:
            yield from (_tally(*batch) for batch in batches)
            return
        executor, waiting = self._checked_executor(), deque[Future[Scores]]()
        try:
            for batch in batches:
                waiting.append(executor.submit(_limited_tally, self.limits, *batch))
                if len(waiting) > _IN_FLIGHT:
                    yield _result(waiting)
            while waiting:
                yield _result(waiting)
        finally:
            for future in waiting:
                future.cancel()

    def _checked_executor(self) -> Any:
        executor = self.executor.get_executor(pure=False) if hasattr(self.executor, "get_executor") else self.executor
        if not isinstance(executor, Executor):
            raise InputError(f"executor must be a concurrent.futures executor or a Dask client, not {quoted(executor)}")
        if type(executor) is ProcessPoolExecutor:
            try:
                pickle.dumps(self.episodes)
            except (pickle.PicklingError, AttributeError, TypeError) as error:
                raise InputError(
                    f"the policy cannot be sent to another process ({error}): "
                    "define it at the top of a module, or use threads or Dask"
                ) from error
        return executor


def joined(one: Scores, other: Scores) -> Scores:
    return Scores(one.moments.joined(other.moments), one.decisions + other.decisions, one.unfinished + other.unfinished)


def _result(waiting: deque[Future[Scores]]) -> Scores:
    while not waiting[0].done():
        wait([waiting[0]], timeout=0.1)
        checkpoint()
    return waiting.popleft().result()


def _tally(episodes: Episodes, starts: Ints, keys: Keys, first_actions: Sequence[int] | None) -> Scores:
    runs = episodes.run(np.broadcast_to(starts, (len(keys), starts.shape[1])), keys, first_actions)
    return Scores(Moments.of(runs.scores), runs.decisions, runs.unfinished)


def _limited_tally(limits: tuple[int | str | None, float | None], *batch: Any) -> Scores:
    with watching(*limits):
        return _tally(*batch)
