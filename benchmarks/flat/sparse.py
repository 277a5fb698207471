"""A breadth-first search in numpy, a batch of states at a time, that lists the transitions as one sparse matrix."""

import numpy as np
from scipy.sparse import csr_array

from .iteration import Matrix
from .model import Floats, Indices, Model, State
from .numbering import AllStates, Numbering, Packing
from .successors import Batch, Successors
from .tables import Table, immediate_rewards, require_listable

_BATCH_ENTRIES = 1 << 17
"""About how many transitions of one action are listed at a time, so that the work stays in the cache."""


def listed(model: Model, start: State, all_states: bool) -> Matrix:
    if all_states:
        require_listable(model.states)
    packing = Packing(model.arities[: model.n])
    states = AllStates(model.states) if all_states else Numbering(packing.words, model.states)
    first = int(states.numbers(packing.pack(start))[0])
    stacked = _transitions(Successors(model), packing, states)
    columns = packing.columns(states.codes)
    last, rewards = immediate_rewards(model, (states.size,), lambda f: Table(model, f).at(columns))
    return Matrix(stacked, last, rewards, first)


def _transitions(successors: Successors, packing: Packing, states: AllStates | Numbering) -> csr_array:
    """Of `states`, which grows as new ones are met."""
    pieces: list[list[tuple[Indices, Indices, Floats]]] = [[] for _ in successors.cpts]
    done, entries, size = 0, 0, _BATCH_ENTRIES // successors.most + 1
    while done < states.size:
        batch, count = Batch(successors, packing, states.codes[:, done : done + size]), min(size, states.size - done)
        found = [batch.successors(action) for action in range(len(pieces))]
        lengths = [len(sources) for sources, _, _ in found]
        if sum(lengths) < _BATCH_ENTRIES:  # one look-up costs less than many small ones
            together = states.numbers(np.concatenate([codes for _, codes, _ in found], axis=1))
            targets = np.split(together, np.cumsum(lengths[:-1], dtype=np.intp))
        else:
            targets = [states.numbers(codes) for _, codes, _ in found]
        for own, (sources, _, probabilities), numbers in zip(pieces, found, targets, strict=True):
            own.append((np.bincount(sources, minlength=count).astype(np.int32), numbers, probabilities))
        done, entries = done + count, entries + sum(lengths)
        require_listable(entries)
        size = min(4 * size, _BATCH_ENTRIES * count // max(1, *lengths) + 1, _BATCH_ENTRIES // 4)
    firsts = np.concatenate([[0], *(counts for own in pieces for counts, _, _ in own)]).cumsum(dtype=np.int32)
    weights, columns, at = np.empty(entries), np.empty(entries, dtype=np.int32), 0
    while pieces:  # each action's pieces are freed once copied
        for _, numbers, probabilities in pieces.pop(0):
            weights[at : at + len(numbers)], columns[at : at + len(numbers)] = probabilities, numbers
            at += len(numbers)
    return csr_array((weights, columns, firsts), shape=(len(firsts) - 1, states.size))
