"""The point-based solver: it searches in spells of growing length, and after each makes a controller.

Work is counted, in units of about a nanosecond of one core, and never timed. So the result is the same on every run.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._diagrams import EPSILON, Ceiling, Floats, Trials
from .._errors import TimeLimitError
from .._limits import checkpoint, current_threads, lift_time_limit, progress, zeros
from .choosing import chosen
from .classes import out_of_reach
from .controller import Evaluated
from .improving import Draft, blind, drafted, improved, linked
from .pomdp import ListedModel, ListedPomdp, Place
from .unfolding import unfolded

_WORK, _LEAST_SCALE = 4e9, 0.05
_BLIND_STEP, _LAST_STEP = 3e6, 2e8
"""The work of one step of a controller: of the first, and of a large model's last."""
_SMALL_MOVE, _LARGE_MOVE = 30_000, 60_000
"""In work. Between them, the search turns from closing the gap to raising the lower side."""
_MOST_RUN, _MOST_SWEEP, _MOST_BYTES = 6e8, 5e8, 1.2e9
_CENSUS = 6
"""The least work of a census, in steps of the controller that is made from it."""
_SHORTFALL = 0.5
"""The share of the gap by which a controller may earn less than the vectors promise, before another kind is tried."""
_ROUNDS, _RIVALS = 24, 0.1
"""In a spell; and the share of its runs that begin with any first action."""

Start = tuple[Place, int, float, float]
"""Where runs begin; their first action, or -1; their weight; and the gap that is narrow enough."""


class TwoSides(NamedTuple):
    """The two sides."""

    evaluated: Evaluated
    value_error: float
    """Of its alpha vectors."""
    ceiling: Ceiling
    ceiling_error: float
    """What rounding may have taken off it."""
    rounds: int
    was_cut_short: bool
    """By the time limit."""

    def q_upper(self, place: Place) -> Floats:
        return self.ceiling.q(place) + self.ceiling_error + self.value_error


def solved(pomdp: ListedPomdp, optimum: Callable[[], Floats], effort: float, tolerance: float) -> TwoSides:
    """With no horizon, `optimum` bounds the value of each state from above, were the state known."""
    listed = pomdp.listed
    run = (listed.work.sum(axis=1) + listed.emitting).max() * _length(pomdp)
    if run > _MOST_RUN * max(effort, 1):
        raise out_of_reach(f"each run of the search would take seconds (--effort {math.ceil(run / _MOST_RUN)} goes on)")
    if np.abs(listed.rewards).max() * listed.model.timing.reward_mass(pomdp.horizon) > 1e30:
        raise out_of_reach("its values can pass 1e30")
    ceiling, was_cut_short = Ceiling(pomdp.kernel, _q_if_known(pomdp, optimum)), False
    search = _Search(pomdp, ceiling, effort)
    try:
        search.run()
    except TimeLimitError:
        lift_time_limit()
        was_cut_short = True
    rounds, controller, guess = search.rounds, search.best.evaluated.controller, search.best.evaluated.values
    tolerance = max(tolerance, search.tolerance() * controller.is_large)
    del search
    progress("evaluating the plan")
    values, error = controller.totals(controller.rewards[:, None], tolerance, guess[:, None])
    evaluated = Evaluated(controller, values[:, 0])
    return TwoSides(evaluated, float(error[0]), ceiling, ceiling_error(pomdp, ceiling), rounds, was_cut_short)


def ceiling_error(pomdp: ListedPomdp, ceiling: Ceiling) -> float:
    """A backup's sums have at most so many terms, and the discount fades its error as it does a reward."""
    terms = 4 * int(pomdp.classes.sizes.max()) + pomdp.kernel.most_outcomes + 16
    size = float(np.abs(ceiling.table()).max() + np.abs(pomdp.listed.rewards).max())
    return EPSILON * terms * size * pomdp.listed.model.timing.reward_mass(pomdp.horizon)


