"""Transition matrices over all states, or over those reachable from a start."""

import math
from collections.abc import Iterator
from functools import cached_property
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from .._diagrams import Floats
from .._errors import InputError
from .._limits import checkpoint, require_within
from .._model.model import Model
from .._model.names import State
from .numbering import Codes, Numbering, Packing
from .tables import Columns, Indices, Table, immediate_rewards, keeps_value, require_memory

_BATCH_ENTRIES = 1 << 17
"""About how many transitions of one action are listed at a time, so that the work stays in the cache."""


class _Outcomes:
    """One CPT as sparse rows: a row for each class of states and each assignment to the same-step parents."""

    def __init__(self, model: Model, x: int, table: Table) -> None:
        n, own = model.manager.n, model.manager.next(x)
        self.x, self.table = x, table
        self.depth = sum(v < n for v in table.variables)
        following = table.variables[self.depth :]
        self.same_step_parents = [v - n for v in following if v != own]
        rows = table.below(self.depth)
        if own in following:
            rows = np.moveaxis(rows, 1 + following.index(own), -1)
        else:
            rows = rows[..., None].repeat(model.names.arities[x], axis=-1)
        rows = rows.reshape(-1, rows.shape[-1])
        self.counts = np.count_nonzero(rows, axis=1)
        self.firsts = np.cumsum(self.counts) - self.counts
        self.values, self.probabilities = np.nonzero(rows)[1], rows[rows != 0]


class _Batch:
    """Some states, with the look-ups that all actions share."""

    def __init__(self, packing: Packing, codes: Codes) -> None:
        self.packing, self.codes, self.columns = packing, codes, packing.columns(codes)
        self._rows: dict[_Outcomes, Indices] = {}
        self._shifts: dict[_Outcomes, NDArray[np.int64] | None] = {}

    def rows(self, cpt: _Outcomes) -> Indices:
        if cpt not in self._rows:
            self._rows[cpt] = cpt.table.classes(self.columns, cpt.depth)
        return self._rows[cpt]

    def certain_shift(self, cpt: _Outcomes) -> NDArray[np.int64] | None:
        """What the variable's move adds to each code, if each of these states leaves it just one next value."""
        if cpt not in self._shifts:
            self._shifts[cpt] = None
            if not cpt.same_step_parents and cpt.counts.take(rows := self.rows(cpt)).max() == 1:
                moves = cpt.values[cpt.firsts].take(rows) - self.columns[cpt.x]
                self._shifts[cpt] = moves * self.packing.stride[cpt.x]
        return self._shifts[cpt]

    def successors(self, cpts: list[_Outcomes], allowed: Table | None) -> tuple[Indices, Codes, Floats]:
        """Each transition's source (ascending), next state and probability. `cpts` has parents before children."""
        packing, codes, uncertain = self.packing, self.codes.copy(), []
        for cpt in cpts:
            if (shift := self.certain_shift(cpt)) is None:
                uncertain.append(cpt)
            else:
                codes[packing.word[cpt.x]] += shift
        for cpt in uncertain:
            codes[packing.word[cpt.x]] -= self.columns[cpt.x] * np.int64(packing.stride[cpt.x])
        sources = np.arange(codes.shape[1])
        if allowed:
            sources = np.flatnonzero(allowed.at(self.columns))
            codes = codes[:, sources]
        probabilities = np.ones(len(sources))
        for cpt in uncertain:
            rows = self.rows(cpt).take(sources)
            for parent in cpt.same_step_parents:
                rows *= packing.arities[parent]
                rows += packing.column(codes, parent)
            counts, outcomes = cpt.counts.take(rows), cpt.firsts.take(rows)
            if (total := int(counts.sum())) > len(rows):
                require_memory(64 * total)
                origins = np.arange(len(rows)).repeat(counts)
                outcomes = (outcomes + counts - counts.cumsum()).take(origins)
                outcomes += np.arange(total)
                sources, codes, probabilities = sources.take(origins), codes.take(origins, 1), probabilities[origins]
                probabilities *= cpt.probabilities.take(outcomes)
            codes[packing.word[cpt.x]] += (cpt.values * packing.stride[cpt.x]).take(outcomes)
        return sources, codes, probabilities


