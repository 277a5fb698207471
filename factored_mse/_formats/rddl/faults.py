"""Operations with no value, such as a division by zero. They are errors only in states that the start can lead to.

Real domains rely on that: they divide by a count that is 0 only in states that never arise.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, NoReturn

from ..._diagrams import Add, Products
from ..._errors import ModelError
from ..._limits import progress
from ..._model.model import Model
from ..._model.names import Names
from ..._model.start import start_states

_SHOWN = 12


class Fault(NamedTuple):
    complaint: str
    where: Add


def reached(model: Model, states: Add) -> list[int] | None:
    """One of these states that the start can lead to, if there is one."""
    for found in _ever_more_reached(model):
        if not (met := found * states).is_zero:
            state = model.manager.witness(met)
            return [state.get(x, 0) for x in range(len(model.names.variables))]
    return None


def refuse(fault: Fault, names: Names, state: Sequence[int], action: int) -> NoReturn:
    """Name the action and the variables, as far as the fault depends on them."""
    tested = fault.where.support()
    place = {x: state[x] for x in tested if x < len(state)}
    under = f" under {names.actions[action]}" if len(place) < len(tested) else ""
    more = f" and {len(place) - _SHOWN} more" if len(place) > _SHOWN else ""
    raise ModelError(fault.complaint + under + names.where(dict(list(place.items())[:_SHOWN])) + more)


def _ever_more_reached(model: Model) -> Iterator[Add]:
    found, before = start_states(model), None
    yield found
    possible = {cpt: 1 - cpt.equals(0) for cpt in {cpt for cpts in model.cpts for cpt in cpts}}
    per_action = zip(model.cpts, model.dependencies.summing_orders(model.manager.order), strict=True)
    steps = Products(model.manager.kernel, [[(x, possible[cpts[x]]) for x in order] for cpts, order in per_action])
    while found != before:
        progress("checking that no reachable state has an expression with no value")
        before = found
        for action, allowed in enumerate(model.allowed):
            found |= steps.successors(action, found * allowed)
            yield found
