"""The states that the start can lead to, and perhaps a few more, in classes that agree on the known variables."""

import math
from functools import reduce

import numpy as np

from .._diagrams import Add, Floats, Ints, number_rows
from .._engines.explicit.listing import RankedStates
from .._errors import LimitError
from .._limits import counted, held_by
from .._model.belief import FULLY_OBSERVED, observations_of
from .._model.dynamics import Dynamics
from .known import known_variables

MAX_PAIRS = 40_000_000
"""Of a state and an action, times the horizon if there is one."""
_WIDER = 1.5
MOST_MOVES = 20_000
"""Pairs of a class and an action. Each is listed by a few calls from Python."""


def out_of_reach(cause: str) -> LimitError:
    return LimitError(f"this model is too large to solve with its state hidden: {cause}; {FULLY_OBSERVED}")


class Classes:
    """Sets of states, such that a belief lies within one. States are numbered class by class."""

    def __init__(self, ranked: RankedStates, known: list[int], rank: Ints, sizes: Ints, at_start: int) -> None:
        self.dynamics, self.ranked, self.known, self.sizes = ranked.dynamics, ranked, known, sizes
        self.rank = rank
        """Each state's place in the diagram's own order, which ascends within a class."""
        self.at_start = at_start
        """The start is in the first so many classes, which do not overlap."""
        self.values = ranked.states.states()[rank]
        self.class_of, self.first = np.arange(len(sizes), dtype=np.int32).repeat(sizes), np.append(0, sizes.cumsum())
        held_by(self, self.values.nbytes + 12 * len(rank))

    @property
    def count(self) -> int:
        return len(self.sizes)

    def span(self, number: int) -> slice:
        return slice(*self.first[number : number + 2].tolist())

    def facts(self, number: int) -> dict[int, int]:
        """The values of the known variables in a class."""
        return dict(zip(self.known, self.values[self.first[number], self.known].tolist(), strict=True))

    def within(self, number: int, states: Ints) -> Ints:
        """The number within a class of the state in each row, or -1."""
        own, ranks = self.rank[self.span(number)], self.ranked.blocks_of(np.ascontiguousarray(states))
        places = own.searchsorted(ranks).clip(max=len(own) - 1)
        return np.where(own[places] == ranks, places, -1).astype(np.int32)

    def tabulate(self, f: Add) -> Floats:
        """A function of the state, from any manager."""
        return self.ranked.ranking.tabulate(self.dynamics.manager.transfer([f])[0])[self.rank]


class KnownClasses(Classes):
    """One for each setting of the known variables."""

    def __init__(self, dynamics: Dynamics, known: list[int] | None = None) -> None:
        actions, horizon = len(dynamics.allowed), dynamics.model.timing.horizon
        for states in dynamics.reaching(dynamics.start):
            if (count := states.total()) * actions * (horizon or 1) > MAX_PAIRS:
                others = f"{actions:,} actions" + (f" and a horizon of {horizon:,}" if horizon else "")
                raise out_of_reach(f"its start can lead to {counted(count)} states or more, with {others}")
        known = _few_enough(dynamics, states) if known is None else known
        states = _evened(dynamics, states, known)
        by_rank = _numbered(states.states(), known)
        rank, sizes = np.argsort(by_rank, kind="stable").astype(np.int32), np.bincount(by_rank).astype(np.int32)
        super().__init__(RankedStates(dynamics, states), known, rank, sizes, len(sizes))
        self.number = np.empty_like(rank)
        """Of each rank."""
        self.number[rank] = np.arange(len(rank))

    def numbers(self, states: Ints) -> Ints:
        """For a state in each row."""
        return self.number[self.ranked.blocks_of(np.ascontiguousarray(states))]


def _numbered(rows: Ints, variables: list[int]) -> Ints:
    return number_rows(rows[:, variables])[0] if variables else np.zeros(len(rows), dtype=np.int32)


def _classes(dynamics: Dynamics, states: Add, known: list[int]) -> Add:
    """All the states whose known variables are as in one of these."""
    return reduce(Add.max_over, set(range(dynamics.manager.n)) - set(known), states)


def _evened(dynamics: Dynamics, states: Add, known: list[int]) -> Add:
    """Classes can share matrices only if they have the same hidden states. So if that takes few more, all get them."""
    wider = _classes(dynamics, states, known) * reduce(Add.max_over, known, states)
    is_few = wider.total() <= _WIDER * states.total() and not dynamics.model.has_preconditions
    return wider if wider != states and is_few and (dynamics.successors(wider) * (1 - wider)).is_zero else states


def _few_enough(dynamics: Dynamics, states: Add) -> list[int]:
    """Taking a known variable for hidden costs time, and changes no value."""
    observations, left_out = observations_of(dynamics.model), list[int]()
    while known := known_variables(dynamics, observations, left_out):
        classes = _classes(dynamics, states, known).mean() * math.prod(dynamics.manager.arities[x] for x in known)
        if classes * len(dynamics.allowed) <= MOST_MOVES:
            break
        left_out.append(known[-1])
    return known