class SparseModel:
    """A model as matrices over numbered states.

    With no start these are all states, in row-major order of the declared variables and values, and every action has
    its row in every state. With a start they are those that allowed actions can reach, the start first, and the row
    of a forbidden action is empty. Raises MemoryLimitError if the matrices would pass the budget.
    """

    transitions: list[csr_array]
    """`transitions[a][s, t]` is the probability that action a takes state s to state t."""
    reward: Floats
    """reward(s), which is also what the last state of a horizon is worth."""
    rewards: list[Floats]
    """`rewards[a][s]` is reward(s) - cost_a(s), or -inf where a is forbidden. Actions may share an array."""

    def __init__(self, model: Model, start: State | None = None) -> None:
        self._packing = Packing(model.names.arities)
        self._numbering = None
        if start is None:
            require_within(model.names.states, 2**31 - 1, "the number of states to list")
            require_memory(16 * model.names.states * len(model.cpts))
            self._all_codes = np.arange(model.names.states, dtype=np.int64)[None]
        else:
            self._numbering = Numbering(self._packing.words, model.names.states)
            self._numbering.add(self._packing.pack(start))
        self.transitions = self._explore(model)
        self.states = self._codes.shape[1]
        self.shape = (self.states,)
        columns: Columns = self._packing.columns(self._codes)
        self.reward, self.rewards = immediate_rewards(model, lambda table: table.at(columns))

    @cached_property
    def assignments(self) -> NDArray[np.int32]:
        """A row for each state, with the value of each variable."""
        return np.stack(self._packing.columns(self._codes), axis=1).astype(np.int32)

    def place(self, state: State) -> tuple[int, ...]:
        codes = self._packing.pack(state)
        number = int(self._numbering.find(codes)[0] if self._numbering else codes[0, 0])
        if number < 0:
            raise InputError(f"the state {state} cannot be reached from the start")
        return (number,)

    def expectations(self, values: Floats) -> Iterator[tuple[int, Floats]]:
        """Each action with E[values(s') | s, a]."""
        return ((action, matrix @ values) for action, matrix in enumerate(self.transitions))

    @property
    def _codes(self) -> Codes:
        return self._numbering.codes if self._numbering else self._all_codes

    def _explore(self, model: Model) -> list[csr_array]:
        """Breadth first, a batch of states at a time."""
        actions = _changing_variables(model)
        conditions = [Table(model, f) if self._numbering and f != model.manager.one else None for f in model.allowed]
        pieces: list[list[tuple[NDArray[Any], ...]]] = [[] for _ in actions]
        done, entries = 0, 0
        widest = max(math.prod(int(cpt.counts.max()) for cpt in cpts) for cpts in actions)
        size = _BATCH_ENTRIES // widest + 1
        while done < self._codes.shape[1]:
            batch = _Batch(self._packing, self._codes[:, done : done + size])
            count, most = batch.codes.shape[1], 1
            for cpts, allowed, rows in zip(actions, conditions, pieces, strict=True):
                checkpoint()
                sources, codes, probabilities = batch.successors(cpts, allowed)
                targets = self._numbering.add(codes) if self._numbering else codes[0].astype(np.int32)
                rows.append((probabilities, targets, np.bincount(sources, minlength=count).astype(np.int32)))
                entries, most = entries + len(targets), max(most, len(targets))
            done += count
            size = min(4 * size, _BATCH_ENTRIES * count // most + 1, _BATCH_ENTRIES // 4)
            require_memory(12 * entries + 12 * done * len(actions))
        matrices = []
        while pieces:
            probabilities, targets, counts = map(np.concatenate, zip(*pieces.pop(0), strict=True))
            require_within(len(targets), 2**31 - 1, "the number of transitions of one action")
            firsts = np.append(0, counts.cumsum()).astype(np.int32)
            matrices.append(csr_array((probabilities, targets, firsts), shape=(done, done)))
        return matrices


def _changing_variables(model: Model) -> list[list[_Outcomes]]:
    """For each action, the CPTs of the variables that it may change, parents first and otherwise narrowest first."""
    distinct = {}
    for x, diagram in dict.fromkeys(pair for action in model.cpts for pair in enumerate(action)):
        if not keeps_value(model, x, table := Table(model, diagram)):
            distinct[x, diagram] = _Outcomes(model, x, table)
    width = {cpt: cpt.counts.mean() for cpt in distinct.values()}
    actions = []
    for action in model.cpts:
        cpts = {x: distinct[x, diagram] for x, diagram in enumerate(action) if (x, diagram) in distinct}
        graph = TopologicalSorter({cpt: [cpts[p] for p in cpt.same_step_parents if p in cpts] for cpt in cpts.values()})
        graph.prepare()
        ready: list[_Outcomes] = []
        order = []
        while graph.is_active():
            ready += graph.get_ready()
            order.append(narrowest := min(ready, key=width.__getitem__))
            ready.remove(narrowest)
            graph.done(narrowest)
        actions.append(order)
    return actions
