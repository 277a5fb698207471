"""`engine="auto"` (docs/method.md, "Choosing an engine").

What the dense engine costs can be worked out beforehand, and what the compiled one costs cannot. So the compiled one
starts, and gives way once it is expected to take longer. Times are estimated from counts of work, never read from a
clock, so that a model gets the same engine on every run.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TypeVar

import numpy as np

from .._diagrams import Add
from .._errors import LimitError, MemoryLimitError, TimeLimitError
from .._limits import watching
from .._model.dynamics import Dynamics
from .._model.listed import ListedMoves
from .._solving.goal.graph import Graph
from .._solving.protocols import Engine
from .compiled import OVERRUN, CompiledEngine, require_room_for_cells
from .dense import DenseEngine, DensePlan
from .explicit import ExplicitEngine, FlatEngine, ListingCost

Solved = TypeVar("Solved")

_PLANNING = 1e-4
"""Seconds for each distinct CPT."""
_PAIR = 1e-10
"""A fraction of what the dense engine takes for one state, action and backup."""
_AS_A_POLICY = 40
"""A backup of one policy takes it about as long as a full one with this many actions."""
_LONG = 0.3
"""Seconds. The dense engine may merge states, so past this it is always considered."""
_MOST_ENTRIES = 1 << 22
"""In the tables of a plan. More would take long to make, and to no purpose."""
_FEW_OUTCOMES = 16
_GAIN = 1.5
"""That the dense engine is assumed to get from threads. Their true number must not bear on the result."""


class _RivalIsQuickerError(Exception):
    pass


def solve_with_best_engine(dynamics: Dynamics, labels: Add, solve: Callable[[Engine], Solved]) -> Solved:
    if isinstance(dynamics.model.moves, ListedMoves):
        return solve(FlatEngine(dynamics, labels))
    if dynamics.model.timing.ends and (solved := _solve_with_a_goal(dynamics, labels, solve)):
        return solved[0]
    rival = _Rival(dynamics, states := labels.minimum(1))
    try:
        return solve(CompiledEngine(dynamics, labels, rival.patience))
    except _RivalIsQuickerError:
        full = None
    except MemoryLimitError as error:
        full, rival = str(error), _Rival(dynamics, states)  # a plan may fit now that memory is free
    if isinstance(plan := rival.plan, str):
        raise MemoryLimitError(f"{full}; {plan}")
    try:
        return solve(DenseEngine(dynamics, labels, plan))
    except MemoryLimitError:
        if full:
            raise
    del rival, plan
    return solve(CompiledEngine(dynamics, labels))


def _solve_with_a_goal(dynamics: Dynamics, labels: Add, solve: Callable[[Engine], Solved]) -> tuple[Solved] | None:
    """Planning problems have many actions, of which a state allows few. So here the rival is the explicit engine."""
    listing = ListingCost.of(dynamics, labels.minimum(1))
    if not dynamics.model.timing.is_goal and not listing.is_sparse:
        return None

    def patience(expected: float) -> float:
        if not listing.fits:
            return math.inf
        if expected >= listing.seconds / 3:
            raise _RivalIsQuickerError
        return listing.seconds / 3

    if not (listing.fits and listing.little_merges):
        try:
            return (solve(CompiledEngine(dynamics, labels, patience)),)
        except _RivalIsQuickerError:
            pass
        except MemoryLimitError:
            if not listing.fits:
                raise
    return (solve(ExplicitEngine(dynamics, labels)),)


def engine_for_a_policy(dynamics: Dynamics, labels: Add, *, single_states: bool = False) -> Engine:
    """A user's policy seldom lets states merge as the values do, so the compiled engine comes last."""
    if isinstance(dynamics.model.moves, ListedMoves):
        return FlatEngine(dynamics, labels)
    listing = ListingCost.of(dynamics, states := labels.minimum(1))
    if listing.fits and (listing.seconds < _LONG or (listing.outcomes <= _FEW_OUTCOMES and single_states)):
        return ExplicitEngine(dynamics, labels)
    plan = "none suits a goal" if dynamics.model.timing.is_goal else _Rival(dynamics, states).plan
    if isinstance(plan, DensePlan) and plan.seconds < min(listing.seconds / 3, 200 * _LONG):
        return DenseEngine(dynamics, labels, plan)
    if listing.fits and (single_states or listing.little_merges or listing.seconds < 30 * _LONG):
        return ExplicitEngine(dynamics, labels)
    if not dynamics.model.timing.is_goal:
        require_room_for_cells(dynamics, states)
    return CompiledEngine(dynamics, labels)


class _Rival:
    def __init__(self, dynamics: Dynamics, states: Add) -> None:
        self._dynamics, self._states, self._looked_ahead = dynamics, states, False
        planning = _PLANNING * len({cpt for cpts in dynamics.distinct_cpts for cpt in cpts})
        timing = dynamics.model.timing
        actions = max(len(dynamics.distinct.actions), _AS_A_POLICY if timing.horizon is None else 0)
        at_least = states.total() * actions * timing.backups * _PAIR
        self._worth_planning = max((0.5 if states == dynamics.manager.one else 10) * planning, min(at_least, _LONG))

    def patience(self, expected: float) -> float:
        """A compilation that is cut short is lost, so that is done only when it is likely to settle the choice."""
        if expected < self._worth_planning:
            return 2 * self._worth_planning
        if isinstance(self.plan, str):
            if expected < 10 * _LONG:
                return 3 * _LONG
            if not self._looked_ahead:
                self._looked_ahead = True
                require_room_for_cells(self._dynamics, self._states)
            return math.inf
        if expected >= self.plan.seconds / _GAIN:
            raise _RivalIsQuickerError
        return self.plan.seconds / _GAIN / OVERRUN

    @cached_property
    def plan(self) -> DensePlan | str:
        """Or why there is none."""
        try:
            with watching():  # so that the stage is afterwards what it was
                return DensePlan(self._dynamics, self._states, most_entries=_MOST_ENTRIES)
        except TimeLimitError:
            raise
        except LimitError as error:
            return str(error)


def leading_to(dynamics: Dynamics, targets: Add, states: Add) -> Add | None:
    """Those of the `states` from which allowed actions can lead to a target; or None, if that is much work."""
    if isinstance(dynamics.model.moves, ListedMoves) or ListingCost.of(dynamics, states).seconds <= _LONG:
        with suppress(MemoryLimitError):
            operator = ExplicitEngine(dynamics, states).operator
            graph = Graph((choices := operator.choices()).cell, choices.matrix)
            is_target = operator.blocks.ranking.tabulate(targets) > 0
            return operator.blocks.diagram(graph.can_reach(is_target, np.ones(len(choices.cell), dtype=bool)))
    return dynamics.leading_to(targets, states)
