"""A model as plain data: JSON and arrays. Saved files and pickles hold it (docs/reference.md).

Every later release must still unpack what this one packs.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._compile.assembly import assemble, require_sound_names
from .._compile.checks import PROGRAM_ROUNDING
from .._compile.observations import checked_observations
from .._diagrams import Add, Listing, Manager
from .._model.listed import ListedMoves, Matrix
from .._model.model import Metric, Model, Precondition, Term
from .._model.names import ActionFluent, Names, printable
from .._model.observations import Observations, UnusableObservations, joint_manager
from .._model.timing import Timing

Arrays = dict[str, Any]

_METRICS: dict[object, Metric | None] = {None: None, "probability": "probability", "reward": "reward"}
_SPARSE = "data", "indices", "indptr"


def pack_diagrams(prefix: str, manager: Manager, roots: list[Add]) -> Arrays:
    return {f"{prefix}_{field}": array for field, array in manager.list_nodes(roots)._asdict().items()}


def unpack_diagrams(prefix: str, manager: Manager, arrays: Mapping[str, Any]) -> list[Add]:
    types = {field: np.float64 if field == "leaves" else np.int32 for field in Listing._fields}
    fields = (arrays[f"{prefix}_{field}"].astype(dtype, casting="equiv") for field, dtype in types.items())
    return manager.build_nodes(Listing(*fields))


def pack_model(model: Model) -> tuple[dict[str, Any], Arrays]:
    roots: dict[Add, int] = {}

    def root(f: Add) -> int:
        return roots.setdefault(f, len(roots))

    def terms(written: tuple[Term, ...]) -> list[list[object]]:
        return [[root(term.diagram), *term[1:]] for term in written]

    matrices = model.moves.matrices if isinstance(model.moves, ListedMoves) else ()
    tables = [()] * len(matrices) or model.cpts
    header = {
        "variables": list(zip(model.names.variables, model.names.values, strict=True)),
        "integers": sorted(model.names.integers),
        "action_fluents": model.names.action_fluents,
        "order": model.manager.order,
        "actions": [
            {
                "name": name,
                "cpts": list(map(root, cpts)),
                "cost": terms(costs),
                "preconditions": [(root(holds), description) for holds, description in guards],
            }
            for name, cpts, costs, guards in zip(
                model.names.actions, tables, model.costs, model.preconditions, strict=True
            )
        ],
        "reward": terms(model.reward),
        "goal": None if model.goal is None else root(model.goal),
        "start": None if model.start is None else list(map(root, model.start)),
        "discount": model.timing.discount,
        "horizon": model.timing.horizon,
        "tolerance": model.tolerance,
        "phrases": model.phrases,
        "caveats": model.caveats,
        "weights": model.weights,
        "metric": model.metric,
        "unit_costs": model.unit_costs,
    }
    rows = {f"moves_{a}_{field}": getattr(matrix, field) for a, matrix in enumerate(matrices) for field in _SPARSE}
    header["observations"], seen = _pack_observations(model.observations)
    return header, pack_diagrams("model", model.manager, list(roots)) | rows | seen


def _pack_observations(observations: Observations | UnusableObservations | None) -> tuple[Any, Arrays]:
    if not isinstance(observations, Observations):
        return observations and {"unusable": observations.reason}, {}
    names, tables = observations.names, [cpt for cpts in observations.cpts for cpt in cpts]
    header = {
        "variables": list(zip(names.variables, names.values, strict=True)),
        "integers": sorted(names.integers),
        "revealed": observations.revealed,
    }
    return header, pack_diagrams("observations", observations.manager, tables)


def _unpack_observations(
    header: Mapping[str, Any] | None, arrays: Mapping[str, Any], names: Names, manager: Manager
) -> Observations | UnusableObservations | None:
    if header is None:
        return None
    if "unusable" in header:
        return UnusableObservations(_text(header["unusable"]))
    variables, values = zip(*header["variables"], strict=True)
    observed = Names(variables, tuple(map(tuple, values)), (), frozenset(header["integers"]))
    tables = unpack_diagrams("observations", joint := joint_manager(manager, observed.arities), arrays)
    cpts = [tables[first : first + len(variables)] for first in range(0, len(tables), len(variables))]
    return checked_observations(names, observed, joint, cpts, revealed=header["revealed"], rows="exact")


def unpack_model(header: Mapping[str, Any], arrays: Mapping[str, Any]) -> Model:
    """Data of the wrong form raises ValueError, TypeError or LookupError."""
    variables, actions, goal = header["variables"], header["actions"], header.get("goal")
    names = Names(
        tuple(name for name, _ in variables),
        tuple(tuple(values) for _, values in variables),
        tuple(action["name"] for action in actions),
        frozenset(header["integers"]),
        tuple(
            ActionFluent(_text(name), tuple(tuple(map(_text, own)) for own in objects), kind, tuple(values), *rest)
            for name, objects, kind, values, *rest in header.get("action_fluents", ())
        ),
    )
    require_sound_names(names, listed=(listed := "moves_0_data" in arrays))
    manager = Manager(names.arities, order=None if listed else header.get("order"))
    roots = unpack_diagrams("model", manager, arrays)
    if any(manager.selector in f.support() for f in roots):
        raise ValueError("a diagram tests an unknown variable")

    def term(index: int, name: Any, family: Any = None, topic: Any = None, apart: Any = False) -> Term:
        return Term(roots[index], name and _text(name), family and _text(family), topic and _text(topic), apart is True)

    def terms(packed: list[Any]) -> list[Term]:
        return [term(*fields) for fields in packed]

    return assemble(
        names,
        manager,
        Timing.checked(header["discount"], header["horizon"], ends=goal is not None),
        cpts=ListedMoves(names, manager, [_matrix(arrays, a, names.states) for a in range(len(actions))])
        if listed
        else [[roots[index] for index in action["cpts"]] for action in actions],
        reward=terms(header["reward"]),
        costs=[terms(action["cost"]) for action in actions],
        preconditions=[
            [Precondition(roots[i], text and _text(text)) for i, text in a["preconditions"]] for a in actions
        ],
        goal=None if goal is None else roots[goal],
        start=None if header["start"] is None else [roots[index] for index in header["start"]],
        tolerance=header["tolerance"],
        phrases=header["phrases"],
        caveats=list(map(_text, header["caveats"])),
        weights={_text(name): float(weight) for name, weight in header["weights"].items()},
        metric=_METRICS[header["metric"]],
        unit_costs=header["unit_costs"] is True,
        observations=_unpack_observations(header.get("observations"), arrays, names, manager),
        rows="exact",
    )


def _matrix(arrays: Mapping[str, Any], action: int, states: int) -> Matrix:
    from scipy.sparse import csr_array

    matrix = csr_array(tuple(arrays[f"moves_{action}_{field}"] for field in _SPARSE), shape=(states, states))
    matrix.check_format()
    if matrix.dtype != float or not (matrix.data > 0).all() or np.abs(matrix.sum(axis=1) - 1).max() > PROGRAM_ROUNDING:
        raise ValueError("the transitions are not probabilities")
    return matrix


def _text(text: object) -> str:
    if not isinstance(text, str) or not printable(text):
        raise ValueError("a name is not printable text")
    return text
