"""Limits on size, memory and time, and the report of how far the work has got.

A `Watch` belongs to the calling thread or task, never to the process, so jobs do not touch each other.
"""

import functools
import math
import numbers
import os
import re
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError, LimitError, MemoryLimitError, StoppedError, TimeLimitError, quoted
from ._kernel import Budget

MAX_NESTING = 5_000
MAX_VARIABLES = 2_000
MAX_VALUES = 10_000
MAX_ARRAY_STATES = 20_000_000
MAX_ACTIONS = 10_000
MAX_HORIZON = 1_000_000
MAX_THREADS = 1_024
MAX_FILE_BYTES = 1 << 30

_UNITS = {"": 1, "K": 10**3, "M": 10**6, "G": 10**9, "T": 10**12, "KI": 2**10, "MI": 2**20, "GI": 2**30, "TI": 2**40}


@dataclass
class Watch:
    budget: Budget
    time_limit: float = math.inf
    deadline: float = math.inf
    threads: int | None = None
    stage: str = "starting"
    remedies: tuple[str, ...] = ()
    """What would make the work smaller."""
    on_progress: Callable[[str, float | None], None] | None = None
    stop: threading.Event | None = None

    def advice(self, first: str) -> str:
        """The end of a message: how far the work got, and what to try."""
        return f"while {self.stage}; " + ", or ".join([first, *self.remedies])


_watch: ContextVar[Watch | None] = ContextVar("watch", default=None)


def require_within(count: float, limit: int, what: str) -> None:
    if count > limit:
        raise LimitError(f"{what} is {counted(count)}, past the limit of {limit:,}")


def counted(count: float) -> str:
    """Every digit, for as long as they are exact and can be read."""
    if count < (2**53 if isinstance(count, float) else 10**30):
        return f"{int(count):,}"
    return "over 10^308" if count == math.inf else f"about 10^{math.log10(count):.0f}"


def _bytes_in(size: int | str) -> int:
    match = re.fullmatch(r"\s*(\d+\.?\d*(?:E\+?\d\d?)?)\s*((?:[KMGT]I?)?)B?\s*", str(size).upper())
    if not match or float(match[1]) == 0:
        raise InputError(f"max_memory must be a size such as 500MB or 2GiB, not {quoted(size)}")
    return int(min(float(match[1]) * _UNITS[match[2]], 2**62))


@functools.cache
def _default_memory() -> int:
    """Half of the machine's memory, or of its container's."""
    import psutil

    return min([int(psutil.virtual_memory().total), *_memory_limits(Path("/"))]) // 2


@functools.cache
def _cpu_quota() -> int:
    """In cores, rounded up."""
    return min([MAX_THREADS, *_cpu_quotas(Path("/"))])


def _memory_limits(root: Path) -> Iterator[int]:
    for controller, file in (("", "memory.max"), ("memory", "memory.limit_in_bytes")):
        for group in _cgroups(root, controller):
            if (text := _text_of(group / file)).isdigit():
                yield int(text)


def _cpu_quotas(root: Path) -> Iterator[int]:
    """A group may run for its quota of microseconds in each period. With none, it says max or -1."""
    for controller, files in (("", ["cpu.max"]), ("cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"])):
        for group in _cgroups(root, controller):
            if found := re.fullmatch(r"([1-9]\d*) ([1-9]\d*)", " ".join(_text_of(group / file) for file in files)):
                yield math.ceil(int(found[1]) / int(found[2]))


def _cgroups(root: Path, controller: str) -> list[Path]:
    """The directories of our control group and of each one above it. Version 2 of cgroups has the controller "".

    A container may see its own group as the top of the tree, so some of them may be missing. Controllers that share
    a tree may be mounted under all their names, as in cpu,cpuacct.
    """
    groups = [line.split(":", 2) for line in _text_of(root / "proc/self/cgroup").splitlines()]
    shared, path = next(
        ((kinds, path) for _, kinds, path in groups if controller in kinds.split(",")), (controller, "")
    )
    own = PurePosixPath(path.lstrip("/"))
    return [root / "sys/fs/cgroup" / tree / group for tree in {controller, shared} for group in (own, *own.parents)]


def _text_of(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes()).strip()
    except OSError:
        return ""


