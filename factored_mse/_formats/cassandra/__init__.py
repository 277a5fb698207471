"""Cassandra's .pomdp format, which pomdp-solve reads (docs/pomdp-files.md)."""

import re

from ..._errors import warn
from ..._limits import reserving
from ..._model.model import Model
from .header import header_of
from .statements import tables_of
from .tokens import TokenList
from .translation import translated

__all__ = ["is_cassandra", "parse_cassandra"]

_OPENING = re.compile(
    r"(?:\s|#[^\r\n]*+)*+(?:discount|values|states|actions|observations|start(?:\s+(?:in|ex)clude)?|[TOR])\s*:"
)
_BYTES_A_CHARACTER = 24


def is_cassandra(text: str) -> bool:
    """Whether the first thing outside comments is one of the format's keywords, with its colon."""
    return _OPENING.match(text) is not None


def parse_cassandra(text: str, source: str, *, discount: float | None, horizon: int | None, ends: bool) -> Model:
    """The arguments are as for `parse_spudd`."""
    notes: list[str] = []
    with reserving(_BYTES_A_CHARACTER * len(text)):
        tokens = TokenList(text, source)
        header = header_of(tokens, discount, horizon, ends, notes)
        model = translated(tokens, header, tables_of(tokens, header), notes)
    for note in notes:
        warn(note)
    return model
