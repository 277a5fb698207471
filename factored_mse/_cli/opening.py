"""From a command's options to its job."""

import dataclasses
import itertools
import os
from typing import Any

from .._api.job import Job, ModelFile, SolverOptions
from .._errors import InputError, quoted

Options = dict[str, Any]


def source(options: Options) -> ModelFile:
    return ModelFile(
        options["file"],
        options["instance"],
        options["discount"],
        options["horizon"],
        options["goal"],
        _weights(options["weight"]),
        options.get("phrases"),
    )


def job(options: Options) -> Job:
    solver = SolverOptions(**{field.name: options[field.name] for field in dataclasses.fields(SolverOptions)})
    return Job(source(options), solver, ",".join(options.get("state", ())))


def refuse_overwriting(options: Options, *outputs: str | None) -> None:
    """Output never replaces an input, whose comments or values would be lost."""
    inputs = filter(None, map(options.get, ("file", "instance", "phrases", "policy")))
    for given, out in itertools.product(inputs, filter(None, outputs)):
        if os.path.exists(out) and os.path.exists(given) and os.path.samefile(given, out):
            raise InputError(f"{out}: this is also an input, which would be lost; choose another name")


def _weights(given: tuple[str, ...]) -> dict[str, float]:
    weights: dict[str, float] = {}
    for item in given:
        topic, _, number = (part.strip() for part in item.rpartition("="))
        try:
            weight = float(number if topic else "")
        except ValueError:
            raise InputError(f"--weight: expected TOPIC=NUMBER, found {quoted(item)}") from None
        if weights.setdefault(topic, weight) is not weight:
            raise InputError(f"--weight gives {quoted(topic)} twice")
    return weights
