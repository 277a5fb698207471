"""How actions move the state, as a sparse matrix for each action. States are in row-major order of their values."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._diagrams import EPSILON, Add, Floats, Manager, reachable
from .._errors import MemoryLimitError
from .._limits import checkpoint, current_budget, held_by, progress, require_within
from .dependencies import Dependencies
from .factored import Cpts
from .names import Names, State

Matrix = Any
"""A `scipy.sparse.csr_array`."""

MAX_BRANCHES = 2**30
"""In the diagrams of all the rows."""
_BYTES_A_BRANCH = 12
"""4 in its node, and twice that while a table is listed."""


def sources(matrix: Matrix) -> NDArray[np.intp]:
    """The row of each stored entry."""
    return np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))


def reachable_from(matrix: Matrix, seeds: NDArray[Any]) -> NDArray[np.bool_]:
    """Whether each state is a seed, or some stored entries lead to it from one."""
    ends, targets, seeds = (np.ascontiguousarray(x, dtype=np.int32) for x in (matrix.indptr, matrix.indices, seeds))
    return reachable(current_budget(), ends, targets, seeds)


class ListedMoves:
    """It answers what `FactoredMoves` does. The CPTs are built only if something asks for them.

    They come from the matrices, unless a source that has its own passes the function that builds those.
    """

    def __init__(
        self, names: Names, manager: Manager, matrices: Sequence[Matrix], own_cpts: Callable[[], Cpts] | None = None
    ) -> None:
        self._names, self._manager, self.matrices, self._own_cpts = names, manager, tuple(matrices), own_cpts
        held_by(self, sum(12 * matrix.nnz + 4 * matrix.shape[0] for matrix in matrices))

    def is_settled(self, x: int, value: int) -> bool:
        has_it = self._values(np.arange(self._names.states), x) == value
        return not any((matrix @ ~has_it)[has_it].any() for matrix in self.matrices)

    def differing_marginals(self, state: State, one: int, other: int) -> dict[int, tuple[Floats, Floats]]:
        def marginal(action: int, x: int) -> Floats:
            targets, probabilities = self._row(state, action)
            return np.bincount(self._values(targets, x), probabilities, self._names.arities[x]).astype(float)

        return {x: (marginal(one, x), marginal(other, x)) for x in range(self._manager.n)}

    @cached_property
    def dependencies(self) -> Dependencies:
        return Dependencies(self._names, self.cpts)

    @cached_property
    def cpts(self) -> Cpts:
        return self._own_cpts() if self._own_cpts else tuple(map(self._chain_rule, self._joint_diagrams()))

    def _values(self, states: NDArray[Any], x: int) -> NDArray[np.intp]:
        return np.unravel_index(states, self._names.arities)[x]

    def _row(self, state: State, action: int) -> tuple[NDArray[Any], Floats]:
        matrix, row = self.matrices[action], int(np.ravel_multi_index(state, self._names.arities))
        stored = slice(*matrix.indptr[row : row + 2])
        return matrix.indices[stored], matrix.data[stored]

    def _joint_diagrams(self) -> list[Add]:
        """P(s' | s) for each action. A distinct row takes time for every next state, however few are possible."""
        manager, states = self._manager, self._names.states
        numbers: dict[tuple[bytes, bytes], int] = {}
        by_action = []
        for matrix in self.matrices:
            checkpoint()
            targets, ends = matrix.indices.astype(np.int32), matrix.indptr.tolist()
            rows = ((targets[part].tobytes(), matrix.data[part].tobytes()) for part in map(slice, ends, ends[1:]))
            by_action.append([numbers.setdefault(row, len(numbers)) for row in rows])
            self._require_room(len(numbers))
        nodes: list[Add] = []
        for next_states, probabilities in numbers:
            progress("making diagrams of the arrays", len(nodes) / len(numbers))
            row = np.zeros(states)
            row[np.frombuffer(next_states, np.int32)] = np.frombuffer(probabilities)
            nodes.append(manager.table([manager.next(x) for x in range(manager.n)], row))
        joints = []
        for action in by_action:
            below = [nodes[number] for number in action]
            for x, arity in reversed(list(enumerate(self._names.arities))):
                below = [manager.branch(x, below[first : first + arity]) for first in range(0, len(below), arity)]
            joints.append(below[0])
        return joints

    def _require_room(self, rows: int) -> None:
        states, budget = self._names.states, current_budget()
        subject = f"the transitions have {rows:,} or more distinct rows over {states:,} states"
        require_within(rows * states, MAX_BRANCHES, f"{subject}: the number of branches in their diagrams")
        if budget.used + (size := _BYTES_A_BRANCH * rows * max(self._names.arities)) > budget.limit:
            raise MemoryLimitError(
                f"{subject}, which as diagrams need about {size / 1e6:,.0f} MB, past the memory "
                f"limit of {budget.limit / 1e6:,.0f} MB; describe the states by several variables, or raise the limit"
            )

    def _chain_rule(self, joint: Add) -> tuple[Add, ...]:
        """Each variable given the earlier ones' next values, or without them where they make no difference."""
        manager, cpts = self._manager, []
        for x in reversed(range(1, manager.n)):
            earlier, alone = joint.sum_over(manager.next(x)), joint
            for y in range(x):
                alone = alone.sum_over(manager.next(y))
            if (8 * EPSILON * joint).below((joint - earlier * alone).maximum(earlier * alone - joint)).is_zero:
                cpts.append(alone)
            else:
                cpts.append(joint / earlier + earlier.equals(0) * manager.indicator(manager.next(x), 0))
            joint = earlier
        return joint, *reversed(cpts)
