"""Which facts of a state decide the advice, and the nearest changes that would alter it.

A *fact* is that one variable has its value in the state. Facts are enough when no state of a given set, the
exceptions, shares them all: that is, when they include a changed variable of every exception. So the fewest are a
smallest hitting set, which we find from only the exceptions that refute a candidate.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from .._diagrams import Add, Manager
from .._limits import checkpoint
from .names import State

MOST_FACTS = 4
"""More than this are no longer a short answer."""
_FACTS_FOR_MOSTLY = 3
_CHANGES = 3
_MOST_REFUTATIONS = 100
_EXHAUSTIVE_NODES, _SAMPLED_NODES, _SAMPLES = 3_000, 100_000, 20_000


class Mostly(NamedTuple):
    facts: tuple[int, ...]
    share: float
    """Of the scope's states that have these facts, the share in which the advice holds."""


def enough_facts(state: State, exceptions: Add) -> tuple[int, ...]:
    """A few variables whose values in the state no exception has, and of which none can be dropped.

    They are the fewest, if few will do.
    """
    changes: list[frozenset[int]] = []
    facts: frozenset[int] = frozenset()
    exact = True
    while not (agreeing := exceptions.nearest(state, list(facts))).is_zero:
        checkpoint()
        changes.append(_changed(state, _first(agreeing, state)))
        if exact:
            sizes = range(len(facts), MOST_FACTS + 1) if len(changes) <= _MOST_REFUTATIONS else ()
            fewest = next((found for size in sizes if (found := _hitting(changes, size)) is not None), None)
            exact, facts = fewest is not None, fewest or facts
            if not exact:
                alone = _single_changes(state, exceptions) - facts - changes[-1]
                changes[-1:-1] = (frozenset({x}) for x in alone)
                facts |= alone
        if not exact:
            uses = Counter(x for changed in changes for x in changed)
            facts |= {max(sorted(changes[-1]), key=uses.__getitem__)}
    for x in () if exact else sorted(facts, reverse=True):
        needed = any(changed & facts == {x} for changed in changes)
        if not needed and exceptions.nearest(state, list(facts - {x})).is_zero:
            facts -= {x}
    return tuple(sorted(facts))


def nearest_exceptions(manager: Manager, state: State, exceptions: Add, preferred: Add) -> list[State]:
    """A few at the fewest changes: preferred ones first, and changes of other variables before other values."""
    nearest, found = exceptions.nearest(state, []), list[State]()
    for pool in (first := nearest * preferred), nearest - first:
        others = pool
        while not pool.is_zero and len(found) < _CHANGES:
            candidates = pool if others.is_zero else others
            changed = _changed(state, _first(candidates, state))
            alike = manager.cube({x: value for x, value in enumerate(state) if x not in changed})
            found.append(other := _with_closest_values(manager, state, candidates * alike, changed))
            pool, others = pool - manager.cube(dict(enumerate(other))), others * (1 - alike)
    return found


def _with_closest_values(manager: Manager, state: State, states: Add, changed: frozenset[int]) -> State:
    """One of them, with each changed value as near to the state's own as its order allows."""
    for x in sorted(changed):
        _, value = min((abs(v - state[x]), v) for v in manager.possible_values(states, x))
        states *= manager.indicator(x, value)
    return _first(states, state)


def _first(states: Add, like: State) -> State:
    return tuple(states.draw(np.zeros((1, len(like))))[0].tolist())


def _changed(state: State, other: State) -> frozenset[int]:
    return frozenset(x for x, value in enumerate(state) if other[x] != value)


def _single_changes(state: State, states: Add) -> set[int]:
    """The variables of which a change, with no other, can lead into the set. Their facts are all needed."""
    nearest = states.nearest(state, [])
    if len(_changed(state, _first(nearest, state))) > 1:
        return set()
    return set(np.flatnonzero((nearest.states() != state).any(axis=0)).tolist())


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
    if scope.size() + exceptions.size() > _SAMPLED_NODES:
        few = _likeliest_to_help(facts, state, scope, exceptions)
        for x in few:
            scope, exceptions = scope.restrict(x, state[x]), exceptions.restrict(x, state[x])
        return Mostly(tuple(sorted(few)), 1 - exceptions.share_of(scope))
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


def _likeliest_to_help(facts: tuple[int, ...], state: State, scope: Add, exceptions: Add) -> tuple[int, ...]:
    """The same greedy choice, from a sample of each set."""
    uniforms, chosen = np.random.default_rng(0).random((_SAMPLES, len(state))), list[int]()
    within, bad = (states.draw(uniforms) == state for states in (scope, exceptions))
    for _ in range(_FACTS_FOR_MOSTLY):
        odds = (bad.sum(axis=0) + 1) / (within.sum(axis=0) + 1)
        chosen.append(x := min(set(facts).difference(chosen), key=lambda x: (odds[x], x)))
        within, bad = within[within[:, x]], bad[bad[:, x]]
    return tuple(chosen)
