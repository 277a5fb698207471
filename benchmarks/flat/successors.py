"""The next states of listed states, and their probabilities."""

import math
from collections import Counter
from collections.abc import Iterable
from graphlib import TopologicalSorter

import numpy as np

from .model import Floats, Indices, Model
from .numbering import Codes, Packing
from .tables import Table, keeps_value, require_listable


class _Outcomes:
    """One CPT as sparse rows: a row for each class of states and each assignment to the same-step parents."""

    def __init__(self, model: Model, x: int, table: Table) -> None:
        n, own = model.n, model.n + x
        self.x, self.table = x, table
        self.depth = sum(v < n for v in table.variables)
        following = table.variables[self.depth :]
        self.same_step_parents = [v - n for v in following if v != own]
        rows = table.below(self.depth)
        if own in following:
            rows = np.moveaxis(rows, 1 + following.index(own), -1)
        else:
            rows = rows[..., None].repeat(model.arities[x], axis=-1)
        rows = rows.reshape(-1, rows.shape[-1])
        self.counts = np.count_nonzero(rows, axis=1)
        self.firsts = np.cumsum(self.counts) - self.counts
        self.values, self.probabilities = np.nonzero(rows)[1], rows[rows != 0]
        self.first_values, self.most = self.values.take(self.firsts, mode="clip"), int(self.counts.max())

    def is_certain(self, rows: Indices) -> bool:
        """Whether the current state alone gives the next value, in each of these rows."""
        return not self.same_step_parents and (self.most == 1 or self.counts.take(rows).max() == 1)


class Batch:
    """Some states, with the look-ups that all actions share."""

    def __init__(self, successors: "Successors", packing: Packing, codes: Codes) -> None:
        self._successors, self.packing, self.columns = successors, packing, packing.columns(codes)
        self._rows = {cpt: cpt.table.classes(self.columns, cpt.depth) for cpt in successors.distinct}
        self._uncertain = {cpt for cpt, rows in self._rows.items() if not cpt.is_certain(rows)}
        self._shifts = {cpt: self._shift(cpt) for cpt in self._rows}
        self._usual = self._moved(codes, successors.usual, ())

    def _shift(self, cpt: _Outcomes) -> Codes:
        """What the variable's move adds to each code. One that is uncertain in any of these states moves to 0."""
        following = 0 if cpt in self._uncertain else cpt.first_values.take(self._rows[cpt])
        return (following - self.columns[cpt.x]) * np.int64(self.packing.stride[cpt.x])

    def _moved(self, codes: Codes, done: Iterable[_Outcomes], undone: Iterable[_Outcomes]) -> Codes:
        codes = codes.copy()
        for cpt in undone:
            codes[self.packing.word[cpt.x]] -= self._shifts[cpt]
        for cpt in done:
            codes[self.packing.word[cpt.x]] += self._shifts[cpt]
        return codes

    def successors(self, action: int) -> tuple[Indices, Codes, Floats]:
        """Each transition's source (ascending), next state and probability."""
        packing, allowed = self.packing, self._successors.allowed[action]
        codes = self._moved(self._usual, *self._successors.unusual[action])
        uncertain = [cpt for cpt in self._successors.cpts[action] if cpt in self._uncertain]
        sources = np.arange(codes.shape[1])
        if allowed:
            sources = np.flatnonzero(allowed.at(self.columns))
            codes = codes[:, sources]
        probabilities = np.ones(len(sources))
        for cpt in uncertain:
            rows = self._rows[cpt].take(sources)
            for parent in cpt.same_step_parents:
                rows *= packing.arities[parent]
                rows += packing.column(codes, parent)
            counts, outcomes = cpt.counts.take(rows), cpt.firsts.take(rows)
            if (total := int(counts.sum())) > len(rows):
                require_listable(total)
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
        self.cpts = _changing_variables(model)
        self.allowed = [None if f is None else Table(model, f) for f in model.allowed]
        self.most = max(math.prod(cpt.most for cpt in cpts) for cpts in self.cpts)
        """No state has more next states than this under one action."""
        self.distinct = Counter(cpt for cpts in self.cpts for cpt in cpts)
        self.usual = {cpt for cpt, uses in self.distinct.items() if 2 * uses > len(self.cpts)}
        self.unusual = [(set(cpts) - self.usual, self.usual - set(cpts)) for cpts in self.cpts]
        """By action: the CPTs that it has beyond those of most actions, and those that it lacks."""


def _changing_variables(model: Model) -> list[list[_Outcomes]]:
    """For each action, the CPTs of the variables that it may change, parents first and otherwise narrowest first."""
    distinct = {}
    for x, function in model.distinct_cpts:
        if not keeps_value(model, x, table := Table(model, function)):
            distinct[x, function] = _Outcomes(model, x, table)
    width = {cpt: cpt.counts.mean() for cpt in distinct.values()}
    actions = []
    for action in model.cpts:
        cpts = {x: distinct[x, function] for x, function in enumerate(action) if (x, function) in distinct}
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
