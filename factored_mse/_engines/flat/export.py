"""A model enumerated for other flat solvers, in pymdptoolbox's convention (docs/arrays.md)."""

import warnings
from typing import Any

import numpy as np

from ..._diagrams import Floats
from ..._errors import LimitError, ModelWarning
from ..._limits import checkpoint, progress, require_within, reserving
from ..._model.dead_ends import refuse_dead_ends
from ..._model.dynamics import dynamics_of
from ..._model.listed import ListedMoves, Matrix
from ..._model.model import Model
from .enumeration import Enumeration
from .sparse import SparseTransitions
from .tables import immediate_rewards

MAX_DENSE_ENTRIES = 100_000_000
"""A * S * S, in a dense export."""
MAX_SPARSE_ROWS = 10_000_000
"""A * S, in a sparse export."""
MAX_NONZEROS = 100_000_000
"""Over all actions, in a sparse export."""


def to_arrays(model: Model, *, sparse: bool) -> tuple[Any, Floats]:
    """P as one array or as a list of `csr_matrix`, and R[s, a], with states in row-major declared order.

    Where an action is forbidden it moves as the first allowed one does, and pays less, so it is never best.
    Goals and dead ends stay where they are, and pay 0.
    """
    _require_exportable(model, sparse)
    from scipy.sparse import csr_matrix

    dynamics = dynamics_of(model, model.manager.order)
    if model.goal is None:
        refuse_dead_ends(dynamics)
    states = Enumeration(dynamics, dynamics.manager.one, range(model.manager.n))
    stacked, size = SparseTransitions(states).stacked, states.size
    last, by_action = immediate_rewards(model, states.columns())
    rewards = np.column_stack(by_action)
    if model.objective.horizon is not None and last.any():
        message = "the arrays leave out the reward of the last state, which this model earns at the end of its horizon"
        warnings.warn(message, ModelWarning, stacklevel=3)
    ends = np.isinf(rewards).all(axis=1)
    matrices, rewards = _with_stand_ins(stacked, rewards)
    if model.goal is not None:
        rewards[ends] = 0
        if model.objective.horizon is None and model.objective.discount == 1 and ends.sum() > model.goal.total():
            message = "in the arrays a dead end is as good as the goal, so a solver must be told which states are goals"
            warnings.warn(message, ModelWarning, stacklevel=3)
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


def _with_stand_ins(stacked: Matrix, rewards: Floats) -> tuple[list[Matrix], Floats]:
    """A forbidden action's Q becomes that of an allowed one less a penalty, whatever the discount and horizon."""
    from scipy.sparse import eye_array

    every = np.arange(len(rewards))
    if (stuck := np.isinf(rewards).all(axis=1)).any():  # a run ends in these, or never meets them
        rewards[stuck, 0] = 0
        stacked = stacked + eye_array(*stacked.shape, format="csr").multiply(stuck).tocsr()
    allowed = np.isfinite(rewards)
    taken = np.where(allowed, np.arange(rewards.shape[1]), allowed.argmax(axis=1)[:, None])
    penalty = max(1.0, float(np.abs(rewards[allowed]).max()))
    rows = taken * len(rewards) + every[:, None]
    nonzeros = int(np.diff(stacked.indptr)[rows].sum())
    require_within(nonzeros, MAX_NONZEROS, "the number of nonzero transitions")
    with reserving(12 * nonzeros):
        return [stacked[column] for column in rows.T], rewards[every[:, None], taken] - penalty * ~allowed
