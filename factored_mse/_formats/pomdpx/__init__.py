"""POMDPX, the XML format of APPL (docs/pomdp-files.md)."""

import re

from ..._errors import warn
from ..._limits import reserving
from ..._model.model import Model
from .elements import root_of
from .translation import translated

__all__ = ["is_pomdpx", "parse_pomdpx"]

_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?\s*+<")
_BYTES_A_CHARACTER = 24


def is_pomdpx(data: bytes) -> bool:
    """Whether it opens as XML does, which no other format of ours can."""
    return _OPENING.match(data) is not None


def parse_pomdpx(data: bytes, source: str, *, discount: float | None, horizon: int | None, ends: bool) -> Model:
    """It takes bytes, since XML names its own encoding. The other arguments are as for `parse_spudd`."""
    notes: list[str] = []
    with reserving(_BYTES_A_CHARACTER * len(data)):
        model = translated(root_of(data, source), discount, horizon, ends, notes)
    for note in notes:
        warn(note)
    return model
