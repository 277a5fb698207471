"""Opening a model, whatever its format, and opening a saved solution."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

from .._errors import InputError, quoted
from .._formats.arrays import model_from_arrays
from .._formats.files import PathLike, read_text
from .._formats.rddl import is_rddl, read_rddl
from .._formats.spudd_reader import parse_spudd
from .._limits import progress, watching
from . import saved
from .examples import example
from .mdp import MDP
from .solution import Solution, opened

EXAMPLE = "example:"


def load(
    path: PathLike,
    *,
    instance: PathLike | None = None,
    discount: float | None = None,
    horizon: int | None = None,
    max_memory: int | str | None = None,
    time_limit: float | None = None,
) -> MDP:
    """Read a SPUDD file, an RDDL domain with its `instance`, `example:NAME`, or a saved solution's model.

    Files may be gzipped. `discount` and `horizon` replace the model's own. Raises InputError (ParseError or
    ModelError, if the file could be read) or LimitError.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"load takes a path, not {quoted(path)}")
    with watching(max_memory, time_limit):
        progress(f"reading {path}")
        is_example = isinstance(path, str) and path.startswith(EXAMPLE)
        if instance is not None:
            if is_example or saved.is_saved(path):
                raise InputError(f"{path}: only an RDDL domain takes an instance")
            return MDP(read_rddl(path, instance, discount=discount, horizon=horizon))
        if is_example:
            model = example(str(path).removeprefix(EXAMPLE))._model
        elif saved.is_saved(path):
            model = saved.unpacked_model(saved.read(path), path)
        elif is_rddl(text := read_text(path)):
            return MDP(read_rddl(path, None, discount=discount, horizon=horizon))
        else:
            return MDP(parse_spudd(text, str(path), discount=discount, horizon=horizon))
        changes: dict[str, Any] = {"discount": discount, "horizon": horizon}
        return MDP(dataclasses.replace(model, **{key: value for key, value in changes.items() if value is not None}))


def load_solution(path: PathLike, *, max_memory: int | str | None = None, time_limit: float | None = None) -> Solution:
    """Open what `Solution.save` wrote, without solving again. Raises InputError if it is damaged or too new."""
    with watching(max_memory, time_limit):
        progress(f"opening {path}")
        return opened(saved.read(path), path, time_limit)


def from_arrays(
    transitions: Any,
    rewards: Any,
    *,
    discount: float,
    horizon: int | None = None,
    states: Sequence[str] | None = None,
    actions: Sequence[str] | None = None,
    start: Any = None,
    max_memory: int | str | None = None,
    time_limit: float | None = None,
) -> MDP:
    """A flat MDP in pymdptoolbox's convention, dense or sparse, with one variable named "state" (docs/arrays.md)."""
    with watching(max_memory, time_limit):
        return MDP(
            model_from_arrays(
                transitions, rewards, discount=discount, horizon=horizon, states=states, actions=actions, start=start
            )
        )