def _q_if_known(pomdp: ListedPomdp, optimum: Callable[[], Floats]) -> Floats:
    """By steps left, state and action. A forbidden action gets the least of the others'."""
    listed = pomdp.listed
    q = zeros(pomdp.levels, *listed.rewards.T.shape)
    q[0] = (values := optimum() if pomdp.horizon is None else listed.last_reward)[:, None]
    for level in [0] if pomdp.horizon is None else range(1, pomdp.levels):
        progress("bounding the values from above", level / pomdp.levels)
        expected = listed.expected(pomdp.discount * values) + listed.rewards.T
        values, is_allowed = expected.max(axis=1), expected > -np.inf
        q[level] = np.where(is_allowed, expected, expected.min(axis=1, where=is_allowed, initial=np.inf, keepdims=True))
    return q


def narrow_enough(listed: ListedModel) -> float:
    """The gap between the bounds at the start, at which the search stops."""
    return 0.001 * listed.unit


def _largeness(pomdp: ListedPomdp) -> float:
    return float(np.interp(pomdp.listed.work.max(), [_SMALL_MOVE, _LARGE_MOVE], [0, 1]))


def _length(pomdp: ListedPomdp) -> int:
    """The most steps of a run."""
    return pomdp.horizon or int(min((3 - _largeness(pomdp)) * pomdp.listed.model.timing.mass(None), 150))


