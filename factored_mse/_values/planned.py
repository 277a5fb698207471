"""The values of a fitted plan, as fresh runs show them. The fitted values only choose what to simulate."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._diagrams import Add, Floats, Forest
from .._limits import require_within, watching
from .._model.start import Where
from .._policies.baselines import AtRandom, OneAction, idle_action
from .._policies.executors import Workers
from .._policies.policy import Policy
from .._policies.tracking import Tracked, Tracking
from .._rewards.breakdown import Breakdown
from .caveats import Caveat, CutShort, Unmet
from .design import Figure
from .intervals import Moments, interval
from .planning import Planned
from .simulated import EstimatedValue, RunOptions, SampledVerdict, SimulatedValues

MAX_FORECAST_STEPS = 10_000
_PARTS = 6
"""That share an answer's risk: the values of three policies, two comparisons of actions, and where the runs go."""
_FEWEST_RIVALS, _FORECAST_ROWS = 4, 8
_BASELINE_STEPS, _BASELINE_RUNS = 250_000, (128, 2048)
_TAIL, _LONG_RUN = 1e-3, 2e6
"""The share of the discounted steps that is cut off, where a run to the usual point would take so much work."""
_TRACKING_WORK, _FEWEST_TRACKED, _MOST_TRACKED = 6e9, 32, 1 << 14
_FIRST_TRACKED_RUN = 1 << 40
"""The runs that are tracked have no part in choosing what is tracked."""


class Earnings(NamedTuple):
    plan: EstimatedValue
    idle_action: int | None
    idle: EstimatedValue | None
    """None if no action is to do nothing."""
    at_random: EstimatedValue


class Compared(NamedTuple):
    """A quantity's mean after each of two actions, and the first less the second."""

    ours: float
    theirs: float
    difference: Figure


class EventCourse(NamedTuple):
    """Of an event, after one first action."""

    chance: Figure
    by_step: Floats
    steps_until: Figure | None
    """Among the runs in which it happens."""


class Tracks(NamedTuple):
    time: list[Compared]
    """By situation, as is the chance."""
    chance: list[Compared]
    courses: list[dict[int, EventCourse]]
    """By event and first action."""
    window: int
    episodes: int


