"""The two sides of a solved POMDP as plain arrays.

They hold the numbers of classes, states and outcomes, which the order of the diagrams and the known variables decide.
A checksum of that numbering shows whether it has been made in the same way.
"""

import zlib
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from .._diagrams import Ceiling
from .._model.dynamics import dynamics_of
from .._model.model import Model
from .._options import whole
from .classes import Classes
from .controller import Controller, Evaluated
from .pomdp import ListedModel, ListedPomdp, Place
from .search import TwoSides, ceiling_error

_POINTS = "point_stages", "point_values", "point_ends", "point_states", "point_weights"


def packed_bounds(bounds: TwoSides) -> tuple[dict[str, Any], dict[str, Any]]:
    controller = bounds.evaluated.controller
    classes = controller.pomdp.classes
    header = {
        "order": classes.dynamics.manager.order,
        "known": classes.known,
        "numbering": _checksum(classes),
        "value_error": bounds.value_error,
        "rounds": bounds.rounds,
        "was_cut_short": bounds.was_cut_short,
    }
    arrays = {
        "stages": controller.stages,
        "actions": controller.actions,
        "successors": controller.successors,
        "values": bounds.evaluated.values,
        "ceiling": bounds.ceiling.table(),
    } | dict(zip(_POINTS, bounds.ceiling.points(), strict=True))
    return header, {f"beliefs_{name}": array for name, array in arrays.items()}


def unpacked_bounds(model: Model, header: Mapping[str, Any], given: Mapping[str, Any]) -> TwoSides:
    """Data of the wrong form raises ValueError, TypeError or LookupError."""
    arrays = {name.removeprefix("beliefs_"): array for name, array in given.items() if name.startswith("beliefs_")}
    known = [whole(x, "a variable", 0, model.manager.n - 1) for x in header["known"]]
    listed = ListedModel.of(dynamics_of(model, header["order"]), known)
    if _checksum(listed.classes) != header["numbering"] or not all(
        np.isfinite(array).all() for array in arrays.values()
    ):
        raise ValueError("its beliefs are not those of its model")
    pomdp = ListedPomdp(listed, model.timing.horizon)
    controller, values = Controller(pomdp, arrays["stages"], arrays["actions"], arrays["successors"]), arrays["values"]
    residual = controller.affine(controller.rewards[:, None], pomdp.discount, values[:, None])[:, 0] - values
    if not np.abs(residual).max() <= 4 * header["value_error"] + controller.unit_rounding * np.abs(values).max():
        raise ValueError("its plan's values are not those of its model")
    ceiling = Ceiling(pomdp.kernel, arrays["ceiling"].reshape(pomdp.levels, *pomdp.listed.rewards.T.shape))
    stages, bounds, ends, states, weights = map(arrays.__getitem__, _POINTS)
    for stage, bound, (first, end) in zip(stages.tolist(), bounds.tolist(), pairwise(ends.tolist()), strict=True):
        ceiling.add_point(Place(stage, states[first:end], weights[first:end]), bound)
    how = whole(header["rounds"], "rounds", 0), header["was_cut_short"] is True
    return TwoSides(
        Evaluated(controller, values), float(header["value_error"]), ceiling, ceiling_error(pomdp, ceiling), *how
    )


def _checksum(classes: Classes) -> int:
    return zlib.crc32(classes.values.astype("<i4").tobytes())
