"""One base exception, and a subclass for each thing that a caller handles differently."""

import difflib
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class Error(Exception):
    """The base of every exception that this package raises on purpose."""

    def __str__(self) -> str:
        return escaped(super().__str__())


class InputError(Error, ValueError):
    """A name, state, option or file that cannot be used."""


class ParseError(InputError):
    """Text that does not follow its format. The message gives the place."""


class ModelError(InputError):
    """A model that is well written but is not an MDP that we can solve."""


class LimitError(Error):
    """The work would pass a limit on size, memory or time."""


class MemoryLimitError(LimitError, MemoryError):
    """The work needs more than `max_memory`."""


class TimeLimitError(LimitError, TimeoutError):
    """The work took longer than `time_limit`."""


class ModelWarning(UserWarning):
    """A model was read in a way that its author may not have meant."""

    def __str__(self) -> str:
        return escaped(super().__str__())


class StoppedError(Exception):
    """Whoever asked for the work has cancelled it. It is no `Error`, so nothing takes it for a limit to work around."""


class HopelessError(Exception):
    """The kernel has stopped work that was on course to take this many bytes."""

    def __init__(self, size: float) -> None:
        self.size = size


class OutOfWorkError(Exception):
    """The kernel took the steps that it was allowed. Its caller catches this."""


class ScanError(Exception):
    """The kernel's report of bad SPUDD, which the reader words as a `ParseError`."""

    def __init__(self, kind: str, offset: int, found: str, variable: int) -> None:
        self.kind, self.offset, self.found, self.variable = kind, offset, found, variable


def escaped(text: str) -> str:
    """Lines in which nothing, such as the name of a file, can send codes to a terminal."""
    return re.sub(r"[^\n\t -~\u200c\u200d]", lambda found: repr(found[0])[1:-1], text)


def warn(message: str) -> None:
    """Issue a `ModelWarning` from the caller's own line, however deep in the package this is."""
    frame, level = sys._getframe(), 1
    while frame.f_back and str(frame.f_globals.get("__package__")).partition(".")[0] == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ModelWarning, stacklevel=level)


def quoted(name: object) -> str:
    """A user's text, safe to print and short enough to read."""
    text = repr(name)
    return text if len(text) <= 80 else f"{text[:76]}...{text[-1]}"


def suggestion(name: object, choices: Iterable[str]) -> str:
    """The end of a message about an unknown name: the near matches, or else the first few choices."""
    known = list(choices)
    by_lower_case = {choice.lower(): choice for choice in known}
    if near := difflib.get_close_matches(str(name).lower()[:200], by_lower_case, n=3):
        return "; did you mean " + " or ".join(quoted(by_lower_case[match]) for match in near) + "?"
    more = f" and {len(known) - 8} more" if len(known) > 8 else ""
    return f"; the choices are {', '.join(map(quoted, known[:8]))}{more}" if known else ""


@contextmanager
def blaming(place: object) -> Iterator[None]:
    """Put the place in front of any error about the input."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None