class _Search:
    def __init__(self, pomdp: ListedPomdp, ceiling: Ceiling, effort: float) -> None:
        self._pomdp, self.ceiling, self._trials = pomdp, ceiling, Trials(ceiling)
        listed, mass = pomdp.listed, pomdp.listed.model.timing.mass(pomdp.horizon)
        scale = min(max(listed.rewards.size * pomdp.kernel.most_outcomes * mass / 40_000, _LEAST_SCALE), 1)
        largeness, self._length = _largeness(pomdp), _length(pomdp)
        self._allowed, self._spent, self.rounds = effort * scale * (1 + 1.5 * largeness) * _WORK, 0.0, 0
        self._last_step, self._straying = effort * largeness * _LAST_STEP, 1 - 0.8 * largeness
        self._enough, self._may_unfold = narrow_enough(listed), pomdp.horizon is None and not largeness
        self._aim, self._slack, self._mass, self._gap = 0.8 * self._enough, 0.0, mass, 0.0
        progress("evaluating the simplest plans")
        self.best = blind(pomdp, min(_BLIND_STEP, self._allowed / 4_000), self._enough)
        self._take(self.best)

    def run(self) -> None:
        self._tighten(self._straying * self._allowed / 16, sweeps=10_000)
        spell, is_last = self._allowed / 24, False
        while not is_last and not (self.rounds and self._is_proved()):
            if is_last := 6 * spell > (left := self._allowed - self._spent):
                spell = max(0.65 * left, spell / 3)
            if is_near := self._searched(spell):
                self._aim /= 2
            self._make_controller(spell, is_last)
            spell *= 1.5 if is_near else 3

    def _tighten(self, work: float, sweeps: int) -> None:
        """The backups of single states. Where one sweep would take more than that work, there are none."""
        listed = self._pomdp.listed
        sweep = (150 * listed.rewards.size + 10 * listed.work.sum()) * (self._pomdp.horizon or 1)
        for _ in range(sweeps if sweep < min(work, _MOST_SWEEP) else 0):
            checkpoint()
            fall, done = self.ceiling.tighten(min(work, _MOST_SWEEP))
            work, self._spent = work - done, self._spent + 2 * done
            if work <= 0 or fall * self._mass < self._enough / 10:
                break

    def tolerance(self) -> float:
        """Beside the gap, a plan's values need be no more precise."""
        return max(self._gap / 1_000, self._enough / 20)

    def _is_proved(self) -> bool:
        places = (place for _, place in self._pomdp.starts)
        return all(
            self.ceiling.q(place).max() - self.best.evaluated.look(place).q.max() <= 0.98 * self._enough
            for place in places
        )

    def _searched(self, work: float) -> bool:
        """Whether the vectors have come near enough to the ceiling. Then the other first actions get the rest."""
        end, is_near = self._spent + work, False
        for done in range(10 * _ROUNDS):
            best, rivals, gap = self._starts()
            self._gap = gap
            progress(f"searching the beliefs (the bounds are {gap:.3g} apart)", min(self._spent / self._allowed, 1))
            if ((is_near := not best) and not rivals) or self._spent >= end:
                break
            sizes = self._trials.counts() @ np.tile(self._pomdp.classes.sizes, self._pomdp.levels)
            self._slack = 1.5 * self._slack if 8 * sizes > _MOST_BYTES else max(gap / 1_000, self._aim / 5) / self._mass
            starts = [*_sharing(best, 1 - _RIVALS), *_sharing(rivals, _RIVALS * self._straying)]
            for _ in range(4):
                self._spent += self._trials.round(
                    starts, work / _ROUNDS / 4, self._straying, self._slack, self._length, current_threads()
                )
                self.rounds += 1
                if self._spent >= end:
                    break
            if done % 4 == 3:
                self._tighten(work / 200, sweeps=2)
        return is_near

    def _starts(self) -> tuple[list[Start], list[Start], float]:
        """Those whose gap is too wide; the same for each first action at the likeliest; and the mean gap."""
        best, rivals, mean = list[Start](), list[Start](), 0.0
        for chance, place in self._pomdp.starts:
            upper, lower = self.ceiling.q(place), self._trials.q(place)
            mean += chance * (gap := float(upper.max() - lower.max()))
            if gap > self._aim:
                best.append((place, -1, chance * gap, max(gap / 2, 0.9 * self._aim)))
            for action in np.flatnonzero(lower > -np.inf).tolist() if place is self._pomdp.starts[0][1] else ():
                if (gap := float(upper[action] - lower[action])) > self._enough:
                    rivals.append((place, action, 1.0, max(gap / 2, 0.9 * self._enough)))
        return best, rivals, max(mean, 0.0)

    def _make_controller(self, spell: float, is_last: bool) -> None:
        progress("making a plan of what was found", min(self._spent / self._allowed, 1))
        pomdp, place = self._pomdp, self._pomdp.starts[0][1]
        starts: list[Start] = [(each, -1, chance, 0.0) for chance, each in pomdp.starts]
        rivals = [(place, a, 1.0, 0.0) for a in np.flatnonzero(self._trials.q(place) > -np.inf).tolist()]
        step = spell / (400 if pomdp.horizon is None else 20 * math.sqrt(pomdp.levels))
        step, starts = (
            max(step, self._last_step * (1 if is_last else spell / self._allowed)),
            starts + _sharing(rivals, _RIVALS * self._straying),
        )
        counting = max(spell / 50, _CENSUS * step * (pomdp.horizon is None))
        actions, visits = self._trials.census(starts, counting, self._straying, self._length, current_threads())
        nodes = chosen(pomdp, self._trials, actions, visits, step)
        promised, trials = self._trials.q(place).max(), self._trials if self._may_unfold else None
        if is_last:
            del self._trials
        draft = improved(linked(pomdp, nodes, self.tolerance()), spell / 5, self.tolerance())
        self._spent += 2 * counting
        self._take(draft, is_last)
        shortfall = promised - self.best.evaluated.look(place).q.max()
        if trials is not None and shortfall > max(_SHORTFALL * self._gap, self._enough):
            controller, beliefs = unfolded(pomdp, trials, step)
            first = drafted(controller, np.full(controller.size, promised), beliefs, self.tolerance())
            self._take(draft := improved(first, spell / 5, self.tolerance()), is_last)
            self._may_unfold = self.best is draft

    def _take(self, draft: Draft, is_last: bool = False) -> None:
        controller, self._spent = draft.evaluated.controller, self._spent + draft.work
        if not is_last:
            self._trials.add(controller.stages, controller.actions, draft.evaluated.values, draft.beliefs)
        self.best = max(draft, self.best, key=lambda each: each.worth)


def _sharing(starts: list[Start], weight: float) -> list[Start]:
    whole = sum(own for _, _, own, _ in starts)
    return [(place, action, weight * own / whole, gap) for place, action, own, gap in starts]
