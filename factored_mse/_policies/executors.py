"""Running batches of simulated runs, here or on an executor. The results come in the order of the batches."""

import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, wait
from typing import Any, NamedTuple, TypeVar

from .._errors import InputError, quoted
from .._limits import checkpoint, watching

Result = TypeVar("Result")

_IN_FLIGHT = 64


class Workers(NamedTuple):
    executor: Any = None
    """One of `concurrent.futures`, a Dask client, or None."""
    max_memory: int | str | None = None
    time_limit: float | None = None
    """With the memory, for each batch that an executor runs."""

    def results(
        self, work: Callable[..., Result], common: object, batches: Iterable[tuple[Any, ...]]
    ) -> Iterator[Result]:
        """Of work(common, *batch)."""
        if self.executor is None:
            yield from (work(common, *batch) for batch in batches)
            return
        executor, waiting = self._checked_executor(common), deque[Future[Result]]()
        try:
            for batch in batches:
                waiting.append(executor.submit(_limited, self.max_memory, self.time_limit, work, common, *batch))
                if len(waiting) > _IN_FLIGHT:
                    yield _result(waiting)
            while waiting:
                yield _result(waiting)
        finally:
            for future in waiting:
                future.cancel()

    def _checked_executor(self, common: object) -> Any:
        executor = self.executor.get_executor(pure=False) if hasattr(self.executor, "get_executor") else self.executor
        if not isinstance(executor, Executor):
            raise InputError(f"executor must be a concurrent.futures executor or a Dask client, not {quoted(executor)}")
        if type(executor) is ProcessPoolExecutor:
            try:
                pickle.dumps(common)
            except (pickle.PicklingError, AttributeError, TypeError) as error:
                raise InputError(
                    f"the policy cannot be sent to another process ({error}): "
                    "define it at the top of a module, or use threads or Dask"
                ) from error
        return executor


def _result(waiting: deque[Future[Result]]) -> Result:
    while not waiting[0].done():
        wait([waiting[0]], timeout=0.1)
        checkpoint()
    return waiting.popleft().result()


def _limited(
    max_memory: int | str | None, time_limit: float | None, work: Callable[..., Result], *given: Any
) -> Result:
    with watching(max_memory, time_limit):
        return work(*given)
