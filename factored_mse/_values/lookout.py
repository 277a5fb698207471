"""What may be seen after an action, and what each sight would make of the belief and of the next advice."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .._beliefs.pomdp import ListedPomdp, Place
from .._diagrams import Floats
from .._model.observations import Observation

_MOST_SIGHTS, _LIKELY, _RARE = 10, 0.98, 0.05
_LONGEST_WAIT, _MOST_LOOKS, _FEW_SIGHTS, _WORTH_TELLING = 6, 24, 4, 0.05
_MOST_MEASURED, _MEASURING_WORK, _LONGEST_STREAK = 1_100, 2e7, 20


class Sight(NamedTuple):
    """One observation; or several, one after each repeat of the same action."""

    observations: tuple[Observation, ...]
    chance: float
    marginals: list[Floats]
    advice: int | None
    """None if no step is then left."""


class Lookout(NamedTuple):
    action: int
    expected: list[Floats]
    """The marginals after the action, before anything is seen."""
    sights: list[Sight]
    """The likeliest single ones, the likeliest first."""
    possible: int
    """How many there are in all."""
    endings: list[Sight]
    """If the advice may be to repeat the action: the likeliest ways in which that comes to an end."""
    next_advice: dict[int | None, float]
    """The chance of each, over the observations that were measured."""
    learnt: Floats
    """By variable: how far its marginal is expected to move, in total variation, for what is seen."""
    rival_learns: Floats | None
    doubt: Floats
    """By variable: the chance that its likeliest value now is wrong."""


def lookout(
    pomdp: ListedPomdp, advise: Callable[[Place], int | None], place: Place, action: int, rival: int | None
) -> Lookout:
    def sight(seen: tuple[Observation, ...], chance: float, later: Place) -> Sight:
        return Sight(seen, chance, pomdp.marginals(later), advise(later))

    sights, waiting, covered = list[Sight](), list[tuple[float, tuple[Observation, ...], Place]](), 0.0
    possible = len(pomdp.kernel.outcomes(place, action)[0])
    for seen, chance, later in _likeliest(pomdp, place, action, _MOST_SIGHTS):
        if covered < _LIKELY or possible <= _FEW_SIGHTS:
            sights.append(sight((seen,), chance, later))
            covered += chance
            if sights[-1].advice == action and 1 < possible <= _FEW_SIGHTS:
                heapq.heappush(waiting, (-chance, (seen,), later))
    endings, looks = list[Sight](), 0
    while waiting and looks < _MOST_LOOKS:
        so_far, before, here = heapq.heappop(waiting)
        for seen, chance, later in _likeliest(pomdp, here, action, _FEW_SIGHTS):
            if (chance := -so_far * chance) >= _WORTH_TELLING:
                found, looks = sight((*before, seen), chance, later), looks + 1
                if found.advice not in (None, action):
                    endings.append(found)
                elif found.advice == action and len(found.observations) < _LONGEST_WAIT:
                    heapq.heappush(waiting, (-chance, found.observations, later))
    for first in sights[:2]:
        is_told = any(each.observations[0] == first.observations[0] for each in endings)
        if first.advice == action and possible > 1 and not is_told:
            seen_so_far, chance, later = _streak(pomdp, advise, place, action, first.observations[0])
            endings += [found] if (found := sight(seen_so_far, chance, later)).advice not in (None, action) else []
    next_advice = defaultdict[int | None, float](float)
    for _, chance, later in _measured(pomdp, place, action):
        next_advice[advise(later)] += chance
    expected, learnt = _learnt(pomdp, place, action)
    rival_learns = None if rival in (None, action) else _learnt(pomdp, place, rival or 0)[1]
    endings.sort(key=lambda each: -round(each.chance, 12))
    doubt = np.array([1 - row.max() for row in pomdp.marginals(place)])
    return Lookout(action, expected, sights, possible, endings, dict(next_advice), learnt, rival_learns, doubt)


def _streak(
    pomdp: ListedPomdp, advise: Callable[[Place], int | None], place: Place, action: int, seen: Observation
) -> tuple[tuple[Observation, ...], float, Place]:
    """The same thing is seen again and again, until the advice changes."""
    times, chance = 0, 1.0
    while times < _LONGEST_STREAK and (not times or advise(place) == action):
        outcomes, chances = pomdp.kernel.outcomes(place, action)
        shown = pomdp.listed.moves[place.stage % pomdp.classes.count, action].emission.observations[outcomes]
        if not (is_it := (shown == seen).all(axis=1) & (chances > _RARE * chances.max())).any():
            break
        times, chance = times + 1, chance * float(chances[is_it][0])
        place = pomdp.after(place, action, int(outcomes[is_it][0]))
    return (seen,) * times, chance, place


def _measured(pomdp: ListedPomdp, place: Place, action: int) -> Iterator[tuple[Observation, float, Place]]:
    """As many of the likeliest observations as can be looked ahead from quickly."""
    own_class = place.stage % pomdp.classes.count
    each = pomdp.listed.work[own_class].sum() + pomdp.listed.emitting[own_class]
    return _likeliest(pomdp, place, action, int(np.clip(_MEASURING_WORK / each, _MOST_SIGHTS, _MOST_MEASURED)))


def _likeliest(pomdp: ListedPomdp, place: Place, action: int, most: int) -> Iterator[tuple[Observation, float, Place]]:
    outcomes, chances = pomdp.kernel.outcomes(place, action)
    for i in np.lexsort((outcomes, -chances.round(12)))[:most].tolist():
        if chances[i] > 1e-200:
            yield (
                pomdp.observation(place.stage, action, int(outcomes[i])),
                float(chances[i]),
                pomdp.after(place, action, int(outcomes[i])),
            )


def _learnt(pomdp: ListedPomdp, place: Place, action: int) -> tuple[list[Floats], Floats]:
    """From the likeliest observations, so it may be a little low."""
    expected = pomdp.next_marginals(place, action)
    learnt = np.zeros(len(expected))
    for _, chance, later in _measured(pomdp, place, action):
        learnt += [
            chance * np.abs(now - before).sum() / 2
            for now, before in zip(pomdp.marginals(later), expected, strict=True)
        ]
    return expected, learnt