class PlanValues(SimulatedValues):
    def __init__(self, plan: Planned, breakdown: Breakdown, steps_left: int | None, workers: Workers) -> None:
        self.plan, self.confidence, self._executor = plan, plan.options.confidence, workers.executor
        each = 1 - 2 * (1 - self.confidence) / _PARTS  # a design takes half of its risk for a value or a comparison
        options = RunOptions(
            steps_left, plan.options.episodes, _max_steps(plan), plan.options.seed, each, workers.max_memory, None
        )
        super().__init__(plan.problem, breakdown, plan.fit.policy, options, workers.executor)

    def decide(self, where: Where, rivals: Sequence[int] = (), first: int | None = None) -> SampledVerdict:
        """Where there is not the work to simulate every rival, a few stand for them."""
        with watching():
            verdict = super().decide(where, self._shortlist(where, rivals, self.most_rivals, first), first)
        return replace(verdict, choice=None)

    def require_allowed(self, where: Where, actions: Sequence[int]) -> None:
        if actions and (allowed := self.allowed(where)) and set(actions).isdisjoint(allowed):
            raise self._problem.model.forbidden(actions, where.values)

    def caveats_at(self, where: Where) -> tuple[Caveat, ...]:
        fit, names = self.plan.fit, self._problem.names
        unmet = {names.variables[x]: names.values[x][v] for x, v in enumerate(where.values) if not fit.met[x][v]}
        cut_short = [CutShort(fit.stopped_by, fit.rounds)] if fit.stopped_by else []
        return *self._caveats, *cut_short, *[Unmet(unmet)] * bool(unmet)

    def allowed(self, where: Where) -> list[int]:
        """None with no step left, or once the run has ended."""
        here = np.array([where.values], np.int32)
        return [] if where.steps_left == 0 else list(np.flatnonzero(self._problem.simulator.allowed(here)[0]).tolist())

    def first_actions(self, where: Where) -> list[int]:
        """For a forecast, with the plan's own first."""
        if not self.allowed(where):
            return []
        own = self.plan.fit.policy.ranked(where.values, where.steps_left)[0]
        return [own, *self._shortlist(where, (), min(self.most_rivals, _FORECAST_ROWS), own)]

    def earned(self, where: Where, policy: Policy | None = None) -> EstimatedValue:
        """By the plan or another policy. If no state was named, runs begin in states drawn from the start."""
        few = int(np.clip(_BASELINE_STEPS / max(self.design.steps, 1), *_BASELINE_RUNS))
        options = replace(self._options, episodes=self._options.episodes or (few if policy else None))
        with watching():
            values = SimulatedValues(self._problem, self.breakdown, policy or self._policy, options, self._executor)
            return values.value(None if where.state.unnamed else where.state)

    def earnings(self, where: Where) -> Earnings:
        simulator, idle = self._problem.simulator, self._idle
        doing_nothing = None if idle is None else self.earned(where, OneAction(simulator, idle))
        return Earnings(self.earned(where), idle, doing_nothing, self.earned(where, AtRandom(simulator)))

    def span(self, where: Where, within: int | None, *, at_most: int | None = None) -> int:
        """Runs cannot go on for ever. So by default an event is looked for in the steps that count for most."""
        span = where.at_most(within) or self._problem.model.timing.window(None) or 1
        if at_most is not None:
            return min(span, at_most, MAX_FORECAST_STEPS)
        require_within(span, MAX_FORECAST_STEPS, "`within`, the number of steps in a plan's forecast,")
        return span

    def tracks(
        self, where: Where, actions: Sequence[int], situations: Mapping[Add, bool], events: Sequence[tuple[Add, int]]
    ) -> Tracks:
        """Each situation says whether it is counted after the step, and each event within how many steps.

        The situations are compared between the first two actions. All are in the manager of the components.
        """
        manager, model, count = self.breakdown.components.manager, self._problem.model, len(situations)
        window = min(model.timing.window(where.steps_left) or 0, self.design.steps, MAX_FORECAST_STEPS) * bool(count)
        columns = [*situations, *(event for event, _ in events), manager.one]
        span = max((k for _, k in events), default=0)
        choices = {f for f in columns if manager.selector in f.support()}
        table = [
            [f.restrict(manager.selector, action) if f in choices else f for f in columns]
            for action in range(len(model.allowed))
        ]
        tracked = Tracked(Forest(manager, table), np.array([*situations.values()], bool), window, len(events), span)
        work = len(actions) * tracked.steps * (self._policy.work + 15 * (manager.n + len(columns)) + 300)
        runs = self._options.episodes or int(np.clip(_TRACKING_WORK / max(work, 1), _FEWEST_TRACKED, _MOST_TRACKED))
        tracking = Tracking(self._problem.simulator, self._policy, tracked, where.steps_left)
        numbers, sampler = range(_FIRST_TRACKED_RUN, _FIRST_TRACKED_RUN + runs), replace(self._sampler, runner=tracking)
        _, mean, variance = sampler.tally(where.values, numbers, actions, f"following {runs:,} runs").moments

        risk = (1 - self.confidence) / _PARTS / max(2 * count + 2 * len(events) * len(actions), 1)
        reach = np.repeat([window, 1.0], count)
        differences = _figures(Moments(runs, mean[-1, : 2 * count], variance[-1, : 2 * count]), -reach, reach, risk)
        compared = list(map(Compared, mean[0].tolist(), mean[min(len(actions) - 1, 1)].tolist(), differences))
        by_step = mean[:-1, 2 * count :].reshape(len(actions), len(events), span)
        courses = [
            {action: _course(by_step[a, e, :within], runs, risk) for a, action in enumerate(actions)}
            for e, (_, within) in enumerate(events)
        ]
        return Tracks(compared[:count], compared[count:], courses, window, runs)

    @cached_property
    def _idle(self) -> int | None:
        return idle_action(self._problem.model)

    def _shortlist(self, where: Where, rivals: Sequence[int], most: int, first: int | None) -> list[int]:
        """Those that the plan ranks highest. They are often too close to tell apart, so doing nothing and a middling
        one are among them too. An action that moves the state just as a better one does comes last."""
        allowed = self.allowed(where)
        ranked = self.plan.fit.policy.ranked(where.values, where.steps_left) if allowed else [-1]
        asked = set(rivals or allowed).intersection(allowed) - {ranked[0] if first is None else first}
        distinct = [action for action in ranked if action in asked]
        in_order = list(dict.fromkeys([*distinct, *sorted(asked)]))
        plain = [action for action in (self._idle, *distinct[len(distinct) // 2 :][:1]) if action in asked]
        most = max(most, _FEWEST_RIVALS)
        others = in_order if len(in_order) <= most or not distinct else distinct
        chosen = list(dict.fromkeys([*plain, *others]))[:most]
        return [action for action in in_order if action in chosen]


def _max_steps(plan: Planned) -> int | None:
    if not 0 < (discount := plan.problem.model.timing.discount) < 1:
        return None
    steps = math.ceil(math.log(_TAIL) / math.log(discount))
    return steps if steps * plan.fit.policy.work > _LONG_RUN else None


def _figures(moments: Moments, least: Floats, most: Floats, risk: float) -> list[Figure]:
    low, high = interval(moments, least, most, np.array(risk))
    return list(map(Figure, moments.mean.tolist(), low.tolist(), high.tolist()))


def _course(by_step: Floats, runs: int, risk: float) -> EventCourse:
    chance, steps = by_step[-1:].clip(0, 1), np.arange(1, len(by_step) + 1)
    (figure,) = _figures(Moments(runs, chance, chance * (1 - chance)), np.zeros(1), np.ones(1), risk)
    if not (happenings := round(runs * figure.value)):
        return EventCourse(figure, by_step, None)
    first = np.diff(by_step, prepend=0).clip(min=0) / figure.value
    mean = np.array([first @ steps]).clip(1, len(steps))
    moments = Moments(happenings, mean, np.array([first @ (steps - mean) ** 2]))
    return EventCourse(figure, by_step, _figures(moments, np.ones(1), np.array([len(steps)], float), risk)[0])
