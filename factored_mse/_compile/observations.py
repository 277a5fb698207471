"""The one place that checks a model's observations."""

from collections.abc import Callable, Sequence

from .._diagrams import Add, Manager
from .._errors import ModelError
from .._limits import checkpoint
from .._model.names import Names
from .._model.observations import Observations
from . import checks
from .assembly import require_sound_names


def checked_observations(
    names: Names,
    observed: Names,
    manager: Manager,
    cpts: Sequence[Sequence[Add]],
    *,
    revealed: Sequence[int] = (),
    rows: checks.Rows = "rounded",
    place: Callable[[int, int], str] | None = None,
    on_rescaled: Callable[[int, int, float], None] | None = None,
) -> Observations:
    """`names` are the model's, `observed` those of the observation variables, and `manager` is a `joint_manager`.

    Raises ModelError, which begins with the `place` of the action and the observation variable if that is given.
    `on_rescaled` hears of those two for each table whose author rounded it, with the sum that was furthest from 1.
    """
    require_sound_names(Names(observed.variables, observed.values, names.actions), listed=True)
    joint, n = Names(names.variables + observed.variables, names.values + observed.values, ()), len(names.variables)
    if not set(revealed) <= set(range(n)):
        raise ModelError("only state variables can be seen at the start")

    def checked(action: str, j: int, table: Add) -> tuple[Add, float]:
        if wrong := [v for v in table.support() if n <= v < manager.n or v > manager.next(n + j)]:
            raise ModelError(
                f"action {action}: the observation {observed.variables[j]} tests "
                f"{joint.of_diagram_variable(wrong[0])}, "
                "but it may test only the state, the next state, and observations that are declared before it"
            )
        return checks.normalised(joint, manager, n + j, table, rows, action)

    finished: dict[tuple[int, Add], Add] = {}
    for a, (action, tables) in enumerate(zip(names.actions, cpts, strict=True)):
        checkpoint()
        for j, table in zip(range(len(observed.variables)), tables, strict=True):
            try:
                if (j, table) not in finished:
                    finished[j, table], worst = checked(action, j, table)
                    if on_rescaled and abs(worst - 1) > checks.PROGRAM_ROUNDING:
                        on_rescaled(a, j, worst)
            except ModelError as error:
                raise ModelError(f"{place(a, j)}: {error}" if place else str(error)) from None
    by_action = tuple(tuple(finished[table] for table in enumerate(tables)) for tables in cpts)
    return Observations(observed, manager, by_action, tuple(sorted(set(revealed))))
