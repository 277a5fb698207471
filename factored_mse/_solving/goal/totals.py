"""The best expected total reward until a run ends, by policy iteration (Bertsekas and Tsitsiklis 1991).

A reward of -inf rules a row out. The others must lead only to nodes from which the run can surely be ended, and a
policy that does not end it must lose without limit. Nothing here is trusted: `excess` proves what is claimed.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..._diagrams import EPSILON, Floats, Ints, Mask
from ..._limits import checkpoint, current_budget, held_by
from ..._model.listed import Matrix
from ..choices import MatrixChain, first_rows, greatest
from ..fixed_point import System
from ..rounding import largest_entry
from .graph import Graph

_SWEEPS, _MOST_SWEEPS, _POLICY_SWEEPS, _CORRECTIONS = 24, 6_144, 80, 5
_FACTORISED_UP_TO, _QUICK, _MOST_ELIMINATIONS = 3_000, 120, 5e9
_NEAR, _PATIENCE = 1_000, 4
"""So many rounds within this multiple of the tolerance mean that only rounding is left."""


class Totals(NamedTuple):
    values: Floats
    policy: Ints
    """A row for each node, or -1. It ends the run."""
    rounds: int


def best_totals(
    graph: Graph,
    rewards: Floats,
    ends: Mask,
    values: Floats,
    tolerance: Callable[[Floats], Floats],
    *,
    policy: Ints | None = None,
    most: float = math.inf,
) -> Totals:
    """`values` holds those of the ends, and a first guess. `tolerance` gives, from values, one for each row's gap."""
    usable, rounds, near, sweeps = rewards > -np.inf, 0, 0, _SWEEPS
    order, rows = _ending(graph, np.empty(0, dtype=np.int32) if policy is None else policy[policy >= 0], usable, ends)
    while True:
        checkpoint()
        values, rounds = _evaluated(graph, order, rows, rewards, values, tolerance), rounds + 1
        allowed = tolerance(values)
        best = greatest(graph.owner, graph.gaps(rewards, values), graph.nodes)[order]
        worst = float((np.abs(best) / allowed[rows]).max(initial=0))
        near += worst <= _NEAR
        if worst <= 1 or near > _PATIENCE or rounds >= most or sweeps > _MOST_SWEEPS:
            policy = np.full(graph.nodes, -1, dtype=np.int32)
            policy[order] = rows
            return Totals(values, policy, rounds)
        values = graph.kernel.sweep(order, usable, rewards, values, sweeps)
        gaps = graph.gaps(rewards, values)
        best = greatest(graph.owner, gaps, graph.nodes)
        greedy = first_rows(graph.owner, usable & (gaps >= best[graph.owner]), graph.nodes)[order]
        better = gaps[greedy] > gaps[rows] + allowed[greedy] / 2
        sweeps = sweeps if better.any() else 4 * sweeps
        order, rows = _ending(graph, np.where(better, greedy, rows), usable, ends)


def excess(graph: Graph, gaps: Floats, margin: Floats, ends: Mask, policy: Ints | None = None) -> Floats | None:
    """A vector e with gap + margin + P e <= e on every row, or None if none was found.

    So no policy over these rows gathers more than e of gap + margin before the run ends.
    """
    zero = np.zeros(graph.nodes)
    e = best_totals(graph, gaps + 2 * margin, ends, zero, lambda _: margin / 4, policy=policy, most=100).values
    return _checked(graph, gaps + margin, e)


def in_proportion(graph: Graph, gaps: Floats, margin: Floats, sizes: Floats) -> Floats | None:
    """The same as a multiple of `sizes`, which takes no iteration. It exists if each row that needs it lowers them."""
    needed = np.flatnonzero(gaps + 2 * margin > 0)
    fall = -graph.gaps(np.zeros(len(gaps)), sizes)[needed]
    if not (fall > 0).all():
        return None
    return _checked(graph, gaps + margin, ((gaps[needed] + 2 * margin[needed]) / fall).max(initial=0) * sizes)


