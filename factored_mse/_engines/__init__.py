"""The engines, by name. Each supplies what `_solving.protocols` asks for, so nothing above tells them apart."""

from collections.abc import Callable

from .._diagrams import Add
from .._model.dynamics import Dynamics
from .._model.listed import ListedMoves
from .._solving.protocols import Engine
from .compiled import CompiledEngine
from .flat import FlatEngine


def _suitable(dynamics: Dynamics, labels: Add) -> Engine:
    return (FlatEngine if isinstance(dynamics.model.moves, ListedMoves) else CompiledEngine)(dynamics, labels)


ENGINES: dict[str, Callable[[Dynamics, Add], Engine]] = {
    "auto": _suitable,
    "compiled": CompiledEngine,
    "flat": FlatEngine,
}
DEFAULT_ENGINE = "auto"
