"""All that the dense engine settles before it takes much memory, and what it will then cost."""

import math
from collections.abc import Sequence
from functools import cached_property, partial

from ..._diagrams import Add
from ..._errors import LimitError, MemoryLimitError
from ..._limits import counted, current_budget, progress
from ..._model.dynamics import Dynamics
from .axes import MAX_POINTS, Axes, Group
from .grid import Grid, occupied
from .grouping import groups_in
from .merging import merged
from .ordering import AxisOrder, Search
from .tables import Distributions, distinct_cpts, joint_tables, on_merged

_FOLLOWING = 35
"""Nanoseconds for a block in a backup of one policy."""
_BYTES_A_BLOCK, _BYTES_A_POINT = 64, 16
"""About: the trie and a few vectors; the tensor, and one thread's partial sums."""


class DensePlan:
    """Raises LimitError if the tensor or a table is too large.

    Given `groups` keep their values, and are split only so that the functions in `apart` are constant on each block.
    """

    def __init__(
        self,
        dynamics: Dynamics,
        states: Add,
        groups: Sequence[Group] | None = None,
        apart: Sequence[Add] = (),
        *,
        merge: bool = True,
        most_entries: float = math.inf,
    ) -> None:
        progress("planning the dense engine")
        self.dynamics, self.states, manager, model = dynamics, states, dynamics.manager, dynamics.model
        merge = merge and groups is None
        groups = groups_in(dynamics, states) if groups is None else groups
        members = Axes(manager, [Group.of(group.variables, group.members) for group in groups])
        cpts = [distinct_cpts(dynamics.distinct_cpts, group.variables) for group in groups]
        sizes = [_entries(members, g, own) for g, (own, _) in enumerate(cpts) if members.lengths[g] > 1]
        if (entries := sum(sizes)) > (room := min(most_entries, current_budget().limit / 64)):
            need = f"the dense engine would need {counted(entries)} entries in its tables"
            raise (LimitError if room == most_entries else MemoryLimitError)(
                f"{need}, past the {counted(room)} that it can take"
            )
        tables = [joint_tables(members, g, own) if members.lengths[g] > 1 else [] for g, (own, _) in enumerate(cpts)]
        if merge or apart:
            functions = [*manager.transfer(model.terms), *dict.fromkeys(dynamics.allowed), *apart]
            groups = merged(members, functions, tables, [group.value * (not merge) for group in groups])
        self.axes = axes = Axes(manager, groups)
        singles = 0 if axes.points < members.points else int(min(states.total(), 2.0**62))
        _require_room(axes.points, axes.points if states == manager.one else singles)
        self.rows = {
            g: Distributions.of(axes, g, [on_merged(axes, g, table) for table in tables[g]], cpts[g][1])
            for g in range(axes.count)
            if axes.lengths[g] > 1
        } or {0: Distributions.constant(len(dynamics.distinct_cpts))}
        read = {axis - axes.count for rows in self.rows.values() for axis in rows.same_step}
        self.rows |= {g: rows.by_afterstate() for g, rows in self.rows.items() if g not in read}
        self._has_state = occupied(manager, axes, states)
        self._search = Search(axes, self.rows, self._has_state)
        _require_room(axes.points, self._search.blocks)
        self._greedy, self._backups = self._search.greedy(), model.timing.backups

    @property
    def seconds(self) -> float:
        """For the whole solve on one thread. It is estimated from sizes, so it is the same on every machine."""
        following = self._search.blocks * _FOLLOWING * (self.dynamics.model.timing.horizon is None)
        return max(self.order.nanoseconds, following) * (self._backups + 10) / 1e9

    @cached_property
    def order(self) -> AxisOrder:
        return self._search.improved(self._greedy, self._backups)

    @cached_property
    def grid(self) -> Grid:
        order = [level.axis for level in self.order.levels]
        finer = partial(_finer_grid, self.dynamics, self.states, self.axes.groups)  # no cycle, so it is freed at once
        return Grid(self.dynamics.manager, self.states, self.axes, order, self._has_state, finer)


def _finer_grid(dynamics: Dynamics, states: Add, groups: Sequence[Group], apart: Sequence[Add]) -> Grid:
    return DensePlan(dynamics, states, groups, apart).grid


def _entries(axes: Axes, g: int, cpts: list[tuple[Add, ...]]) -> int:
    tested = [{axes.count + g}.union(*map(axes.tested_by, own)) for own in cpts]
    parents = [axis for axis in set().union(*tested) if axis < axes.count]
    return sum(axes.size(list(own)) for own in tested) + axes.size(parents) * len(cpts)


def _require_room(points: int, blocks: int) -> None:
    """There are at least so many `blocks`."""
    budget, size = current_budget(), _BYTES_A_POINT * points + _BYTES_A_BLOCK * blocks
    if size <= budget.limit - budget.used and points <= MAX_POINTS:
        return
    need = f"the dense engine would need at least {counted(size // 10**6)} MB, for a tensor of {counted(points)} values"
    if points > MAX_POINTS:
        raise LimitError(f"{need}, past its limit of {MAX_POINTS:,}")
    left = "what is left of " * (size <= budget.limit)
    raise MemoryLimitError(f"{need}, past {left}the memory limit of {budget.limit / 1e6:,.6g} MB")
