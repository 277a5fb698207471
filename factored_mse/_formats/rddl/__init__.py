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
    domain: PathLike,
    instance: PathLike | None,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    ends: bool = False,
) -> Model:
    """Without `instance`, the one file holds every block. `discount` and `horizon` replace the instance's.

    `ends` says that the caller will add a goal, so a discount of 1 needs no horizon. The model then has a goal, if
    only one that no state meets.
    """
    progress(f"reading {domain}")
    import_pyrddlgym()
    from .translation import translated

    return translated([domain] if instance is None else [domain, instance], discount, horizon, ends)
