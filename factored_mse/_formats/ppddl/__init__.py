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
    text: str, path: PathLike, instance: PathLike | None, *, discount: float | None = None, horizon: int | None = None
) -> Model:
    """`text` is that of `path`. Between them, the two files hold a domain and a problem."""
    files = [forms(text, str(path))]
    if instance is not None:
        files.append(forms(read_text(instance), str(instance)))
    return translated(task_of(files), discount, horizon)
