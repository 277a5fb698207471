"""A model enumerated for other flat solvers, in pymdptoolbox's convention (docs/arrays.md)."""

from typing import Any

import numpy as np

from ..._diagrams import Floats, Mask
from ..._errors import LimitError, warn
from ..._limits import checkpoint, progress, require_within, reserving
from ..._model.dead_ends import refuse_dead_ends
from ..._model.dynamics import dynamics_of
from ..._model.listed import ListedMoves, Matrix
from ..._model.model import Model
from ..._solving.choices import Choices
from .listing import RankedStates, listed_choices

MAX_DENSE_ENTRIES = 100_000_000
"""A * S * S, in a dense export."""
MAX_SPARSE_ROWS = 10_000_000
"""A * S, in a sparse export."""
MAX_NONZEROS = 100_000_000
"""Over all actions, in a sparse export."""


def to_arrays(model: Model, *, sparse: bool) -> tuple[Any, Floats]:
    """P as one array or as a list of `csr_matrix`, and R[s, a], with states in row-major declared order.

    Where an action is forbidden it moves as the first allowed one does, and pays less, so it is never best.
    Goals and dead ends stay where they are, and pay 0, unless a run goes on paying there.
    """
    _require_exportable(model, sparse)
    from scipy.sparse import csr_matrix

    dynamics = dynamics_of(model, range(model.manager.n))
    if model.goal is None:
        refuse_dead_ends(dynamics)
    states = RankedStates(dynamics, dynamics.manager.one)
    if model.timing.horizon is not None and states.total(model.reward).any():
        warn("the arrays leave out the reward of the last state, which this model earns at the end of its horizon")
    matrices, rewards, ends = _with_stand_ins(listed_choices(states, merged=False), size := states.size)
    if model.goal is not None:
        rewards[ends] = 0
        rewards[ends & (states.ranking.tabulate(dynamics.goal) == 0)] = (1 - model.timing.discount) * model.end_values[
            1
        ]
        if model.timing.is_goal and ends.sum() > model.goal.total():
            warn("in the arrays a dead end is as good as the goal, so a solver must be told which states are goals")
    if sparse:
        for matrix in matrices:
            matrix.sort_indices()
        return [csr_matrix(matrix) for matrix in matrices], rewards
    with reserving(8 * len(matrices) * size**2):
        dense = np.zeros((len(matrices), size, size))
        for matrix, table in zip(matrices, dense, strict=True):
            checkpoint()
            matrix.toarray(out=table)
    return dense, rewards


def _require_exportable(model: Model, sparse: bool) -> None:
    states, actions = model.names.states, len(model.allowed)
    if not sparse and actions * states**2 > MAX_DENSE_ENTRIES:
        hint = "; try sparse=True" if actions * states <= MAX_SPARSE_ROWS else ""
        raise LimitError(f"dense transitions would have more than {MAX_DENSE_ENTRIES:,} entries (A * S * S){hint}")
    if actions * states > MAX_SPARSE_ROWS:
        raise LimitError(f"sparse transitions would have more than {MAX_SPARSE_ROWS:,} rows (A * S)")
    if actions * states**2 > MAX_NONZEROS and not isinstance(model.moves, ListedMoves):
        progress("counting the transitions")
        nonzeros = 0.0
        for cpts, order in zip(model.cpts, model.dependencies.summing_orders(model.manager.order[::-1]), strict=True):
            successors = model.manager.one
            for x in order:
                successors = successors.sum_product(model.manager.zero.below(cpts[x]), model.manager.next(x))
            nonzeros += successors.total()
            if nonzeros > MAX_NONZEROS:
                raise LimitError(f"sparse transitions would have more than {MAX_NONZEROS:,} nonzero entries")


def _with_stand_ins(choices: Choices, size: int) -> tuple[list[Matrix], Floats, Mask]:
    """A forbidden action's Q becomes that of an allowed one less a penalty, whatever the discount and horizon.

    Also gives the states that allow no action, which stay as they are.
    """
    from scipy.sparse import eye_array, vstack

    every, actions = np.arange(size, dtype=np.int32), np.arange(len(choices.listed_as), dtype=np.int32)
    rows = choices.rows(every[:, None], actions)
    allowed, stuck = rows >= 0, (rows < 0).all(axis=1)
    stand_in = np.where(stuck, len(choices.cell) + every, rows[every, allowed.argmax(axis=1)])
    rows, rewards = np.where(allowed, rows, stand_in[:, None]), np.append(choices.reward, np.zeros(size))
    stacked = vstack([choices.matrix, eye_array(size)], format="csr")
    require_within(
        nonzeros := int(np.diff(stacked.indptr)[rows].sum()), MAX_NONZEROS, "the number of nonzero transitions"
    )
    allowed[stuck, 0], penalty = True, max(1.0, float(np.abs(rewards).max()))
    with reserving(12 * nonzeros):
        return [stacked[column] for column in rows.T], rewards[rows] - penalty * ~allowed, np.asarray(stuck)
