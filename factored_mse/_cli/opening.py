"""From a command's options to its job."""

import os
import re
from typing import Any

from .._api.job import Job, SolverOptions, Source
from .._errors import InputError, quoted

Options = dict[str, Any]


def source(options: Options) -> Source:
    return Source(options["file"], options["instance"], options["discount"], options["horizon"])


def job(options: Options) -> Job:
    state = _state(options.get("state", ()))
    solver = SolverOptions(options["engine"], options["epsilon"], options["max_iterations"], options["all_states"])
    return Job(source(options), solver, state)


def refuse_overwriting(options: Options, out: str | None) -> None:
    """Output never replaces an input, whose comments or values would be lost."""
    for given in filter(None, map(options.get, ("file", "instance", "phrases", "policy"))):
        if out is not None and os.path.exists(out) and os.path.exists(given) and os.path.samefile(given, out):
            raise InputError(f"{out}: this is also an input, which would be lost; choose another name")


def _state(given: tuple[str, ...]) -> dict[str, str]:
    """Commas part the assignments, except within the brackets of a name such as at(x1,y2)."""
    state: dict[str, str] = {}
    for item in re.findall(r"(?:\([^()]*\)|[^,])+", ",".join(given)):
        variable, equals, value = (part.strip() for part in item.partition("="))
        if not (variable and equals and value):
            raise InputError(f"--state: expected VARIABLE=VALUE, found {quoted(item.strip())}")
        if state.setdefault(variable, value) != value:
            raise InputError(f"--state gives {variable} two values")
    return state
