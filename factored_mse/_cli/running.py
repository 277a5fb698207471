"""What surrounds every command: limits, the progress bar, warnings and exit codes."""

import json
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from .._api.explanation import Report
from .._errors import Error, LimitError, ModelWarning
from .._limits import watching

BAD_INPUT, LIMIT_REACHED, INTERRUPTED = 2, 3, 130


class _ProgressBar:
    """Appears on a terminal once the work has taken a second."""

    def __init__(self) -> None:
        self._due = time.monotonic() + 1 if sys.stderr.isatty() else float("inf")
        self._bar: Any = None

    def show(self, stage: str, fraction: float | None) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + 0.1
        if self._bar is None:
            from tqdm import tqdm

            self._bar = tqdm(total=1.0, leave=False, dynamic_ncols=True, bar_format="|{bar:20}| {elapsed} {desc}")
        self._bar.n = fraction or 0.0
        self._bar.set_description_str(stage)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


@contextmanager
def running(max_memory: str | None, time_limit: float | None) -> Iterator[None]:
    bar = _ProgressBar()

    def tell(kind: str, message: object) -> None:
        bar.close()
        click.echo(f"{kind}: {message}", err=True)

    try:
        with warnings.catch_warnings(), watching(max_memory, time_limit, bar.show):
            warnings.simplefilter("always", ModelWarning)
            warnings.showwarning = lambda message, *_, **__: tell("warning", message)
            yield
    except Error as error:
        tell("error", error)
        sys.exit(LIMIT_REACHED if isinstance(error, LimitError) else BAD_INPUT)
    except KeyboardInterrupt:
        tell("error", "interrupted")
        sys.exit(INTERRUPTED)
    finally:
        bar.close()


def rendered(report: Report, as_json: bool) -> str:
    sys.set_int_max_str_digits(0)  # a count of states can have thousands of digits
    return json.dumps(report.to_dict(), indent=2, allow_nan=False) if as_json else str(report)
