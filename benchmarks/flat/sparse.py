"""Transitions as one sparse matrix."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from factored_mse._diagrams import Floats
from factored_mse._limits import checkpoint, held_by, progress, require_within
from factored_mse._model.listed import ListedMoves, Matrix
from factored_mse._solving.choices import MatrixChain
from factored_mse._solving.protocols import DecisionRule

from .enumeration import Enumeration
from .successors import Batch, Successors
from .tables import require_memory

_BATCH_ENTRIES = 1 << 17
"""About how many transitions of one action are listed at a time, so that the work stays in the cache."""


class SparseTransitions:
    """`stacked[a * size + s, t]` is the probability that action a takes state s to state t, or 0 if a is forbidden."""

    cheap_columns = 24

    def __init__(self, states: Enumeration, successors: Successors | None = None) -> None:
        model = states.dynamics.model
        self.blocks, self.shape, self._actions = states, (states.size,), len(model.allowed)
        if isinstance(model.moves, ListedMoves):
            self.stacked, factors = _restricted(states, model.moves.matrices), 1
        else:
            successors = successors or Successors(model)
            self.stacked, factors = _listed(states, successors), max(map(len, successors.cpts))
        held_by(self, 12 * self.stacked.nnz + 4 * self.stacked.shape[0])
        self.terms = int(self.stacked.nnz)
        self.depth = int(np.diff(self.stacked.indptr).max()) + factors

    def by_action(self, values: Floats) -> Iterator[tuple[int, Floats]]:
        return enumerate((self.stacked @ values).reshape(self._actions, -1))

    def expectations(self, state: Sequence[int], columns: Floats) -> Floats:
        result: Floats = self._rows(state) @ columns
        return result

    def after(self, state: Sequence[int], choice: Floats) -> Floats:
        result: Floats = choice @ self._rows(state)
        return result

    def following(self, rule: DecisionRule) -> MatrixChain:
        from scipy.sparse import csr_array

        size, width = rule.actions.shape
        rows = rule.actions.astype(np.int64) * size + np.arange(size)[:, None]
        if width == 1:
            return MatrixChain(self.stacked[rows[:, 0]])
        picks = (rule.probabilities.ravel(), rows.ravel(), width * np.arange(size + 1))
        return MatrixChain(csr_array(picks, shape=(size, self.stacked.shape[0])) @ self.stacked)

    def _rows(self, state: Sequence[int]) -> Matrix:
        return self.stacked[self.blocks.block_of(state) + self.blocks.size * np.arange(self._actions)]


def _restricted(states: Enumeration, matrices: Sequence[Matrix]) -> Matrix:
    """The model's own matrices, on these states. They are in declared order, so a state's code is its row."""
    from scipy.sparse import diags_array, vstack

    require_memory(sum(24 * matrix.nnz for matrix in matrices))
    rows, parts = states.codes[0], []
    for matrix, where in zip(matrices, states.dynamics.allowed, strict=True):
        checkpoint()
        part = matrix if states.whole else matrix[rows][:, rows]
        parts.append(
            part if where == states.dynamics.manager.one else diags_array(states.refined([where])[2][:, 0]) @ part
        )
    return vstack(parts, format="csr")


def _listed(states: Enumeration, successors: Successors) -> Matrix:
    """A batch of states at a time."""
    from scipy.sparse import csr_array

    actions = range(len(successors.cpts))
    require_memory(16 * states.size * len(actions))
    counts = np.empty((len(actions), states.size), dtype=np.int32)
    pieces: list[list[tuple[Floats, NDArray[np.int32]]]] = [[] for _ in actions]
    done, entries, size = 0, 0, _BATCH_ENTRIES // successors.most + 1
    while done < states.size:
        progress("listing the transitions", done / states.size)
        batch = Batch(states.packing, states.codes[:, done : done + size])
        count, most = batch.codes.shape[1], 1
        for action in actions:
            checkpoint()
            sources, codes, probabilities = batch.successors(successors.cpts[action], successors.allowed[action])
            pieces[action].append((probabilities, states.numbers(codes)))
            counts[action, done : done + count] = np.bincount(sources, minlength=count)
            entries, most = entries + len(sources), max(most, len(sources))
        done += count
        size = min(4 * size, _BATCH_ENTRIES * count // most + 1, _BATCH_ENTRIES // 4)
        require_memory(12 * entries + 3 * counts.nbytes)
    require_within(entries, 2**31 - 1, "the number of transitions to list")
    weights, targets, at = np.empty(entries), np.empty(entries, dtype=np.int32), 0
    while pieces:  # each action's pieces are freed once copied
        for probabilities, numbers in pieces.pop(0):
            weights[at : at + len(numbers)], targets[at : at + len(numbers)] = probabilities, numbers
            at += len(numbers)
    firsts = np.append(0, counts.cumsum()).astype(np.int32)
    return csr_array((weights, targets, firsts), shape=(counts.size, states.size))
