"""The next states of listed states, and their probabilities."""

import math
from graphlib import TopologicalSorter

import numpy as np
from numpy.typing import NDArray

from factored_mse._diagrams import Add, Floats
from factored_mse._model.model import Model

from .numbering import Codes, Packing
from .tables import Indices, Table, keeps_value, require_memory

_SAMPLE = 64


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
        classes, rows = len(rows), rows.reshape(-1, rows.shape[-1])
        self.counts = np.count_nonzero(rows, axis=1)
        self.counts_by_class = self.counts.reshape(classes, -1).mean(axis=1)
        self.firsts = np.cumsum(self.counts) - self.counts
        self.values, self.probabilities = np.nonzero(rows)[1], rows[rows != 0]


class Batch:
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


class Successors:
    """For each action, the CPTs of the variables that it may change, and its precondition if it has one."""

    def __init__(self, model: Model) -> None:
        self.cpts, self._variables = _changing_variables(model), model.manager.n
        self.allowed = [None if f == model.manager.one else Table(model.manager, f) for f in model.allowed]
        self.most = max(math.prod(int(cpt.counts.max()) for cpt in cpts) for cpts in self.cpts)
        """No state has more next states than this under one action."""

    def mean_count(self, states: Add) -> float:
        """About how many transitions a state of the set has, over all actions."""
        columns = list(states.draw(np.random.default_rng(0).random((_SAMPLE, self._variables))).T)
        total = 0.0
        for cpts, allowed in zip(self.cpts, self.allowed, strict=True):
            counts = allowed.at(columns) if allowed else np.ones(_SAMPLE)
            for cpt in cpts:
                counts *= cpt.counts_by_class[cpt.table.classes(columns, cpt.depth)]
            total += float(counts.mean())
        return total


def _changing_variables(model: Model) -> list[list[_Outcomes]]:
    """For each action, the CPTs of the variables that it may change, parents first and otherwise narrowest first."""
    distinct = {}
    for x, diagram in dict.fromkeys(pair for action in model.cpts for pair in enumerate(action)):
        if not keeps_value(model, x, table := Table(model.manager, diagram)):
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
