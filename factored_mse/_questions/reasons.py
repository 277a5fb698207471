"""The fewest topics whose gains outweigh everything that each rival does better.

With d(t,b) the advice's share of topic t less rival b's, a set S beats b when

    sum over t in S of max(d(t,b), 0)  >  sum over all t of max(-d(t,b), 0) + numerical error
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from .._diagrams import Floats
from .._limits import checkpoint

_MOST_SETS = 2_000_000
"""Sets times rivals, for one size of set. Past this, the greedy answer stands."""


class FewestTopics(NamedTuple):
    topics: tuple[int, ...]
    minimal: bool
    unbeaten: tuple[int, ...]
    """The rows that not even all topics together are proved to beat."""


def fewest_reasons(differences: Floats, errors: Floats) -> FewestTopics:
    """`differences` is by rival and topic. Among sets of one size, the one that gains most against the first rival."""
    gains, needed = np.maximum(differences, 0), np.maximum(-differences, 0).sum(axis=1) + errors
    beatable = gains.sum(axis=1) > needed
    unbeaten, gains, needed = tuple(np.flatnonzero(~beatable).tolist()), gains[beatable], needed[beatable]
    if not len(needed):
        return FewestTopics((), True, unbeaten)
    greedy, useful = _greedy(gains, needed), np.flatnonzero(gains.any(axis=0))
    best_first = np.cumsum(-np.sort(-gains, axis=1), axis=1)
    least = int((best_first <= needed[:, None]).sum(axis=1).max()) + 1
    if len(needed) == 1:
        return FewestTopics(tuple(np.argsort(-gains[0], kind="stable")[:least].tolist()), True, unbeaten)
    # A topic without which the others fall short is in every answer.
    forced = useful[(gains.sum(axis=1, keepdims=True) - gains[:, useful] <= needed[:, None]).any(axis=0)]
    free, left = np.setdiff1d(useful, forced), needed - gains[:, forced].sum(axis=1)
    for size in range(max(least - len(forced), 0), len(greedy) - len(forced) + 1):
        checkpoint()
        if math.comb(len(free), size) * len(needed) > _MOST_SETS:
            return FewestTopics(greedy, size + len(forced) == len(greedy), unbeaten)
        sets = np.array(list(itertools.combinations(free.tolist(), size)), dtype=np.intp)
        totals = sum((gains[:, column] for column in sets.T), np.zeros((len(needed), len(sets))))
        if (beats := (totals > left[:, None]).all(axis=0)).any():
            chosen = sets[np.where(beats, totals[0], -1).argmax()]
            return FewestTopics((*forced.tolist(), *chosen.tolist()), True, unbeaten)
    return FewestTopics(greedy, True, unbeaten)


def _greedy(gains: Floats, needed: Floats) -> tuple[int, ...]:
    """Add the topic that covers most of what is still needed, and at the end drop any that became idle."""
    chosen: list[int] = []
    while (short := (left := needed - gains[:, chosen].sum(axis=1)) >= 0).any() and len(chosen) < gains.shape[1]:
        room = left[short, None] + np.finfo(float).tiny
        covered = (np.minimum(gains[short], room) / room).sum(axis=0)
        covered[chosen] = -1
        chosen.append(int(covered.argmax()))
    for topic in chosen[::-1]:
        if (gains[:, [t for t in chosen if t != topic]].sum(axis=1) > needed).all():
            chosen.remove(topic)
    return tuple(chosen)
