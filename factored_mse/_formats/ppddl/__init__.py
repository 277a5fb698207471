"""PPDDL (docs/ppddl.md): Younes and Littman, "PPDDL1.0", technical report CMU-CS-04-167, 2004."""

import re

from ..._model.model import Model
from ..files import PathLike, read_text
from .brackets import forms
from .definitions import task_of
from .translation import translated

__all__ = ["is_ppddl", "read_ppddl"]

_BLANK = r"(?:[\s\ufeff]|;[^\r\n]*+)*+"
_OPENING = re.compile(rf"{_BLANK}\({_BLANK}(?:define|in-package)(?![\w-])", re.IGNORECASE)


def is_ppddl(text: str) -> bool:
    """Whether the first thing outside comments opens a definition."""
    return _OPENING.match(text) is not None


def read_ppddl(
    path: PathLike, instance: PathLike | None, *, discount: float | None, horizon: int | None, ends: bool
) -> Model:
    """Between them, the two files hold a domain and a problem.

    `ends` says that the caller will add a goal, in place of the problem's own and its reward.
    """
    files = [forms(read_text(each), str(each)) for each in (path, instance) if each is not None]
    return translated(task_of(files), discount, horizon, ends)
