"""Operations with no value, such as a division by zero. They are errors only in states that the start can lead to.

Real domains rely on that: they divide by a count that is 0 only in states that never arise.
"""

from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from ..._diagrams import Add
from ..._errors import ModelError
from ..._model.dynamics import dynamics_of
from ..._model.model import Model
from ..._model.names import Names

_SHOWN = 12


class Fault(NamedTuple):
    complaint: str
    where: Add


def reached(model: Model, states: Add) -> list[int] | None:
    """One of these states in which a run from the start can have to decide, if there is one."""
    dynamics = dynamics_of(model)
    (states,) = dynamics.manager.transfer([states])
    if (met := dynamics.met_from_start(states)).is_zero:
        return None
    state = dynamics.manager.witness(met)
    return [state.get(x, 0) for x in range(len(model.names.variables))]


def refuse(fault: Fault, names: Names, state: Sequence[int], action: int) -> NoReturn:
    """Name the action and the variables, as far as the fault depends on them."""
    tested = fault.where.support()
    place = {x: state[x] for x in tested if x < len(state)}
    under = f" under {names.actions[action]}" if len(place) < len(tested) else ""
    more = f" and {len(place) - _SHOWN} more" if len(place) > _SHOWN else ""
    raise ModelError(fault.complaint + under + names.where(dict(list(place.items())[:_SHOWN])) + more)