def _checked(graph: Graph, gathered: Floats, e: Floats) -> Floats | None:
    rounding = graph.sizes(np.zeros(len(gathered)), e)
    rounding *= EPSILON * (np.diff(graph.matrix.indptr) + 4)
    return e if (graph.gaps(gathered, e) <= -rounding).all() else None


def _marked(numbers: Ints, count: int) -> Mask:
    marked = np.zeros(count, dtype=bool)
    marked[numbers] = True
    return marked


def _ending(graph: Graph, preferred: Ints, usable: Mask, ends: Mask) -> tuple[Ints, Ints]:
    """A policy that ends the run, with the preferred rows wherever they have a chance to. Nearest nodes first."""
    order, rows = graph.kernel.attract(_marked(preferred, len(usable)) & usable, ends, False)
    if not (left := usable & ~(reached := ends | _marked(order, graph.nodes))[graph.owner]).any():
        return order, rows
    others, other_rows = graph.kernel.attract(left, reached, False)
    return np.concatenate([order, others]), np.concatenate([rows, other_rows])


def _evaluated(
    graph: Graph, order: Ints, rows: Ints, rewards: Floats, values: Floats, tolerance: Callable[[Floats], Floats]
) -> Floats:
    """V = reward + P V. Sweeps settle a policy that seldom goes round; corrections settle the others."""
    values, solve = graph.kernel.sweep(order, _marked(rows, len(rewards)), rewards, values, _POLICY_SWEEPS), None
    residual = graph.gaps(rewards, values)[rows]
    for _ in range(_CORRECTIONS):
        if (np.abs(residual) <= tolerance(values)[rows] / 2).all():
            break
        solve, corrected = solve or _Solver(graph.matrix[rows][:, order]), values.copy()
        with np.errstate(all="ignore"):
            corrected[order] += solve(residual)
            left = graph.gaps(rewards, corrected)[rows]
        if not np.abs(left).max() <= largest_entry(residual):  # the policy takes too long for doubles
            break
        values, residual = corrected, left
    return values


class _Solver:
    """Of x = b + P x: by elimination if P is small, or narrow and slow to iterate; else by iteration."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix, self._system = matrix, System(MatrixChain(matrix), 1.0)
        self._eliminate = matrix.shape[0] <= _FACTORISED_UP_TO

    def __call__(self, b: Floats) -> Floats:
        if not self._eliminate:
            goal = 1e-8 * largest_entry(b)
            x, steps = self._system.approach(b[:, None], goal, most=_QUICK)
            if steps < _QUICK:
                return x[:, 0]
            if not _is_narrow(self._matrix):
                return self._system.approach(b[:, None], goal, most=3_000)[0][:, 0]
            self._eliminate = True
        return np.full(len(b), np.nan) if self._factors is None else np.asarray(self._factors.solve(b))

    @cached_property
    def _factors(self) -> Any:
        from scipy.sparse import eye_array
        from scipy.sparse.linalg import splu

        try:
            factors = splu((eye_array(self._matrix.shape[0]) - self._matrix).tocsc())
        except RuntimeError:
            return None
        held_by(self, 12 * factors.nnz)
        return factors


def _is_narrow(matrix: Matrix) -> bool:
    """Whether elimination is cheap, as in a corridor or a grid. It fills only the envelope (George and Liu 1981)."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    place, entries = np.argsort(reverse_cuthill_mckee(matrix)), matrix.tocoo()
    i, j = place[entries.row], place[entries.col]
    widths = greatest(np.maximum(i, j).astype(np.int32), np.abs(i - j).astype(float), len(place)).clip(min=0)
    budget = current_budget()
    return bool(widths @ widths <= _MOST_ELIMINATIONS and 24 * widths.sum() <= budget.limit - budget.used)
