"""The saved form of a solution: an .npz archive of plain arrays, one of which is a JSON header."""

import json
import math
import operator
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._compile.assembly import REWEIGHTED, weight_caveats
from .._diagrams import Add, Floats
from .._errors import InputError, LimitError
from .._limits import MAX_FILE_BYTES, require_within, reserving
from .._model.dynamics import Dynamics, dynamics_of
from .._model.model import Model
from .._options import whole
from .files import PathLike, writing
from .packed import Arrays, pack_diagrams, pack_model, unpack_diagrams, unpack_model

FORMAT, VERSION = "factored-mse", 3

_MAX_BYTES = 16 * MAX_FILE_BYTES
_DAMAGE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RuntimeError, EOFError, OSError)


class SavedValues(NamedTuple):
    """Only values are kept. An engine builds its operator again on opening, so that is free to change."""

    dynamics: Dynamics
    labels: Add
    """1 + the number of each solved state's block, and 0 elsewhere."""
    layers: list[Add]
    """Where a short horizon confined the solve: the states within 0, 1, ... steps of its start."""
    vectors: Floats
    """By steps left and block. Of so many `steps`, only the multiples of `stride` and the last two have a row."""
    steps: int
    stride: int
    engine: str
    asked_for: str
    """The engine option, which may have left the choice open."""
    all_states: bool
    epsilon: float
    max_iterations: int | None
    value_error: float
    error_bound: float
    converged: bool
    iterations: int


class SavedObjective(NamedTuple):
    """The options of a goal problem. The model is saved as it was given."""

    objective: str | None = None
    dead_end_cost: float | None = None
    by_probability: bool = False
    gives_up: bool = False


def packed(model: Model, values: SavedValues | None = None, objective: SavedObjective | None = None) -> Arrays:
    header, arrays = pack_model(model)
    header = {"format": FORMAT, "model": header}
    if values:
        manager = values.dynamics.manager
        arrays |= pack_diagrams("blocks", manager, [values.labels, *values.layers]) | {"values": values.vectors}
        header["solution"] = {
            "order": manager.order,
            "stride": values.stride,
            "engine": values.engine,
            "asked_for": values.asked_for,
            "all_states": values.all_states,
            "epsilon": values.epsilon,
            "max_iterations": values.max_iterations,
            "value_error": values.value_error,
            "error_bound": values.error_bound,
            "converged": values.converged,
            "iterations": values.iterations,
            "goal": (objective or SavedObjective())._asdict(),
        }
    return arrays | {
        "format_version": np.array(VERSION),
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
    }


def further_header(kind: str, header: dict[str, Any]) -> Arrays:
    """A second header: that of the "beliefs" of a model with observations, or of a fitted "plan"."""
    return {f"header_of_{kind}": np.frombuffer(json.dumps(header).encode(), np.uint8)}


def further(kind: str, arrays: Arrays) -> dict[str, Any]:
    return dict(json.loads(arrays[f"header_of_{kind}"].tobytes()))


def holds_a_plan(arrays: Arrays) -> bool:
    return "header_of_plan" in arrays


def unpacked_model(arrays: Arrays, source: object, *, as_solved: bool = False) -> Model:
    """`as_solved` gives the model that the saved values are of: before version 3, no run paid on in a dead end."""
    with opening(source):
        header = _header(arrays, source)
        if as_solved and header.get("free_dead_ends"):
            header["model"]["unit_costs"] = False
        return unpack_model(header["model"], arrays)


def unpacked_objective(arrays: Arrays, source: object) -> SavedObjective:
    with opening(source):
        return SavedObjective(**_header(arrays, source)["solution"].get("goal", {}))


