"""The discrete MDPs of RDDL (docs/rddl.md). pyRDDLGym is slow to import, so only reading a model imports it."""

import re

from ..._limits import progress
from ..._model.model import Model
from ..files import PathLike
from .extra import import_pyrddlgym

__all__ = ["is_rddl", "read_rddl"]

_FIRST_WORD = re.compile(r"(?:[\s\ufeff]|//[^\r\n]*+)*+(?:domain|non-fluents|instance)(?![\w-])")


def is_rddl(text: str) -> bool:
    """Whether the first word outside comments opens a block of RDDL."""
    return _FIRST_WORD.match(text) is not None


def read_rddl(
    domain: PathLike, instance: PathLike | None, *, discount: float | None = None, horizon: int | None = None
) -> Model:
    """Without `instance`, the one file holds every block. `discount` and `horizon` replace the instance's."""
    progress(f"reading {domain}")
    import_pyrddlgym()
    from .translation import translated

    return translated([domain] if instance is None else [domain, instance], discount, horizon)
