"""What can and what must happen in an MDP, from its graph alone (Baier and Katoen 2008, section 10.6)."""

import numpy as np

from ..._diagrams import Floats, Ints, KernelGraph, Mask
from ..._limits import checkpoint, current_budget, current_threads, held_by
from ..._model.listed import Matrix


class Graph:
    """Nodes, and rows that each belong to a node and lead to others.

    A row that may stay at its node is taken again until it leaves. That changes no value, and spares the rounding of
    1 - p for a p near 1. A row that can never leave is empty.
    """

    def __init__(self, owner: Ints, matrix: Matrix) -> None:
        from scipy.sparse import csr_array

        held_by(self, 20 * matrix.nnz + 80 * len(owner) + 80 * matrix.shape[1])  # with the vectors of a solve
        self.owner, self.nodes, lengths = owner, matrix.shape[1], np.diff(matrix.indptr)
        self.repeats = np.ones(len(owner))
        """How often a row is expected to be taken before it leaves."""
        data, targets, ends = matrix.data, matrix.indices, matrix.indptr
        if (staying := np.flatnonzero(targets == owner.repeat(lengths))).size:
            rows = ends.searchsorted(staying.astype(ends.dtype), side="right") - 1
            lengths = lengths - np.bincount(rows, minlength=len(owner))
            data, targets, ends = np.delete(data, staying), np.delete(targets, staying), np.append(0, lengths.cumsum())
            rows = rows[lengths[rows] > 0]
            self.repeats[rows] = 1 / (csr_array((data, targets, ends), matrix.shape) @ np.ones(self.nodes))[rows]
            data *= self.repeats.repeat(lengths)
        targets, ends = (np.ascontiguousarray(numbers, dtype=np.int32) for numbers in (targets, ends))
        self.matrix, self.leaves = csr_array((data, targets, ends), matrix.shape), lengths > 0
        self.kernel = KernelGraph(current_budget(), self.nodes, np.ascontiguousarray(owner), ends, targets, data)

    def leading_to(self, nodes: Mask) -> Mask:
        """The rows that can lead to one of these in a step."""
        rows: Mask = self.matrix @ nodes.astype(float) > 0
        return rows

    def can_reach(self, targets: Mask, rows: Mask) -> Mask:
        """The nodes from which some policy over these rows has a chance of a target."""
        return self._joined(targets, rows, every=False)

    def cannot_avoid(self, targets: Mask, rows: Mask) -> Mask:
        """Those from which every such policy has."""
        return self._joined(targets, rows, every=True)

    def surely_reach(self, targets: Mask, rows: Mask) -> tuple[Mask, Mask]:
        """Those from which one reaches a target with probability 1, and the rows that such a policy may take."""
        rows = rows & self.leaves & ~targets[self.owner]
        while True:
            checkpoint()
            doomed = self.cannot_avoid(~self.can_reach(targets, rows), rows)
            if not doomed.any() or not (risky := rows & (doomed[self.owner] | self.leading_to(doomed))).any():
                return ~doomed, rows
            rows = rows & ~risky

    def end_components(self, rows: Mask) -> tuple[Ints, Mask]:
        """Sets of nodes that some policy over these rows never leaves, and in which it visits every node and row.

        Gives each node's first fellow in the largest such set, or else itself; and the rows that stay within them.
        """
        row = np.arange(len(rows), dtype=np.int32).repeat(np.diff(self.matrix.indptr))
        source = self.owner[row]
        while True:
            component = self.kernel.components(rows)
            if not (leaving := row[rows[row] & (component[source] != component[self.matrix.indices])]).size:
                first = np.unique(component, return_index=True)[1]
                return first[component].astype(np.int32), rows
            rows = rows.copy()
            rows[leaving] = False
            idle = np.bincount(self.owner[rows], minlength=self.nodes) == 0
            rows &= ~self.leading_to(self.cannot_avoid(idle, rows))

    def collapsed(self, node: Ints) -> "Graph":
        """With each node replaced by another. The rows keep their numbers."""
        matrix = self.matrix
        return Graph(node[self.owner], type(matrix)((matrix.data, node[matrix.indices], matrix.indptr), matrix.shape))

    def gaps(self, rewards: Floats, values: Floats) -> Floats:
        """Q - V, for each row."""
        return self.kernel.expect(values, rewards, -1.0, current_threads())

    def sizes(self, rewards: Floats, values: Floats) -> Floats:
        """For each row, the sum of the sizes of what its gap is made of."""
        finite = np.abs(rewards)
        finite[finite == np.inf] = 0
        return self.kernel.expect(np.abs(values), finite, 1.0, current_threads())

    def _joined(self, seeds: Mask, rows: Mask, *, every: bool) -> Mask:
        nodes = seeds.copy()
        if seeds.any() and not seeds.all():
            nodes[self.kernel.attract(rows, seeds, every)[0]] = True
        return nodes
