"""A fitted plan as plain data. Every later release must still open what this one packs."""

from itertools import pairwise
from typing import Any

import numpy as np

from .._formats.packed import Arrays, unpack_diagrams
from .._model.model import Model
from .._options import whole
from .._policies.simulator import Simulator
from .policy import FittedPolicy, FittedValues
from .rounds import Fit
from .step import ModelStep


def packed(fit: Fit) -> tuple[dict[str, Any], Arrays]:
    values = fit.policy.values
    arrays = {f"features_{field}": array for field, array in values.features._asdict().items()}
    header = {"work": float(values.work), "rounds": fit.rounds, "stopped_by": fit.stopped_by}
    return header, arrays | {"weights": values.weights, "met": np.concatenate(fit.met)}


def unpacked(model: Model, simulator: Simulator, header: dict[str, Any], arrays: Arrays) -> Fit:
    """Raises ValueError, or the like, if they are damaged."""
    features = unpack_diagrams("features", model.manager, arrays)
    weights, met = arrays["weights"].astype(np.float64, casting="equiv"), arrays["met"].astype(bool, casting="equiv")
    ends = np.cumsum([0, *model.names.arities]).tolist()
    if weights.shape[1:] != (len(features),) or not len(weights) or not np.isfinite(weights).all():
        raise ValueError("the weights do not match the features")
    if (
        met.shape != (ends[-1],)
        or not 0 <= header["work"] < 1e15
        or header["stopped_by"] not in (None, "time", "memory")
    ):
        raise ValueError("the plan's record has the wrong form")
    if any(x >= model.manager.n for feature in features for x in feature.support()):
        raise ValueError("a feature is not of the state")
    values = FittedValues(model.manager.list_nodes(features), weights, model.timing.discount, header["work"])
    policy = FittedPolicy(simulator, ModelStep(model).lookahead(values.features), values)
    rounds = whole(header["rounds"], "rounds", 1)
    return Fit(policy, [met[first:end] for first, end in pairwise(ends)], rounds, header["stopped_by"])
