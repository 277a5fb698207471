"""The saved form of a solution: an .npz archive of plain arrays, one of which is a JSON header."""

import json
import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from .._errors import InputError, LimitError
from .._formats.files import PathLike, writing
from .._formats.packed import Arrays, pack_diagrams, pack_model, unpack_diagrams, unpack_model
from .._limits import MAX_FILE_BYTES, require_within, reserving, zeros
from .._model.model import Model
from .._solving.backup import Compiler
from .._solving.bellman import Bellman
from .._solving.dynamics import Dynamics
from .._solving.value_iteration import Settings, Values
from . import options

FORMAT, VERSION = "factored-mse", 1

_MAX_BYTES = 16 * MAX_FILE_BYTES
_DAMAGE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RuntimeError, EOFError, OSError)


def packed(model: Model, solved: tuple[Values, Settings] | None = None) -> Arrays:
    """Only values are kept. Circuits are compiled again on opening, so they are free to change between releases."""
    header, arrays = pack_model(model)
    header = {"format": FORMAT, "model": header}
    if solved:
        values, settings = solved
        manager = values.bellman.dynamics.manager
        arrays |= pack_diagrams("blocks", manager, [values.bellman.blocks.labels]) | {"values": values.vectors}
        header["solution"] = {
            "order": manager.order,
            "epsilon": settings.epsilon,
            "max_iterations": settings.max_iterations,
            "error": values.error,
            "precision": values.precision,
            "converged": values.converged,
            "iterations": values.iterations,
        }
    return arrays | {
        "format_version": np.array(VERSION),
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
    }


def unpacked_model(arrays: Arrays, source: object) -> Model:
    with _blaming(source):
        return unpack_model(_header(arrays, source)["model"], arrays)


def unpacked_values(model: Model, arrays: Arrays, source: object) -> tuple[Values, Settings]:
    with _blaming(source):
        header, vectors = _header(arrays, source)["solution"], arrays["values"].astype(np.float64, casting="equiv")
        dynamics = Dynamics(model, header["order"])
        (labels,) = unpack_diagrams("blocks", dynamics.manager, arrays)
        states, rows = labels.minimum(1), 1 if model.horizon is None else min(model.horizon, header["iterations"]) + 1
        if vectors.ndim != 2 or len(vectors) != rows or not np.abs(vectors).max() < 1e305:
            raise ValueError("the values have the wrong form")
        if not np.array_equal(np.union1d(labels.leaves(), [0]), np.arange(vectors.shape[1] + 1)):
            raise ValueError("the blocks do not match the values")
        if dynamics.reachable(states) != states:
            raise ValueError("the saved states lead to others")
        if not 0 <= header["error"] <= header["precision"] < math.inf:
            raise ValueError("the error bound is not a number")
        bellman = Bellman.on(dynamics, labels, Compiler(dynamics.transitions, states))
        _, ours, saved = bellman.blocks.refined([labels])
        renumbered = zeros(rows, bellman.blocks.size)
        renumbered[:, ours] = vectors[:, saved[:, 0].astype(int) - 1]
        iterations = options.whole(header["iterations"], "iterations", 0)
        values = Values(
            bellman,
            renumbered,
            float(header["error"]),
            float(header["precision"]),
            header["converged"] is True,
            iterations,
        )
        return values, options.settings(header["epsilon"], header["max_iterations"])


def write(path: PathLike, arrays: Arrays) -> None:
    with writing(path) as file:
        np.savez_compressed(file, **arrays)


def is_saved(path: PathLike) -> bool:
    """Whether the file starts as a zip archive does. One that cannot be opened is left for the reader to report."""
    try:
        if not Path(path).is_file():
            return False
        with open(path, "rb") as file:
            return file.read(4) == b"PK\x03\x04"
    except OSError:
        return False


def read(path: PathLike) -> Arrays:
    if not is_saved(path):
        raise InputError(f"{path}: this is not a saved solution" if Path(path).exists() else f"{path}: no such file")
    with _blaming(path), open(path, "rb") as file, np.load(file, allow_pickle=False) as archive:
        size = sum(member.file_size for member in archive.zip.infolist())
        require_within(size, _MAX_BYTES, f"{path}: the number of bytes unpacked")
        with reserving(2 * size):
            if archive.zip.testzip() is not None:
                raise ValueError("a checksum is wrong")
            return dict(archive)


def _header(arrays: Arrays, source: object) -> dict[str, Any]:
    if "format_version" not in arrays:
        raise _Unreadable(f"{source}: this archive is not a solution saved by factored-mse")
    if (version := int(arrays["format_version"])) > VERSION:
        raise _Unreadable(
            f"{source}: saved in format {version}, which is newer than this release's {VERSION}; upgrade factored-mse"
        )
    header: dict[str, Any] = json.loads(arrays["header"].tobytes())
    if version != VERSION or header["format"] != FORMAT:
        raise ValueError("the format is unknown")
    return header


class _Unreadable(InputError):
    """Sound, but not for this release."""


@contextmanager
def _blaming(source: object) -> Iterator[None]:
    try:
        yield
    except (LimitError, _Unreadable):
        raise
    except (*_DAMAGE, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        detail = f"it lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0][:200]
        raise InputError(f"{source}: the saved solution is damaged or cut short ({detail})") from None
