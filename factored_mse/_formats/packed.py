"""A model as plain data: JSON and arrays. Saved files and pickles hold it (docs/library.md).

Every later release must still unpack what this one packs.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._diagrams import Add, Listing, Manager
from .._errors import ModelError
from .._limits import MAX_ACTIONS, MAX_VALUES, MAX_VARIABLES, require_within
from .._model import checks, start
from .._model.model import Model, Term
from .._model.names import Names, printable
from .._model.phrases import Phrases

Arrays = dict[str, Any]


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

    def terms(written: tuple[Term, ...]) -> list[tuple[int, str | None]]:
        return [(root(term.diagram), term.name) for term in written]

    header = {
        "variables": list(zip(model.names.variables, model.names.values, strict=True)),
        "actions": [
            {"name": name, "cpts": list(map(root, cpts)), "cost": terms(costs), "allowed": root(allowed)}
            for name, cpts, costs, allowed in zip(
                model.names.actions, model.cpts, model.costs, model.allowed, strict=True
            )
        ],
        "reward": terms(model.reward),
        "start": None if model.start is None else list(map(root, model.start)),
        "discount": model.discount,
        "horizon": model.horizon,
        "tolerance": model.tolerance,
        "phrases": model.phrases,
    }
    return header, pack_diagrams("model", model.manager, list(roots))


def unpack_model(header: Mapping[str, Any], arrays: Mapping[str, Any]) -> Model:
    """Checks all that a reader checks. Data of the wrong form raises ValueError, TypeError or LookupError."""
    variables, actions = header["variables"], header["actions"]
    names = Names(
        _names([name for name, _ in variables], MAX_VARIABLES),
        tuple(_names(values, MAX_VALUES) for _, values in variables),
        _names([action["name"] for action in actions], MAX_ACTIONS),
    )
    manager = Manager(names.arities)
    roots = unpack_diagrams("model", manager, arrays)
    if any(manager.selector in f.support() for f in roots):
        raise ValueError("a diagram tests an unknown variable")

    def current(index: int) -> Add:
        checks.require_current(names, roots[index], "a reward, cost or precondition")
        return roots[index]

    def terms(packed: list[Any]) -> tuple[Term, ...]:
        return tuple(Term(current(index), name and _names([name], 1)[0]) for index, name in packed)

    cpts = tuple(tuple(roots[i] for i, _ in zip(action["cpts"], variables, strict=True)) for action in actions)
    for x, cpt in {table for action in cpts for table in enumerate(action)}:
        if abs(checks.normalised(names, manager, x, cpt)[1] - 1) > checks.NOISE:
            raise ModelError(f"the probabilities of {names.variables[x]} do not sum to 1")
    if (tolerance := header["tolerance"]) is not None and not 0 < tolerance < math.inf:
        raise ValueError("the tolerance is not a positive number")
    Phrases.checked(names, manager, header["phrases"])
    return Model(
        names=names,
        manager=manager,
        cpts=cpts,
        reward=terms(header["reward"]),
        costs=tuple(terms(action["cost"]) for action in actions),
        allowed=tuple(1 - current(action["allowed"]).equals(0) for action in actions),
        start=None if header["start"] is None else start.factored(names, manager, [roots[i] for i in header["start"]]),
        discount=header["discount"],
        horizon=header["horizon"],
        tolerance=tolerance,
        phrases=header["phrases"],
    )


def _names(names: list[Any], most: int) -> tuple[str, ...]:
    require_within(len(names), most, "the number of names in one list")
    if (
        not names
        or len(set(names)) < len(names)
        or not all(isinstance(name, str) and name and printable(name) for name in names)
    ):
        raise ValueError("names must be distinct text")
    return tuple(names)
