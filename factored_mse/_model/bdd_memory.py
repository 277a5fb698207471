"""A `dd` manager's memory, inside the memory limit."""

import re
import sys
import threading
import warnings
from typing import Any

from .._limits import current_budget, held_by, out_of_memory

_CUDD_STOPPED = re.compile("`NULL` pointer|out of memory|(cofactor|compose) failed")
"""`dd` has no exception of its own for this."""
_BYTES_A_PYTHON_NODE = 400
"""In `dd.autoref`, with its entries in the tables of nodes, references and results."""


class MeteredLock:
    """The lock to hold while using a manager. What the manager grows by is charged to the budget in force.

    CUDD also stops itself as soon as it needs more than the budget has left. `dd.autoref` is only measured afterwards.
    """

    def __init__(self, bdd: Any) -> None:
        self._bdd, self._lock, self._depth = bdd, threading.RLock(), 0
        self._is_cudd = "max_memory" in bdd.configure()
        self._scale, self._bytes = self._scale_now(), self._bytes_now()

    def __enter__(self) -> None:
        self._lock.acquire()
        self._depth += 1
        if self._depth == 1 and self._is_cudd:
            budget = current_budget()
            self._bdd.configure(max_memory=self._bytes + budget.limit - budget.used)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if self._depth == 1:
                self._settle(error)
        finally:
            self._depth -= 1
            self._lock.release()

    def _settle(self, error: BaseException | None) -> None:
        if self._is_cudd:
            self._bdd.configure(max_memory=sys.maxsize)  # users combine sets outside any limit
        before, self._scale = self._scale, self._scale_now()
        if type(error) in (ValueError, RuntimeError) and _CUDD_STOPPED.search(str(error)):
            raise out_of_memory() from None
        if error is None and self._scale != before and (growth := self._bytes_now() - self._bytes) > 0:
            held_by(self, growth)
            self._bytes += growth

    def _scale_now(self) -> int:
        """A number that changes when the tables grow. Unlike CUDD's statistics, it is read without scanning them."""
        return int(self._bdd.configure()["max_cache_soft"]) if self._is_cudd else len(self._bdd) >> 10

    def _bytes_now(self) -> int:
        if not self._is_cudd:
            return _BYTES_A_PYTHON_NODE * len(self._bdd)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Changed in `dd`")
            return int(self._bdd.statistics()["mem"])
