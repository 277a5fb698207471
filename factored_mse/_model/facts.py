"""Which facts of a state decide the advice, and the nearest changes that would alter it, on `dd` sets.

A *fact* is that one variable has its value in the state. Facts are enough when no state of a given set, the
exceptions, shares them all: that is, when they include a changed variable of every exception. So the fewest are a
smallest hitting set, which we find from only the exceptions that refute a candidate.
"""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .._diagrams import Add, Manager
from .._limits import checkpoint
from .bdd_depth import recursing
from .names import State
from .sets import Bdd, StateSets

MOST_FACTS = 4
"""More than this are no longer a short answer."""
_FACTS_FOR_MOSTLY = 3
_CHANGES = 3
_MOST_REFUTATIONS = 100
_EXHAUSTIVE_NODES = 3_000


class Mostly(NamedTuple):
    facts: tuple[int, ...]
    share: float
    """Of the scope's states that have these facts, the share in which the advice holds."""


class Neighbourhood:
    """The states around one, by how many variables differ. Use it under the lock of its sets."""

    def __init__(self, sets: StateSets, order: Iterable[int], state: State) -> None:
        self.bdd, self.lock = sets.bdd, sets.lock
        self._sets, self._state, self._none = sets, state, sets.bdd.false
        self._facts = {x: sets.span(x, state[x]) for x in order}
        self._balls: list[Bdd] = []

    @recursing
    def enough_facts(self, exceptions: Bdd) -> tuple[int, ...]:
        """Facts that no exception shares, and from which none can be dropped: the fewest, if few will do."""
        changes: list[frozenset[int]] = []
        facts: frozenset[int] = frozenset()
        exact = True
        while (agreeing := exceptions & self._having(facts)) != self._none:
            checkpoint()
            changes.append(self.changed(self._sets.member(self._nearest(agreeing))))
            if exact:
                sizes = range(len(facts), MOST_FACTS + 1) if len(changes) <= _MOST_REFUTATIONS else ()
                fewest = next((found for size in sizes if (found := _hitting(changes, size)) is not None), None)
                exact, facts = fewest is not None, fewest or facts
                if not exact:
                    alone = self._single_changes(exceptions) - facts - changes[-1]
                    changes[-1:-1] = (frozenset({x}) for x in alone)
                    facts |= alone
            if not exact:
                uses = Counter(x for changed in changes for x in changed)
                facts |= {max(sorted(changes[-1]), key=uses.__getitem__)}
        for x in () if exact else sorted(facts, reverse=True):
            needed = any(changed & facts == {x} for changed in changes)
            if not needed and exceptions & self._having(facts - {x}) == self._none:
                facts -= {x}
        return tuple(sorted(facts))

    @recursing
    def nearest_exceptions(self, exceptions: Bdd, preferred: Bdd) -> list[State]:
        """A few at the fewest changes: preferred ones first, and changes of other variables before other values."""
        if exceptions == self._none:
            return []
        nearest, found = self._nearest(exceptions), list[State]()
        for pool in (nearest & preferred, nearest & ~preferred):
            others = pool
            while pool != self._none and len(found) < _CHANGES:
                found.append(state := self._closest_values(pool if others == self._none else others))
                pool &= ~self._sets.box({x: (state[x],) for x in self._facts})
                others &= ~self._having(self._facts.keys() - self.changed(state))
        return found

    def _closest_values(self, states: Bdd) -> State:
        """One of them, with each changed value as near to the state's own as its order allows."""
        changed = self.changed(self._sets.member(states))
        states &= self._having(self._facts.keys() - changed)
        for x in sorted(changed):
            states = self._sets.nearest_value(states, x, self._state[x])[1]
        return self._sets.member(states)

    def changed(self, other: State) -> frozenset[int]:
        return frozenset(x for x in self._facts if other[x] != self._state[x])

    def _single_changes(self, states: Bdd) -> set[int]:
        """The variables of which a change, with no other, can lead into the set. Their facts are all needed."""
        left, found = states & next(itertools.islice(self._widening(), 1, None)), set()
        for x, fact in self._facts.items():
            if not left <= fact:
                found.add(x)
            left = self._sets.given(left, x, self._state[x])
        return found

    def _having(self, facts: Iterable[int]) -> Bdd:
        wanted = set(facts)
        return self._sets.box({x: (self._state[x],) for x in self._facts if x in wanted})

    def _nearest(self, states: Bdd) -> Bdd:
        return next(near for ball in self._widening() if (near := states & ball) != self._none)

    def _widening(self) -> Iterator[Bdd]:
        """The states within 0, 1, 2, ... changes."""
        for radius in range(len(self._facts) + 1):
            if radius == len(self._balls):
                checkpoint()
                balls, ite = [self.bdd.true] * (2 * radius + 3), self.bdd.ite
                for fact in reversed(self._facts.values()):
                    balls = [ite(fact, same, fewer) for same, fewer in zip(balls, [self._none, *balls], strict=False)]
                self._balls = balls
            yield self._balls[radius]


def _hitting(changes: list[frozenset[int]], size: int) -> frozenset[int] | None:
    """At most `size` variables, with one from each set."""
    if not changes:
        return frozenset()
    shortest = min(changes, key=len)
    for x in sorted(shortest) if size else ():
        if (rest := _hitting([changed for changed in changes if x not in changed], size - 1)) is not None:
            return rest | {x}
    return None


def best_few(facts: tuple[int, ...], state: State, scope: Add, exceptions: Add) -> Mostly:
    """The three of these facts that leave the least share of exceptions. On large diagrams the choice is greedy."""
    exhaustive = len(facts) <= 12 and scope.size() + exceptions.size() <= _EXHAUSTIVE_NODES
    beam: dict[tuple[int, ...], tuple[Add, Add]] = {(): (scope, exceptions)}
    for _ in range(_FACTS_FOR_MOSTLY):
        checkpoint()
        beam = {
            (*chosen, x): (within.restrict(x, state[x]), bad.restrict(x, state[x]))
            for chosen, (within, bad) in beam.items()
            for x in facts
            if (x > max(chosen, default=-1) if exhaustive else x not in chosen)
        }
        shares = {chosen: 1 - bad.share_of(within) for chosen, (within, bad) in beam.items()}
        best = max(shares, key=shares.__getitem__)
        beam = beam if exhaustive else {best: beam[best]}
    return Mostly(tuple(sorted(best)), shares[best])


class FactFinder:
    """Asks a `Neighbourhood` about sets of states that are diagrams of one manager."""

    def __init__(self, sets: StateSets, manager: Manager) -> None:
        self._sets, self._manager = sets, manager

    def enough_facts(self, state: State, exceptions: Add) -> tuple[int, ...]:
        """A few variables whose values in the state none of the exceptions has."""
        with self._sets.lock:
            return self._around(state).enough_facts(self._set(exceptions))

    def nearest(self, state: State, exceptions: Add, preferred: Add) -> list[State]:
        with self._sets.lock:
            return self._around(state).nearest_exceptions(self._set(exceptions), self._set(preferred))

    def _around(self, state: State) -> Neighbourhood:
        return Neighbourhood(self._sets, self._manager.order, state)

    def _set(self, members: Add) -> Bdd:
        return self._sets.kept(self._manager, members)
