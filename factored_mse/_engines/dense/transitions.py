"""A plan as the kernel's trie."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._diagrams import Axis, Factor, Floats, Integers, Ints, Trie, TrieRule
from ..._limits import current_budget, current_threads, held_by, progress
from ..._solving.protocols import DecisionRule
from .plan import DensePlan

_WORTH_A_THREAD = 200_000
"""Nanoseconds of one backup."""


class DenseTransitions:
    """The kernel's actions are the distinct ones. `rewards` is by kind and such action, and `kind` by block."""

    cheap_columns = 4

    def __init__(self, plan: DensePlan, rewards: Floats, kind: Ints | None, *, portable: bool = False) -> None:
        progress("sorting the states by their distributions")
        self.plan, self.blocks, self._distinct = plan, plan.grid, plan.dynamics.distinct
        lanes, axes = np.zeros(len(self._distinct.actions), dtype=np.int64), []
        for j, g in enumerate(plan.grid.order):
            tables = plan.rows[g].row_of.shape[1]
            pairs, lanes = np.unique(lanes * tables + plan.rows[g].table_of, return_inverse=True)
            axes.append(_axis(plan, j, *np.divmod(pairs, tables)))
        held_by(self, sum(_bytes(plan, j, len(lanes)) for j in range(len(axes))))
        threads = max(1, min(current_threads(), int(plan.order.nanoseconds / _WORTH_A_THREAD)))
        discount, first_wide = plan.dynamics.model.timing.discount, plan.order.first_wide
        self.trie = Trie(
            current_budget(),
            axes,
            first_wide,
            plan.grid.places,
            lanes.tolist(),
            rewards,
            kind,
            discount,
            threads,
            portable,
        )
        groups = (plan.axes.groups[g] for g in plan.rows)
        self.depth = sum(len(group.members) + len(group.variables) for group in groups)
        self.terms = round(sum(level.nodes * level.lanes * level.rest for level in plan.order.levels))

    def expectations(self, state: Sequence[int], columns: Floats) -> Floats:
        return self.trie.expect_at(self.blocks.block_of(state), np.ascontiguousarray(columns))[self._distinct.number]

    def after(self, state: Sequence[int], choice: Floats) -> Floats:
        weights = np.bincount(self._distinct.number, choice).astype(float)
        return self.trie.spread_at(self.blocks.block_of(state), weights)

    def following(self, rule: DecisionRule) -> "_TrieChain":
        probabilities = np.ascontiguousarray(rule.probabilities) if rule.actions.shape[1] > 1 else None
        width = np.min_scalar_type(len(self._distinct.actions))
        lanes = np.ascontiguousarray(self._distinct.numbers_of(rule.actions), dtype=width)
        return _TrieChain(self, lanes, probabilities, self.trie.rule(lanes, probabilities))


class _TrieChain(NamedTuple):
    transitions: DenseTransitions
    actions: Integers
    probabilities: Floats | None
    by_leaf: TrieRule

    @property
    def is_listed(self) -> bool:
        return False

    def affine(self, b: Floats, discount: float, x: Floats) -> Floats:
        return self.by_leaf.affine(np.ascontiguousarray(b), discount, np.ascontiguousarray(x))

    def spread(self, d: Floats) -> Floats:
        return self.by_leaf.spread(np.ascontiguousarray(d).reshape(len(d), -1)).reshape(d.shape)

    def reached_from(self, seeds: Ints) -> tuple["_TrieChain", Ints]:
        """A tensor cannot leave points out."""
        return self, np.arange(len(self.actions), dtype=np.int32)

    def equations(self, most: int) -> tuple[Any, int] | None:
        """Each block's next points, found one axis at a time with same-step parents first."""
        from scipy.sparse import csr_array

        plan, grid = self.transitions.plan, self.transitions.blocks
        chance = np.ones(self.actions.shape) if self.probabilities is None else self.probabilities
        block, choice = np.nonzero(chance)
        action, chance, place = self.actions[block, choice], chance[block, choice], np.zeros_like(block)
        for g in reversed(grid.order):
            rows, context = plan.rows[g], np.zeros_like(block)
            for parent in (axis - plan.axes.count for axis in rows.same_step):
                context = (
                    context * plan.axes.lengths[parent] + place // grid.strides[parent] % plan.axes.lengths[parent]
                )
            true_rows = rows.rows if rows.noise is None else rows.noise[: len(rows.rows), None]
            table = csr_array(true_rows.reshape(-1, true_rows.shape[2]))
            row = rows.row_of[grid.by_block(rows.classes)[block], rows.table_of[action]]
            if np.diff(table.indptr)[picks := row * true_rows.shape[1] + context].sum() > most:
                return None
            outcomes = table[picks].tocoo()
            block, action, chance = block[outcomes.row], action[outcomes.row], chance[outcomes.row] * outcomes.data
            place = place[outcomes.row] + outcomes.col * grid.strides[g]
        matrix = csr_array((chance, (block, place)), shape=(grid.size, plan.axes.points))
        return matrix if grid.places is None else matrix[:, grid.places], grid.size


def _axis(plan: DensePlan, j: int, parent: Ints, table: Ints) -> Axis:
    grid, axes = plan.grid, plan.axes
    rows, later = plan.rows[grid.order[j]], grid.order[j + 1 :]
    parents, classes = rows.classes
    strides = {g: math.prod(classes.shape[place + 1 :]) for place, g in enumerate(parents)}
    context = np.empty(0, dtype=np.int32)
    if rows.same_step:
        numbers = np.arange(axes.size(rows.same_step), dtype=np.int32).reshape(
            [axes.lengths[a] for a in rows.same_step]
        )
        by_later = Factor(tuple(axis - axes.count for axis in rows.same_step), numbers).along(later)
        context = np.broadcast_to(by_later, grid.shape[j + 1 :]).flatten()
    noise = np.empty(0) if rows.noise is None else rows.noise.ravel()
    by_axis = [strides.get(g, 0) for g in grid.order]
    return Axis(by_axis, classes.ravel(), rows.row_of, rows.rows, context, noise, parent.tolist(), table.tolist())


def _bytes(plan: DensePlan, j: int, actions: int) -> int:
    """Of the kernel's tables for one level."""
    rows, level = plan.rows[plan.grid.order[j]], plan.order.levels[j]
    wide = 8 * (actions + 4) * int(rows.wide_terms.sum()) if j >= plan.order.first_wide else 0
    return (
        3 * (rows.rows.nbytes + rows.row_of.nbytes)
        + rows.classes.array.nbytes
        + 4 * level.rest * bool(rows.same_step)
        + wide
    )
