"""Recovers the additive parts of a function that was written as one tree.

Two variables interact if a mixed second difference is not zero. A function is a sum of parts, one for each
clique of the interaction graph (the argument is that of the Hammersley-Clifford theorem).
"""

import itertools
import math

import networkx as nx
import numpy as np

from .._diagrams import Add, Floats, Manager
from .._limits import checkpoint
from .noise import LEAF_NOISE, denoised, without_noise

INTERACTION = 1e-9
"""Second differences up to this share of the largest leaf are no interaction."""

_MAX_CLIQUES = 200
_MAX_TABLE = 1 << 18


def additive_parts(manager: Manager, f: Add, may_err: float) -> tuple[list[Add], float]:
    """The parts, and the most by which their sum differs from `f`: at most `may_err`."""
    scale = _largest(f)
    for share in (INTERACTION, LEAF_NOISE):
        cliques = _cliques(f, share * scale)
        if not 1 < len(cliques) <= _MAX_CLIQUES:
            break
        parts = _parts_over(f, cliques)
        parts = [without_noise(part, scale)[0] for part in _with_most_zeros(manager, parts, cliques, scale)]
        split_error = _largest(f - manager.sum(parts))
        # Beside a huge leaf, rounding hides real differences: then the tree is better left whole.
        if split_error <= may_err:
            return [part for part in parts if not part.is_zero], split_error
    return [f], 0.0


def separate_parts(manager: Manager, f: Add) -> list[Add]:
    """Those of its exactly additive parts that share no variable, with the others added up."""
    parts, graph = additive_parts(manager, f, 4 * LEAF_NOISE * _largest(f))[0], nx.Graph()
    for i, part in enumerate(parts):
        graph.add_node(i)
        graph.add_edges_from((i, ~x) for x in part.support())
    return [manager.sum(parts[i] for i in group if i >= 0) for group in nx.connected_components(graph)]


def _largest(f: Add) -> float:
    return float(np.abs(f.leaves()).max())


def _cliques(f: Add, threshold: float) -> list[list[int]]:
    graph = nx.Graph()
    graph.add_nodes_from(f.support())
    for x in f.support():
        checkpoint()
        change = f - f.restrict(x, 0)
        apart = np.diff(change.leaves()).min(initial=np.inf) > threshold  # then all that it tests matters enough
        graph.add_edges_from(
            (x, y)
            for y in change.support()
            if y > x and (apart or _largest(change - change.restrict(y, 0)) > threshold)
        )
    return sorted(sorted(clique) for clique in itertools.islice(nx.find_cliques(graph), _MAX_CLIQUES + 1))


def _parts_over(f: Add, cliques: list[list[int]]) -> list[Add]:
    """Each part is what is left of f, with the variables outside its clique at their first values."""
    parts = []
    for clique in cliques:
        part = f
        for x in set(f.support()) - set(clique):
            part = part.restrict(x, 0)
        parts.append(part)
        f = f - part
    return parts


def _with_most_zeros(manager: Manager, parts: list[Add], cliques: list[list[int]], scale: float) -> list[Add]:
    """A function of the variables that two cliques share can move from one part to the other. Move while that helps."""
    tables = {
        i: denoised(manager.to_table(part, clique), scale)
        for i, (part, clique) in enumerate(zip(parts, cliques, strict=True))
        if math.prod(manager.arities[x] for x in clique) <= _MAX_TABLE
    }
    for _ in range(10):
        moved = False
        for i, j in itertools.combinations(tables, 2):
            checkpoint()
            shared = sorted(set(cliques[i]) & set(cliques[j]))
            ours, theirs = (
                np.moveaxis(tables[k], [cliques[k].index(x) for x in shared], range(len(shared))) for k in (i, j)
            )
            shape = ours.shape[: len(shared)]
            shift = _best_shift(ours.reshape(math.prod(shape), -1), theirs.reshape(math.prod(shape), -1), scale)
            if shift.any():
                ours.T[...] -= shift.reshape(shape).T
                theirs.T[...] += shift.reshape(shape).T
                moved = True
        if not moved:
            break
    return [manager.table(cliques[i], tables[i]) if i in tables else part for i, part in enumerate(parts)]


def _best_shift(ours: Floats, theirs: Floats, scale: float) -> Floats:
    """For each row, the m that makes the largest share of ours - m and of theirs + m zero. Among equals, 0.

    But a sum that is always a cost must not become a larger cost and its refund, nor a gain the reverse. Where it
    would, the part with fewer levels gets the zeros, and the other keeps what the two have in common.
    """
    rows = len(ours)
    shifts, codes = np.unique(denoised(np.hstack([np.zeros((rows, 1)), ours, -theirs]), scale), return_inverse=True)
    shares = np.concatenate([[1e-9], *(np.full(part.shape[1], 1 / part.shape[1]) for part in (ours, theirs))])
    keys, back = np.unique(codes.reshape(rows, -1) + len(shifts) * np.arange(rows)[:, None], return_inverse=True)
    score = np.bincount(back.ravel(), np.tile(shares, rows))
    row, code = np.divmod(keys, len(shifts))
    best: Floats = shifts[code[np.lexsort((score, row))[np.searchsorted(row, np.arange(rows), side="right") - 1]]]

    slack = INTERACTION * scale
    our_levels, their_levels = ((np.diff(np.sort(part)) > slack).sum(axis=1) for part in (ours, theirs))
    for sign in 1, -1:
        # Between these two shifts, both parts have the sign of their sum.
        low, high = (sign * ours).max(axis=1), -(sign * theirs).max(axis=1)
        refunds = (low <= high + slack) & ((sign * best < low - slack) | (sign * best > high + slack))
        best = np.where(refunds, sign * np.where(their_levels <= our_levels, high, low), best)
    return best
