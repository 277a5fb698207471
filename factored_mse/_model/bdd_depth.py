"""Room for `dd`, which recurses once for each bit: CUDD on the thread's stack, and `dd.autoref` in Python."""

import contextvars
import functools
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from .._kernel import with_stack

_STACK_PER_BIT = 256
_SHALLOW_BITS = 200
"""This many calls fit any stack, and Python's usual limit."""

_changing_limit = threading.Lock()


class _UsesBdd(Protocol):
    bdd: Any
    lock: Any


_Self = TypeVar("_Self", bound=_UsesBdd)
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def recursing(
    method: Callable[Concatenate[_Self, _Arguments], _Result],
) -> Callable[Concatenate[_Self, _Arguments], _Result]:
    """Run a method under its object's lock, with room for `dd`.

    It may run on a spare thread while the caller holds the lock, so it must not call another such method.
    """

    @functools.wraps(method)
    def with_room(self: _Self, /, *arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        work, bits = functools.partial(method, self, *arguments, **options), len(self.bdd.vars)
        with self.lock:
            if bits <= _SHALLOW_BITS:
                return work()
            if type(self.bdd).__module__ == "dd.cudd":
                return with_stack(_STACK_PER_BIT * bits, functools.partial(contextvars.copy_context().run, work))
            with _more_calls(bits):
                return work()

    return with_room


@contextmanager
def _more_calls(count: int) -> Iterator[None]:
    """Python's limit belongs to the process, so each thread adds its own need and later takes it away."""
    with _changing_limit:
        sys.setrecursionlimit(sys.getrecursionlimit() + count)
    try:
        yield
    finally:
        with _changing_limit:
            sys.setrecursionlimit(sys.getrecursionlimit() - count)