@contextmanager
def watching(
    max_memory: int | str | Budget | None = None,
    time_limit: float | None = None,
    on_progress: Callable[[str, float | None], None] | None = None,
    threads: int | None = None,
    stop: threading.Event | None = None,
) -> Iterator[Watch]:
    """Put the enclosed work under limits. What is not given comes from the enclosing watch."""
    outer = _watch.get()
    watch = replace(outer) if outer else Watch(Budget(_default_memory()))
    if max_memory is not None:
        watch.budget = max_memory if isinstance(max_memory, Budget) else Budget(_bytes_in(max_memory))
    if time_limit is not None:
        if not isinstance(time_limit, numbers.Real) or not time_limit > 0:
            raise InputError(f"time_limit must be a positive number of seconds, not {quoted(time_limit)}")
        if (deadline := time.monotonic() + time_limit) < watch.deadline:
            watch.time_limit, watch.deadline = time_limit, deadline
    if threads is not None:
        if isinstance(threads, bool) or not isinstance(threads, numbers.Integral) or not 1 <= threads <= MAX_THREADS:
            raise InputError(f"threads must be a whole number, from 1 to {MAX_THREADS:,}, not {quoted(threads)}")
        watch.threads = int(threads)
    watch.on_progress, watch.stop = on_progress or watch.on_progress, stop or watch.stop
    token = _watch.set(watch)
    try:
        yield watch
    except MemoryError as error:
        if isinstance(error, MemoryLimitError):
            raise
        raise MemoryLimitError(f"the machine ran out of memory {watch.advice('free some')}") from None
    finally:
        _watch.reset(token)


def current_budget() -> Budget:
    watch = _watch.get()
    return watch.budget if watch else Budget(_default_memory())


def current_threads() -> int:
    """By default, one for each core that this process may use, within its container's CPU quota."""
    if (watch := _watch.get()) and watch.threads:
        return watch.threads
    return min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, _cpu_quota())


def checkpoint() -> None:
    """Raise if the time is up, or the work was cancelled. The kernel calls this from its long loops."""
    watch = _watch.get()
    if watch and watch.stop and watch.stop.is_set():
        raise StoppedError
    if watch and time.monotonic() > watch.deadline:
        raise TimeLimitError(f"the time limit of {watch.time_limit:g} s was reached {watch.advice('raise the limit')}")


def has_time_limit() -> bool:
    watch = _watch.get()
    return watch is not None and watch.deadline < math.inf


def lift_time_limit() -> None:
    """For the rest of the innermost watch, so that what was found in time can be told."""
    if watch := _watch.get():
        watch.deadline = math.inf


def progress(stage: str, fraction: float | None = None) -> None:
    """Say what is being done, in words that can follow "while"."""
    if watch := _watch.get():
        watch.stage = stage
        if watch.on_progress:
            watch.on_progress(stage, fraction)
        checkpoint()


class Pace:
    """Of work that comes in equal steps."""

    def __init__(self, steps: int) -> None:
        self._steps, self._first = steps, (0, 0.0)

    def time_left(self, done: int) -> str:
        """To follow other words, once the steps that were timed have taken a second."""
        if not self._first[1]:
            self._first = done, time.monotonic()
        if (taken := time.monotonic() - self._first[1]) < 1 or done == self._first[0]:
            return ""
        left = taken * (self._steps - done) / (done - self._first[0])
        return f", about {left:.0f} s left" if left < 100 else f", about {left / 60:,.0f} min left"


def out_of_memory() -> MemoryLimitError:
    watch = _watch.get() or Watch(current_budget(), stage="working")
    limit = f"{watch.budget.limit / 1e6:,.6g} MB"
    return MemoryLimitError(f"the memory limit of {limit} was reached {watch.advice('raise the limit')}")


@contextmanager
def reserving(size: int) -> Iterator[None]:
    """Charge the budget for the temporary arrays of the enclosed work."""
    budget, size = current_budget(), min(size, 2**62)
    budget.charge(size)
    try:
        yield
    finally:
        budget.refund(size)


def held_by(owner: object, size: int) -> None:
    """Charge the budget for as long as the owner lives."""
    budget = current_budget()
    budget.charge(size)
    weakref.finalize(owner, budget.refund, size)


def zeros(*shape: int) -> NDArray[np.float64]:
    """An array that is charged to the budget."""
    with reserving(8 * math.prod(shape)):
        array = np.zeros(shape)
    held_by(array, array.nbytes)
    return array
