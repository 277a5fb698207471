"""From a ground effect to a CPT for each variable that it may change.

Given the state s and the outcomes d of the draws, a next value is certain: x' = added or (x and not deleted).
A model has no variables for draws, so they are summed out by the chain rule, one changed variable at a time:

    P(x' | s, earlier') = sum over d of [x' follows from s, d] * P(d | s, earlier')

The belief P(d | s, earlier') is kept as independent factors, so variables that share no draw stay independent.
All of it is done in fractions, since a rounding error would look like a dependence.
"""

import functools
import math
import operator
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction

import numpy as np

from ..._diagrams import Add, Manager
from ..._errors import LimitError
from ..._limits import checkpoint
from .effects import TRUE, GroundEffect

MAX_NODES = 200_000


class _Fractions:
    """Arithmetic on diagrams whose leaves are the numbers of fractions. 0 and 1 stand for themselves."""

    def __init__(self) -> None:
        self._fractions = [Fraction(0), Fraction(1)]
        self._numbers = {Fraction(0): 0, Fraction(1): 1}

    def number(self, fraction: Fraction) -> int:
        if (number := self._numbers.setdefault(fraction, len(self._fractions))) == len(self._fractions):
            checkpoint()
            self._fractions.append(fraction)
        return number

    def apply(self, operation: Callable[[Fraction, Fraction], Fraction], f: Add, g: Add) -> Add:
        base, fractions = len(self._fractions), self._fractions
        leaves = (pairs := f * base + g).leaves()
        results = [operation(fractions[int(pair) // base], fractions[int(pair) % base]) for pair in leaves]
        return pairs.map_leaves(leaves, np.array([self.number(result) for result in results], dtype=float))

    def sum_over(self, f: Add, variable: int, arity: int) -> Add:
        parts = (f.restrict(variable, value) for value in range(arity))
        return functools.reduce(functools.partial(self.apply, operator.add), parts)

    def rounded(self, f: Add) -> Add:
        """What is not 0 stays so."""
        exact = (self._fractions[int(leaf)] for leaf in f.leaves())
        return f.map_leaves(f.leaves(), np.array([max(float(p), math.ulp(0) * bool(p)) for p in exact]))


def tables(manager: Manager, effect: GroundEffect, subject: str) -> dict[int, Add]:
    """By variable, with same-step parents before their children. Those that surely stay as they are are left out."""
    if not effect.changes:
        return {}
    local, inwards, draw_of = _local_manager(effect)
    outwards = {v: x for x, v in inwards.items()} | {local.next(v): manager.next(x) for x, v in inwards.items()}
    certain: dict[int, Add] = {}
    for x, changes in effect.changes.items():
        happens = {True: local.zero, False: local.zero}
        for value, where, outcomes in changes:
            drawn = (local.indicator(draw_of[draw], i) for draw, i in outcomes)
            happens[value] |= math.prod(drawn, start=_copied(where, manager, local, inwards))
        v = inwards[x]
        was = local.constant(effect.known[x] == TRUE) if x in effect.known else local.indicator(v, TRUE)
        if (becomes := happens[True] | was * (1 - happens[False])) != was:
            certain[v] = local.branch(local.next(v), [becomes, 1 - becomes])
    priors = {v: effect.draws[draw] for draw, v in draw_of.items()}
    cpts = _without_draws(local, certain, priors, subject) if priors else certain
    return {outwards[v]: _copied(cpt, local, manager, outwards) for v, cpt in cpts.items()}


def _local_manager(effect: GroundEffect) -> tuple[Manager, dict[int, int], dict[int, int]]:
    """One over the variables and draws that bear on the changes, and its number for each.

    The variables keep their order. Each draw comes just below the last condition that it is combined with.
    """
    variables, below = set(effect.changes), dict[int, int]()
    for changes in effect.changes.values():
        for _, where, outcomes in changes:
            variables.update(tested := where.support())
            below |= {draw: max([below.get(draw, -1), *tested]) for draw, _ in outcomes}
    levels = sorted([*((x, -1) for x in variables), *((x, draw) for draw, x in below.items())])
    return (
        Manager([2 if draw < 0 else len(effect.draws[draw]) for _, draw in levels]),
        {x: v for v, (x, draw) in enumerate(levels) if draw < 0},
        {draw: v for v, (_, draw) in enumerate(levels) if draw >= 0},
    )


def _without_draws(
    local: Manager, certain: dict[int, Add], priors: Mapping[int, Sequence[Fraction]], subject: str
) -> dict[int, Add]:
    exact, cpts = _Fractions(), dict[int, Add]()
    tested = {v: table.support() for v, table in certain.items()}
    draws = {v: priors.keys() & tested[v] for v in certain}
    needed = Counter(draw for each in draws.values() for draw in each)
    beliefs = [({draw}, local.table([draw], list(map(exact.number, priors[draw])))) for draw in sorted(needed)]
    # A variable that hangs on one draw and nothing else reveals it, and then can be the only parent of the others.
    for v in sorted(certain, key=lambda v: (len(draws[v]), len(tested[v]), v)):
        checkpoint()
        needed.subtract(draws[v])
        joint, kept = certain[v], set[int]()
        for over, belief in (factor for factor in beliefs if factor[0] & draws[v]):
            joint = exact.apply(operator.mul, joint, belief)
            if joint.size() > MAX_NODES:
                raise LimitError(
                    f"{subject} changes too many atoms together by chance: their table passes the limit of "
                    f"{MAX_NODES:,} nodes; it helps to fix their earlier values, by a precondition or a deletion"
                )
            for draw in over:
                if needed[draw]:
                    kept.add(draw)
                else:
                    joint = exact.sum_over(joint, draw, local.arities[draw])
        beliefs, cpt = [factor for factor in beliefs if not factor[0] & draws[v]], joint
        for draw in kept:
            cpt = exact.sum_over(cpt, draw, local.arities[draw])
        if kept:
            # After a value that cannot occur, any belief is right. The old one adds no parents.
            updated = exact.apply(lambda both, given: both / (given or 1), joint, cpt)
            beliefs.append((kept, updated + cpt.equals(0) * exact.sum_over(joint, local.next(v), 2)))
        cpts[v] = exact.rounded(cpt)
    return cpts


def _copied(f: Add, source: Manager, target: Manager, renaming: Mapping[int, int]) -> Add:
    """The renaming must keep the variables' order."""
    if f.is_constant:
        return target.constant(f.at([]))
    listing = source.list_nodes([f])
    variables = np.array([renaming[v] for v in listing.variables.tolist()], dtype=np.int32)
    return target.build_nodes(listing._replace(variables=variables))[0]
