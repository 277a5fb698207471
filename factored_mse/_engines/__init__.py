"""The engines, by name. Each supplies what `_solving.protocols` asks for, so nothing above tells them apart."""

from collections.abc import Callable

from .._diagrams import Add
from .._model.dynamics import Dynamics
from .._solving.protocols import Engine
from .compiled import CompiledEngine
from .flat import FlatEngine

ENGINES: dict[str, Callable[[Dynamics, Add], Engine]] = {"compiled": CompiledEngine, "flat": FlatEngine}
DEFAULT_ENGINE = "compiled"
