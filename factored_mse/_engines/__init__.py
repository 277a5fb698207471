"""The engines, by name. Each supplies what `_solving.protocols` asks for, so nothing above tells them apart."""

from collections.abc import Callable

from .._diagrams import Add
from .._errors import InputError, quoted, suggestion
from .._model.dynamics import Dynamics
from .._options import positive, whole
from .._solving.protocols import Engine
from .._solving.settings import Settings
from .choice import Solved, solve_with_best_engine
from .choice import engine_for_a_policy as engine_for_a_policy
from .choice import leading_to as leading_to
from .compiled import CompiledEngine
from .dense import DenseEngine
from .explicit import ExplicitEngine, FlatEngine
from .explicit import on_few_visited_states as on_few_visited_states
from .explicit import on_visited_states as on_visited_states

ENGINES: dict[str, Callable[[Dynamics, Add], Engine]] = {
    "compiled": CompiledEngine,
    "dense": DenseEngine,
    "explicit": ExplicitEngine,
    "flat": FlatEngine,
}
DEFAULT_ENGINE = "auto"
ENGINE_NAMES = DEFAULT_ENGINE, *ENGINES


def checked_settings(engine: object, epsilon: object, max_iterations: object) -> Settings:
    if not isinstance(engine, str) or engine not in ENGINE_NAMES:
        raise InputError(f"there is no engine {quoted(engine)}{suggestion(engine, ENGINE_NAMES)}")
    cap = None if max_iterations is None else whole(max_iterations, "max_iterations", 1)
    return Settings(engine, positive(epsilon, "epsilon"), cap)


def solve_with(name: str, dynamics: Dynamics, labels: Add, solve: Callable[[Engine], Solved]) -> Solved:
    if name == DEFAULT_ENGINE:
        return solve_with_best_engine(dynamics, labels, solve)
    return solve(ENGINES[name](dynamics, labels))
