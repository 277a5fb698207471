"""A controller whose nodes are beliefs, for where one made of the vectors earns far less than they promise.

A few vectors can describe a policy that counts: "run the machine ten times, and then inspect it" uses one vector for
ten beliefs. As a node, that vector leads back to itself, and never inspects. So here each of the likeliest beliefs that
the policy meets gets a node, and each outcome leads to the node whose belief is nearest.
"""

import heapq
import itertools
from collections.abc import Iterator

import numpy as np

from .._diagrams import Floats, KernelPlans, Trials
from .._limits import checkpoint
from .controller import Controller
from .pomdp import ListedPomdp, Place

_MOST_NODES, _DIGITS, _RIVALS = 1_500, 2, 0.01


def unfolded(pomdp: ListedPomdp, trials: Trials, most_work: float) -> tuple[Controller, Floats]:
    """With its nodes' beliefs, by block. One step of it may take so much work. There must be no horizon."""
    sizes, nodes = pomdp.classes.sizes, list[tuple[Place, int]]()
    for place, action in itertools.islice(_likeliest_first(pomdp, trials), _MOST_NODES):
        nodes.append((place, action))
        if (most_work := most_work - pomdp.listed.node_work[place.stage, action]) < 0:
            break
    for stage in sorted(set(range(pomdp.stages)) - {place.stage for place, _ in nodes}):
        unsure = Place(stage, np.arange(sizes[stage], dtype=np.int32), np.full(sizes[stage], 1 / sizes[stage]))
        nodes.append((unsure, int(trials.q(unsure).argmax())))
    stages, actions = np.array([(place.stage, action) for place, action in nodes], np.int32).T.copy()
    beliefs = [np.bincount(place.states, place.weights, sizes[place.stage]) for place, _ in nodes]
    # Among vectors of length 1, the best at a belief is the one at the smallest angle to it.
    directions = KernelPlans(pomdp.kernel, stages, np.concatenate([b / np.sqrt((b * b).sum()) for b in beliefs]))
    successors = np.array([directions.look(place)[1][action] for place, action in nodes])
    return Controller(pomdp, stages, actions, successors), np.concatenate(beliefs)


def _likeliest_first(pomdp: ListedPomdp, trials: Trials) -> Iterator[tuple[Place, int]]:
    """The beliefs that the vectors' policy meets, with its action. Those that agree to a few digits are one."""
    ties, met = itertools.count(), set[tuple[int, bytes, bytes]]()
    waiting = [(-chance, next(ties), place) for chance, place in pomdp.starts]

    def follow(place: Place, action: int, weight: float) -> None:
        for outcome, chance in zip(*pomdp.kernel.outcomes(place, action), strict=True):
            heapq.heappush(
                waiting, (-weight * pomdp.discount * chance, next(ties), pomdp.after(place, action, outcome))
            )

    for action in np.flatnonzero(trials.q(start := pomdp.starts[0][1]) > -np.inf).tolist():
        follow(start, action, _RIVALS)
    while waiting:
        checkpoint()
        weight, _, place = heapq.heappop(waiting)
        rounded = np.bincount(place.states, place.weights).round(_DIGITS)
        if (key := (place.stage, np.flatnonzero(rounded).tobytes(), rounded[rounded > 0].tobytes())) not in met:
            met.add(key)
            yield place, (action := int(trials.q(place).argmax()))
            follow(place, action, -weight)
