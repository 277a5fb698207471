"""The states of a diagram in its own order, and their choices, both listed by the kernel."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..._diagrams import Add, Floats, Ints, Ranking
from ..._limits import checkpoint, current_threads, held_by, require_within, reserving, zeros
from ..._model.dynamics import Dynamics
from ..._model.listed import ListedMoves, Matrix
from ..._model.model import Term
from ..._solving.choices import Choices

_BYTES_A_STATE = 36
"""For its number, and the few vectors of values that any solve works with."""


class RankedStates:
    def __init__(self, dynamics: Dynamics, states: Add) -> None:
        require_within(dynamics.count(states), 2**31 - 1, "the number of states to list")
        self.dynamics, self.states, self.ranking = dynamics, states, Ranking(states)
        self.size = self.ranking.size
        held_by(self, _BYTES_A_STATE * self.size)

    def block_of(self, state: Sequence[int]) -> int:
        return self.ranking.number(state)

    def blocks_of(self, states: Ints) -> Ints:
        return self.ranking.numbers(states)

    def diagram(self, values: ArrayLike) -> Add:
        return self.ranking.diagram(np.ascontiguousarray(values, dtype=np.float64))

    def refined(self, functions: Sequence[Add]) -> tuple["RankedStates", Ints, Floats]:
        table = zeros(self.size, len(functions))
        for i, function in enumerate(functions):
            table[:, i] = self.ranking.tabulate(function)
        return self, np.arange(self.size, dtype=np.int32), table

    def rows(self, action: int, where: Add) -> tuple[Ints, Matrix]:
        """The states of a set that allows the action, ascending, and a row of its transitions for each."""
        from scipy.sparse import csr_array

        if isinstance(moves := self.dynamics.model.moves, ListedMoves):
            numbers = np.flatnonzero(self.ranking.tabulate(where)).astype(np.int32)
            return numbers, moves.matrices[action][self.places[numbers]][:, self.places]
        _, numbers, _, rows = self.ranking.moves([(where, [], self.dynamics.changing(action))], current_threads())
        return numbers, csr_array(rows, (len(numbers), self.size))

    @cached_property
    def places(self) -> NDArray[np.intp]:
        """Each state's number among all the model's, in row-major order."""
        return np.asarray(np.ravel_multi_index(tuple(self.states.states().T), self.dynamics.model.names.arities))

    def total(self, terms: Sequence[Term]) -> Floats:
        """The sum of some terms in each state."""
        return sum((self.ranking.tabulate(self.dynamics.terms[term.diagram]) for term in terms), zeros(self.size))


def listed_choices(states: RankedStates, *, merged: bool) -> Choices:
    """If `merged`, only the first of some identical actions gets rows."""
    from scipy.sparse import csr_array

    dynamics, model = states.dynamics, states.dynamics.model
    actions = listed_as = np.arange(len(dynamics.allowed), dtype=np.int32)
    if isinstance(model.moves, ListedMoves):
        counts, state, reward, matrix = _from_matrices(states, model.moves.matrices)
    else:
        if merged:
            actions = np.array(dynamics.distinct.actions, dtype=np.int32)
            listed_as = actions[dynamics.distinct.number]
        moves = [
            (dynamics.allowed[a], [dynamics.terms[term.diagram] for term in model.costs[a]], dynamics.changing(a))
            for a in actions.tolist()
        ]
        counts, state, reward, rows = states.ranking.moves(moves, current_threads())
        matrix = csr_array(rows, (len(state), states.size))
    if model.reward:
        reward += states.total(model.reward)[state]
    choices = Choices(state, actions.repeat(counts), reward, matrix, listed_as)
    held_by(choices, 24 * len(state))  # with what a backup makes of them
    return choices


def _from_matrices(states: RankedStates, matrices: Sequence[Matrix]) -> tuple[list[int], Ints, Floats, Matrix]:
    """The same as the kernel lists, from a model's own matrices."""
    from scipy.sparse import vstack

    dynamics, names = states.dynamics, states.dynamics.model.names
    whole = states.size == names.states and list(dynamics.manager.order) == sorted(dynamics.manager.order)
    kept = np.arange(states.size) if whole else states.places
    cells, rewards, parts = [], [], []
    with reserving(sum(24 * matrix.nnz for matrix in matrices)):
        for matrix, allowed, costs in zip(matrices, dynamics.allowed, dynamics.model.costs, strict=True):
            checkpoint()
            cells.append(np.flatnonzero(states.ranking.tabulate(allowed)).astype(np.int32))
            rewards.append(-states.total(costs)[cells[-1]])
            part = matrix if whole and len(cells[-1]) == states.size else matrix[kept[cells[-1]]]
            parts.append(part if whole else part[:, kept])
        stacked = vstack(parts, format="csr")
    held_by(states, 12 * stacked.nnz + 16 * stacked.shape[0])
    return list(map(len, cells)), np.concatenate(cells), np.concatenate(rewards), stacked
