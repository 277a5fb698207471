"""Foreseeing, from a sample of states, that the first backup cannot fit.

Where the reward is a sum of terms over single variables, two states share a cell only if those variables are uncertain
in the same way, one after another. Few repeats among many sampled states thus mean very many cells.
"""

import numpy as np

from ..._diagrams import Add, number_rows
from ..._errors import MemoryLimitError
from ..._limits import counted, current_budget
from ..._model.dynamics import Dynamics

_SAMPLES, _MOST_VARIABLES = 100_000, 100
_BYTES_A_CELL = 48
"""At the least, for its nodes and its row, besides 4 for each action."""


def require_room_for_cells(dynamics: Dynamics, states: Add) -> None:
    model, manager, budget = dynamics.model, dynamics.manager, current_budget()
    supports = {term.diagram: term.diagram.support() for term in (*model.reward, *model.costs[0])}
    paid = {x[0] for term, x in supports.items() if len(x) == 1 and len(term.leaves()) == manager.arities[x[0]]}
    paid -= {x for arc in model.dependencies.same_step_arcs for x in arc}
    if not paid or manager.n > _MOST_VARIABLES or model.has_preconditions or dynamics.deciding != manager.one:
        return
    both = np.zeros((_SAMPLES, 2 * manager.n), dtype=np.int32)
    both[:, : manager.n] = states.draw(np.random.default_rng(0).random((_SAMPLES, manager.n)))
    chances = np.column_stack([model.cpts[0][x].at_each(both) for x in manager.order if x in paid]) % 1
    uncertain = np.take_along_axis(chances, np.argsort(chances == 0, axis=1, kind="stable"), axis=1)
    times = np.bincount(number_rows(uncertain)[0])
    repeats = float((times * (times - 1)).sum())
    cells = _SAMPLES**2 / (2 * repeats + 20)  # under the number that such repeats suggest
    if (size := cells * (_BYTES_A_CELL + 4 * len(dynamics.distinct.actions))) > budget.limit:
        raise MemoryLimitError(
            f"no engine fits this model: the compiled one would tell at least {counted(int(float(f'{cells:.1g}')))} "
            f"kinds of state apart, in over {counted(size // 1e6)} MB"
        )


def too_large(size: float) -> MemoryLimitError:
    """For a compilation that has projected its own size."""
    return MemoryLimitError(
        f"no engine fits this model: the compiled one was on course to take {counted(int(float(f'{size / 1e6:.1g}')))} "
        "MB for one backup (--engine compiled goes on regardless)"
    )