def unpacked_values(model: Model, arrays: Arrays, source: object) -> SavedValues:
    with opening(source):
        header, vectors = _header(arrays, source)["solution"], arrays["values"].astype(np.float64, casting="equiv")
        dynamics, horizon = dynamics_of(model, header["order"]), model.timing.horizon
        labels, *layers = unpack_diagrams("blocks", dynamics.manager, arrays)
        states, iterations = labels.minimum(1), whole(header["iterations"], "iterations", 0)
        rows = 1 if horizon is None else min(horizon, iterations) + 1
        if vectors.ndim != 2 or not np.abs(vectors).max() < 1e305:
            raise ValueError("the values have the wrong form")
        if not np.array_equal(np.union1d(labels.leaves(), [0]), np.arange(vectors.shape[1] + 1)):
            raise ValueError("the blocks do not match the values")
        closed = not layers and dynamics.reachable(states) == states
        if not closed and (
            layers[-1:] != [states] or any(b != a | dynamics.successors(a) for a, b in pairwise(layers))
        ):
            raise ValueError("the saved states lead to others")
        if not 0 <= header["value_error"] <= header["error_bound"] < math.inf:
            raise ValueError("the error bound is not a number")
        return SavedValues(
            dynamics,
            labels,
            layers,
            vectors,
            rows,
            whole(header["stride"], "stride", 1),
            header["engine"],
            header["asked_for"],
            header["all_states"] is True,
            header["epsilon"],
            header["max_iterations"],
            float(header["value_error"]),
            float(header["error_bound"]),
            header["converged"] is True,
            iterations,
        )


def write(path: PathLike, arrays: Arrays) -> None:
    """As `np.savez_compressed` does, but in older versions that leaves the archive open when a write fails."""
    with writing(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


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
    with opening(path), open(path, "rb") as file, np.load(file, allow_pickle=False) as archive:
        size = sum(member.file_size for member in archive.zip.infolist())
        require_within(size, _MAX_BYTES, f"{path}: the number of bytes unpacked")
        with reserving(2 * size):
            if archive.zip.testzip() is not None:
                raise ValueError("a checksum is wrong")
            return dict(archive)


def _header(arrays: Arrays, source: object) -> dict[str, Any]:
    if "format_version" not in arrays:
        raise _Unreadable(f"{source}: this archive is not a solution saved by factored-mse")
    if (version := operator.index(arrays["format_version"])) > VERSION:
        raise _Unreadable(
            f"{source}: saved in format {version}, which is newer than this release's {VERSION}; upgrade factored-mse"
        )
    header: dict[str, Any] = json.loads(arrays["header"].tobytes())
    if version < 1 or header["format"] != FORMAT:
        raise ValueError("the format is unknown")
    for migrate in (_from_version_1, _from_version_2)[version - 1 :]:
        header = migrate(header)
    return header


def _from_version_1(header: dict[str, Any]) -> dict[str, Any]:
    header["model"] |= {"caveats": [], "integers": []}
    for action in header["model"]["actions"]:
        action["preconditions"] = [(action["allowed"], None)]
    if solution := header.get("solution"):
        solution |= {"engine": "compiled", "asked_for": "auto", "stride": 1, "all_states": False}
        solution |= {"value_error": solution["error"], "error_bound": solution["precision"]}
    return header


def _from_version_2(header: dict[str, Any]) -> dict[str, Any]:
    """Its caveats tell what it had no keys for. A weight that no term bears the name of was never applied."""
    model, weights = header["model"], dict[str, float]()
    terms = [*model["reward"], *(term for action in model["actions"] for term in action["cost"])]
    labels, caveats = {label for term in terms for label in term[1:]}, []
    for caveat in model["caveats"]:
        if not caveat.startswith(REWEIGHTED):
            caveats.append(caveat)
            continue
        for name, weight in re.findall(r"(.+?) by ([0-9.e+-]+)(?:, |\.$)", caveat.removeprefix(REWEIGHTED)):
            weights |= {name: weights.get(name, 1.0) * float(weight)} if name in labels else {}
    model |= {"weights": weights, "caveats": caveats + weight_caveats(weights)}
    model["metric"] = "reward" if "goal reward" in labels else None
    model["unit_costs"] = any("so each action costs 1" in caveat for caveat in caveats)
    header["free_dead_ends"] = model["discount"] < 1 and model["horizon"] is None
    return header


class _Unreadable(InputError):
    """Sound, but not for this release."""


@contextmanager
def opening(source: object) -> Iterator[None]:
    """Report whatever goes wrong with the data as damage to its source."""
    try:
        yield
    except (LimitError, _Unreadable):
        raise
    except (*_DAMAGE, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        detail = f"it lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0][:200]
        raise InputError(f"{source}: the saved solution is damaged or cut short ({detail})") from None
