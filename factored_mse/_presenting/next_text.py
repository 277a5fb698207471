"""What one action makes likelier at the next step than another does."""

from typing import NamedTuple

import numpy as np

from .._model.names import State
from .._model.sets import Cube
from .._questions.why import NextValue
from .numbers import percent
from .wording import Wording

_VARIABLES = 2


class _Chance(NamedTuple):
    """A next value, with its probability after one action and after the other."""

    fact: Cube
    this: float
    other: float


def what_comes_next(wording: Wording, state: State, values: list[NextValue], leader: str, rival: str) -> str:
    """The changes that the leader makes likelier, and then those that the rival does."""

    def told(chances: list[_Chance], after: str = "") -> str:
        clauses = []
        for fact, ours, theirs in chances:
            odds = f" (chance {percent(ours, theirs)}, against {percent(theirs, ours)}{after})"
            clauses.append(wording.clause(fact) + odds * ((ours, theirs) != (1, 0)))
        return (" and " if all(chance[1:] == (1, 0) for chance in chances) else ", and ").join(clauses)

    ours, theirs = (_likelier(wording, state, each) for each in (values, [NextValue(x, q, p) for x, p, q in values]))
    if ours and theirs:
        return f"after {leader}, {told(ours)}; after {rival}, {told(theirs)}."
    if not ours and all(chance.other == 0 for chance in theirs):
        return f"after {rival}, {told(theirs)}; {leader} avoids that."
    if not ours:
        return f"after {rival}, {told(theirs, f' after {leader}')}."
    if ours[0][1:] != (1, 0):
        return f"after {leader}, {told(ours, f' after {rival}')}."
    return (
        f"after {leader}, {told(ours)}; after {rival}, {wording.clause({x: (state[x],) for x in ours[0].fact})} as now."
    )


def _likelier(wording: Wording, state: State, values: list[NextValue]) -> list[_Chance]:
    """What becomes true comes before what becomes false."""
    found = []
    for x, ours, theirs in values:
        gains = np.where(np.arange(len(ours)) == state[x], 0, ours - theirs)
        if gains[v := int(gains.argmax())] > 0:
            weight = gains[v] / (1 + (wording.names.values[x][v] == "false"))
            found.append((weight, _Chance({x: (v,)}, float(ours[v]), float(theirs[v]))))
    found.sort(key=lambda item: -item[0])
    return [chance for weight, chance in found[:_VARIABLES] if weight > found[0][0] / 2]
