"""Which of a search's vectors become a controller's nodes.

A census follows the vectors' policy, and adds up for each vector i the beliefs at which it is the best, as B_i. A set
of vectors then earns the sum over i of the greatest alpha . B_i among them. It is built greedily, by gain for each unit
of work. So near copies of a much used vector give way to ones that differ.
"""

import heapq
from typing import NamedTuple

import numpy as np

from .._diagrams import Floats, Ints, Trials
from .._limits import checkpoint, current_threads
from .pomdp import ListedPomdp

_CANDIDATES, _MOST_IN_A_STAGE = 5, 3_000
"""The most used vectors are tried, up to so many times the work that is allowed."""


class Nodes(NamedTuple):
    stages: Ints
    values: Floats
    beliefs: Floats
    """By block: in proportion to the belief that each node is for."""


def chosen(pomdp: ListedPomdp, trials: Trials, actions: Ints, visits: Floats, most_work: float) -> Nodes:
    """`actions` and `visits` are by vector, from a census. One step of the controller may take so much work."""
    counts = trials.counts()
    stage = np.arange(len(counts), dtype=np.int32).repeat(counts)
    number = (np.arange(len(stage)) - (counts.cumsum() - counts)[stage]).astype(np.int32)
    work = pomdp.listed.node_work[stage % pomdp.classes.count, actions]
    order = np.lexsort((-number, -visits))  # the most used first, and then the latest
    is_first = np.zeros(len(order), dtype=bool)
    is_first[np.unique(stage[order], return_index=True)[1]] = True
    so_far = (work[order] * ~is_first).cumsum()
    if so_far[visits[order] > 0].max(initial=0) <= most_work:
        tried = np.sort(order[is_first | (so_far <= most_work)])
        stands_for = np.arange(len(tried))
    else:
        tried = order[is_first | ((so_far <= _CANDIDATES * most_work) & (visits[order] > 0))]
        tried = tried[np.argsort(stage[tried], kind="stable")]
        tried = tried[np.arange(len(tried)) - stage[tried].searchsorted(stage[tried]) < _MOST_IN_A_STAGE]
        firsts = np.flatnonzero(np.diff(stage[tried], prepend=-1))
        by_stage = [(int(stage[own[0]]), number[own]) for own in np.split(tried, firsts[1:])]
        stands_for = _greedily([trials.earnings(*each, current_threads()) for each in by_stage], work[tried], most_work)
    kept, node = np.unique(stands_for, return_inverse=True)
    stages = stage[tried[kept]]
    return Nodes(stages, *trials.vectors(stages, number[tried[kept]], number[tried], node.astype(np.int32)))


def _greedily(earnings: list[Floats], work: Floats, most_work: float) -> np.ndarray:
    """For each vector, the kept one that does best on its beliefs. `earnings[stage][j, i]` is alpha_j . B_i.

    A gain can only fall as the set grows, so it is worked out again only when it seems the greatest.
    """
    firsts = np.cumsum([0, *map(len, earnings)]).tolist()
    kept = [[int(own.sum(axis=1).argmax())] for own in earnings]
    earned = [own[first] for own, (first,) in zip(earnings, kept, strict=True)]
    waiting = [(-np.inf, stage, j) for stage, own in enumerate(earnings) for j in range(len(own))]
    while waiting and most_work > 0:
        checkpoint()
        _, stage, j = heapq.heappop(waiting)
        cost, better = max(work[firsts[stage] + j], 1), np.maximum(earnings[stage][j], earned[stage])
        if not (gain := float((better - earned[stage]).sum()) / cost):
            continue
        if waiting and -waiting[0][0] > gain:
            heapq.heappush(waiting, (-gain, stage, j))
        else:
            kept[stage].append(j)
            earned[stage], most_work = better, most_work - cost
    best = [np.array(own)[table[own].argmax(axis=0)] for own, table in zip(kept, earnings, strict=True)]
    for own, choices in zip(kept, best, strict=True):
        choices[own] = own
    return np.concatenate([first + choices for first, choices in zip(firsts, best, strict=False)])
