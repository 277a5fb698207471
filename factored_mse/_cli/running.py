"""What surrounds every command: limits, the progress bar, warnings and exit codes."""

import io
import json
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from factored_mse import Error, LimitError, ModelWarning, Report, limits

from .. import _interrupts
from .._errors import escaped

BAD_INPUT, LIMIT_REACHED = 2, 3


class Commands(click.Group):
    """Whatever a command prints, its terminal can show."""

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            if escaped(message := error.format_message()) == message:
                raise
            raise click.UsageError(escaped(message), error.ctx) from None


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
        self._bar.set_description_str(escaped(stage))

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


@contextmanager
def running(options: dict[str, Any]) -> Iterator[None]:
    bar, given = _ProgressBar(), {key: options.get(key) for key in ("max_memory", "time_limit", "threads")}

    def tell(kind: str, message: object) -> None:
        bar.close()
        click.echo(escaped(f"{kind}: {message}"), err=True)

    try:
        _interrupts.raise_as_usual()
        with warnings.catch_warnings(), limits(progress=bar.show, **given):
            warnings.simplefilter("always", ModelWarning)
            warnings.showwarning = lambda message, *_, **__: tell("warning", message)
            yield
    except (Exception, KeyboardInterrupt) as error:
        if _interrupts.caused(error):
            tell("error", "interrupted")
            sys.exit(_interrupts.INTERRUPTED)
        if not isinstance(error, Error):
            raise
        tell("error", error)
        sys.exit(LIMIT_REACHED if isinstance(error, LimitError) else BAD_INPUT)
    finally:
        bar.close()


def rendered(report: Report, as_json: bool) -> str:
    sys.set_int_max_str_digits(0)  # a count of states can have thousands of digits
    return json.dumps(report.to_dict(), indent=2, allow_nan=False) if as_json else escaped(str(report))
