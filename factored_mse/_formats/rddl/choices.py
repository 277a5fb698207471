"""What an agent returns, read as `RDDLSimulator.prepare_actions_for_sim` reads it."""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np

from ..._errors import InputError, quoted, suggestion
from ..._model.names import ActionFluent, Names
from .spelling import changed_by, simulator_name, simulator_value

_Value = bool | int | float | str


class ActionReader:
    def __init__(self, names: Names) -> None:
        self._actions: dict[frozenset[tuple[str, _Value]], str] = {
            frozenset((simulator_name(fluent), simulator_value(v)) for fluent, v in changed_by(action).items()): action
            for action in names.actions
        }
        fluents = names.action_fluents or tuple(_inferred(names))
        self._lifted = {fluent.name: fluent for fluent in fluents}
        self._ground = {key: fluent for fluent in fluents for key in _groundings(fluent)}

    def action(self, given: object) -> str:
        """A key is a ground fluent, or a fluent's name with an array for all its groundings. Later keys win."""
        if not isinstance(given, Mapping):
            raise InputError(f"an agent must return a dict from action fluents to their values, not {quoted(given)}")
        values = {key: _read(key, self._ground[key], value) for key, value in self._entries(given)}
        changed = {
            key: value for key, value in values.items() if (own := self._ground[key]).is_used and value != own.default
        }
        if (action := self._actions.get(frozenset(changed.items()))) is None:
            raise InputError(
                f"no action of the model is {quoted(dict(sorted(changed.items())))}: "
                "max-nondef-actions or the action constraints rule it out"
            )
        return action

    def _entries(self, given: Mapping[str, object]) -> Iterator[tuple[str, object]]:
        for key, value in given.items():
            if key in self._ground:
                keys, shape = [key], tuple[int, ...]()
            elif key in self._lifted:
                keys, shape = _groundings(self._lifted[key]), tuple(map(len, self._lifted[key].objects))
            else:
                raise InputError(f"there is no action fluent {quoted(key)}{suggestion(key, self._ground)}")
            if (array := np.asarray(value)).shape != shape:
                wanted = f"an array of shape {shape}" if shape else "one value"
                found = f"an array of shape {array.shape}" if array.shape else quoted(value)
                raise InputError(f"{key} takes {wanted}, not {found}")
            yield from zip(keys, array.ravel(), strict=True)


def _groundings(fluent: ActionFluent) -> list[str]:
    return [f"{fluent.name}___{'__'.join(own)}" if own else fluent.name for own in itertools.product(*fluent.objects)]


def _read(key: str, fluent: ActionFluent, value: object) -> _Value:
    if fluent.kind == "bool":
        return bool(value)
    array = np.asarray(value)
    plain: _Value = array.item()
    if fluent.kind == "unknown":
        if plain not in fluent.values:
            raise InputError(
                f"no action sets {key} to {quoted(plain)}, and the model does not record the fluent's default: "
                "leave the fluent out, or load the model from its RDDL files"
            )
    elif fluent.kind in ("int", "real"):
        if not np.can_cast(array.dtype, np.int64 if fluent.kind == "int" else np.float64):
            raise InputError(f"{key} is of type {fluent.kind}, so it cannot be {quoted(plain)}")
    elif np.can_cast(array.dtype, np.int64):
        if not 0 <= int(plain) < len(fluent.values):
            raise InputError(f"{key} has no value of index {plain}: the indices are 0 to {len(fluent.values) - 1}")
        return fluent.values[int(plain)]
    elif plain not in fluent.values:
        raise InputError(f"{key} has no value {quoted(plain)}{suggestion(plain, map(str, fluent.values))}")
    return plain


def _inferred(names: Names) -> Iterator[ActionFluent]:
    """For a model that has only the names of its actions. Those tell the default of a bool, but of no other fluent."""
    seen: dict[str, dict[_Value, None]] = {}
    for action in names.actions:
        for fluent, value in changed_by(action).items():
            seen.setdefault(simulator_name(fluent), {})[simulator_value(value)] = None
    for key, values in seen.items():
        if isinstance(first := next(iter(values)), bool):
            yield ActionFluent(key, (), "bool", (), not first)
        else:
            yield ActionFluent(key, (), "unknown", tuple(values), None)
