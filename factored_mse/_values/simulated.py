"""The values of a policy as simulated runs show them: what to score, and how many runs to spend on what.

Work is counted, never timed, so that the seed alone decides the result.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._diagrams import Floats, Forest
from .._errors import InputError, TimeLimitError
from .._limits import has_time_limit, lift_time_limit
from .._model.dynamics import dynamics_of
from .._model.start import ChosenState, Where
from .._options import limited
from .._policies.episodes import Episodes, Ledger
from .._policies.executors import Workers
from .._policies.policy import Policy
from .._rewards.breakdown import Breakdown
from .caveats import FEWER_RUNS, FREE_DEAD_ENDS, Caveat
from .design import Design, Figures, Rival, verdicts
from .intervals import Moments
from .problem import Problem
from .sampling import Sampler, Scores, joined
from .values import Gains, Setbacks
from .verdict import Verdict

_MAX_EPISODES = 10**9
OPEN_STEPS = 1_000
"""Where nothing else bounds a run."""
_TAIL = 1e-5
"""The share of the discounted steps that may be cut off."""
_FEWEST_FIRST_RUNS, _FIRST_RUNS, _MOST_RUNS = 8, 128, 1 << 17
_DOUBLINGS = 2 ** np.arange(_MOST_RUNS.bit_length())
_FEWEST_RUNS_FOR_A_VALUE = 4096
_CLOSE_VALUE, _CLOSE_GAIN = 0.005, 0.25
"""How near its interval should be to an estimate, for the estimate's size."""
_WORK_FOR_A_VALUE, _WORK_FOR_WHY = 8e8, 1e9
"""In looks at a diagram."""
_LOOK = 7
"""In a policy's units of work."""
_FEW_STATES = 100_000
"""A slow policy's answers about so many are soon all remembered."""


@dataclass(frozen=True)
class RunOptions:
    steps_left: int | None
    episodes: int | None
    max_steps: int | None
    seed: int
    confidence: float
    max_memory: int | str | None
    time_limit: float | None


@dataclass(frozen=True)
class EstimatedValue:
    problem: Problem
    breakdown: Breakdown
    design: Design
    state: ChosenState | None
    """None where the starts were drawn."""
    figures: Figures
    episodes: int
    unfinished: int
    caveats: tuple[Caveat, ...]


@dataclass(frozen=True, kw_only=True)
class SampledVerdict(Verdict):
    """Runs with the same luck show differences, so each Q is given less that of the policy's action."""

    design: Design
    rivals: list[Rival]
    """The one that did best first."""


def checked_episodes(given: int | None) -> int | None:
    return None if given is None else limited(given, "episodes", 1, _MAX_EPISODES)


class SimulatedValues:
    def __init__(self, problem: Problem, breakdown: Breakdown, policy: Policy, options: RunOptions, executor: Any):
        self._problem, self.breakdown, self._policy, self._options = problem, breakdown, policy, options
        (self._ledger, ranges), model, steps = _ledger(breakdown), problem.model, _steps(problem, options)
        self.design = Design(
            model.timing,
            model.by_probability,
            options.steps_left,
            steps,
            np.array([ranges[0, :-1].min(axis=0), ranges[1, :-1].max(axis=0)]),
            ranges[:, -1],
            breakdown.components.step_split_error,
            model.goal is not None,
            options.confidence,
            options.seed,
        )
        episodes = Episodes(problem.simulator, policy, self._ledger, options.steps_left, steps)
        self._sampler = Sampler(
            model, episodes, options.seed, Workers(executor, options.max_memory, options.time_limit)
        )
        n = model.manager.n
        self._step_work = 40 + n + len(self._ledger.topic_of)
        situations = model.names.states * (steps if policy.uses_steps_left else 1)
        asking = self._step_work + policy.is_slow * (60 if situations <= _FEW_STATES else 60 + 7 * n)
        self._decision_work = np.array([asking, policy.work / _LOOK])
        """For each decision, and for each at a distinct state."""
        affordable = _WORK_FOR_A_VALUE / max(8 * steps * policy.work / _LOOK, 1)
        self._first_runs = int(np.clip(2 ** math.floor(math.log2(affordable)), _FEWEST_FIRST_RUNS, _FIRST_RUNS))

    @property
    def most_rivals(self) -> int:
        """That leave most of the work for a comparison after its first round."""
        return int(_WORK_FOR_WHY / 4 / (self._first_runs * max(self.design.steps, 1) * self._decision_work.sum()))

    def value(self, state: ChosenState | None) -> EstimatedValue:
        """Unless their number was given, the runs double until the value is close or the work is spent."""
        if state is None and not (self._problem.start and self._problem.start.one_of_several):
            state = self._problem.start
        values = None if state is None else state.values

        def tally(runs: range) -> Scores:
            return self._sampler.tally(values, runs, None, f"simulating runs {runs.start + 1:,} to {runs.stop:,}")

        episodes, caveats = self._options.episodes, self._caveats
        total = tally(range(_first_round(episodes or 8 * self._first_runs)))
        while True:
            runs, mean, variance = total.moments
            figures = self.design.value(Moments(runs, mean[0], variance[0]))
            value, low, high = figures.total
            close = runs >= _FEWEST_RUNS_FOR_A_VALUE and max(high - value, value - low) <= _CLOSE_VALUE * abs(value)
            spent = 2 * self._decision_work @ total.decisions[:, 0] > _WORK_FOR_A_VALUE or runs >= _MOST_RUNS
            if runs == episodes if episodes else runs >= 8 * self._first_runs and (close or spent):
                break
            try:
                total = joined(total, tally(range(runs, min(2 * runs, episodes or _MOST_RUNS))))
            except TimeLimitError:
                lift_time_limit()
                caveats = (*caveats, FEWER_RUNS)
                break
        return EstimatedValue(
            self._problem, self.breakdown, self.design, state, figures, runs, total.unfinished, caveats
        )

    def decide(self, where: Where, rivals: Sequence[int] = (), first: int | None = None) -> SampledVerdict:
        """The rivals are compared with the policy's action, or with another `first` one."""
        model, simulator, here = self._problem.model, self._problem.simulator, np.array([where.values], np.int32)
        if where.steps_left == 0 or simulator.ended(here)[0] or simulator.stuck(here)[0]:
            cause = "no step is left" if where.steps_left == 0 else "the run has ended in this state"
            raise InputError(f"there is no choice to explain: {cause}")
        choice = self._policy.probabilities(here, where.steps_left, len(model.allowed))[0]
        action = int(choice.argmax()) if first is None else first
        others = [other for other in np.flatnonzero(simulator.allowed(here)[0]).tolist() if other != action]
        asked = [other for other in others if other in rivals or not rivals]
        if rivals and not asked and action in rivals:
            raise InputError(f"{model.names.actions[action]} cannot be the rival here: it is the policy's own choice")
        if rivals and not asked:
            raise model.forbidden(rivals, where.values)
        raced, in_time = self._race(where.state, action, asked, len(others)) if others else ([], True)
        raced.sort(key=lambda each: (each.verdict, each.gain.total.value))
        return SampledVerdict(
            problem=self._problem,
            where=where,
            q={action: 0.0} | {each.action: -each.gain.total.value for each in raced},
            tied=(action, *(each.action for each in raced if not each.verdict)),
            better=tuple(each.action for each in raced if each.verdict < 0),
            choice={a: p for a, p in enumerate(choice.tolist()) if p},
            caveats=self._caveats if in_time else (*self._caveats, FEWER_RUNS),
            design=self.design,
            rivals=raced,
        )

    def gains(self, verdict: SampledVerdict, breakdown: Breakdown, leader: int) -> Gains:
        """Runs compare each action with the policy's own, so any other two are compared through that."""
        gain, low, high = figures = np.zeros((3, len(self._problem.model.allowed), len(breakdown.topics)))
        for each in verdict.rivals:
            figures[:, each.action] = np.reshape(each.gain.topics, (-1, 3)).T
        below, above = gain - low + (high - gain)[leader], high - gain + (gain - low)[leader]
        return Gains(gain - gain[leader], below, above, 0.0)

    def holds(self, verdict: SampledVerdict) -> None:
        return None

    def setbacks(self, verdict: SampledVerdict, beaten: list[int], asked: int | None) -> Setbacks:
        """What each rival does to the chance of arriving is in the verdict, with its interval."""
        return Setbacks()

    @cached_property
    def _caveats(self) -> tuple[Caveat, ...]:
        model = self._problem.model
        unpriced = self._problem.objective.has_free_dead_ends or self.design.puts_arrival_first
        free = unpriced and dynamics_of(model).may_get_stuck()
        return *model.state_caveats, *[FREE_DEAD_ENDS] * free, *self._policy.caveats

    def _race(self, state: ChosenState, action: int, rivals: list[int], among: int) -> tuple[list[Rival], bool]:
        """The runs double, round by round, for those rivals about which more can be established with the work left.

        Also gives whether that ended within the time limit.
        """
        design, ledger, actions, episodes = self.design, self._ledger, np.array(rivals), self._options.episodes
        here = np.array([state.values] * (len(rivals) + 1), np.int32)
        earned = ledger.components.sums(here, [action, *rivals], ledger.topic_of, ledger.topics)
        first_step = _with_totals(earned[0] - earned[1:])
        found = Moments(np.zeros((len(rivals), 1), int), np.zeros_like(first_step), np.zeros_like(first_step))
        racing, done = np.arange(len(rivals)), found.samples[:, 0]
        cost, prospects, left = np.zeros(len(rivals)), np.zeros((2, len(rivals))), _WORK_FOR_WHY
        while len(racing):
            group = racing[done[racing] == (first := int(done[racing].min()))]
            runs = range(first, min(2 * first, episodes or 2 * first) or _first_round(episodes or self._first_runs))
            stage = f"comparing {len(group) + 1:,} actions on runs {runs.start + 1:,} to {runs.stop:,}"
            try:
                (_, mean, variance), decisions, _ = self._sampler.tally(
                    state.values, runs, [action, *actions[group]], stage
                )
            except TimeLimitError:
                if not first:
                    raise
                lift_time_limit()
                break
            both = Moments(*(each[group] for each in found)).joined(Moments(len(runs), mean[1:], variance[1:]))
            for whole, part in zip(found, both, strict=True):
                whole[group] = part
            if episodes:
                racing = racing[done[racing] < episodes]
                continue
            work = self._decision_work @ decisions + len(runs) * self._step_work
            cost[group], left = work[1:] / len(runs), left - work.sum()
            prospects[:, group] = self._prospects(both, first_step[group], among)
            more = _runs_wanted(prospects, found.mean[:, 0], done) - done
            shared = decisions[1].sum() / decisions[0].sum() if decisions.any() else 1
            racing = _affordable(more, done, cost, design.steps * float(self._decision_work @ [1, shared]), left)
        low, high = design.differences(found, first_step, among)
        raced = [
            Rival(rival, Figures.of(found.mean[r], low[r], high[r]), int(found.samples[r, 0]), int(verdict))
            for r, (rival, verdict) in enumerate(zip(rivals, verdicts(design, low, high), strict=True))
        ]
        return raced, not len(racing)

    def _prospects(self, found: Moments, first_step: Floats, among: int) -> Floats:
        """For each rival, the runs that would settle it, and those that would also measure it closely.

        That supposes that its mean and variance stay as they are.
        """
        runs = _DOUBLINGS[found.samples.min() <= _DOUBLINGS, None]
        low, high = self.design.differences(found._replace(samples=runs[..., None]), first_step, among)
        settled = verdicts(self.design, low, high) != 0
        close = settled & ((high - low)[..., 0] <= 2 * _CLOSE_GAIN * np.abs(found.mean[:, 0]))
        return np.array([np.where(enough, runs, _MOST_RUNS).min(axis=0) for enough in (settled, close)])


def _first_round(runs: int) -> int:
    """Under a time limit it is short, so that there is something to tell."""
    return min(runs, _FIRST_RUNS) if has_time_limit() else runs


def _runs_wanted(prospects: Floats, gain: Floats, done: Any) -> Floats:
    """The text dwells on the best rival and the closest of the worse, so those go on until they are close."""
    told = np.isin(np.arange(len(gain)), [gain.argmin(), np.where(gain > 0, gain, np.inf).argmin()])
    settling, closely = prospects
    return np.asarray(np.maximum(settling, told * np.minimum(closely, 2 * done)))


def _affordable(more: Floats, done: Any, cost: Floats, own_cost: float, left: float) -> Any:
    """The rivals whose `more` runs the work left can pay for, cheapest first. With none, those it can take further.

    The policy's own runs serve them all, and go on only as long as some rival's do.
    """
    chosen, theirs, longest = list[int](), 0.0, 0.0
    order = sorted(np.flatnonzero(more > 0).tolist(), key=lambda r: more[r] * cost[r])
    for runs, most in ((more, left), (done, left / 2)):
        for r in order:
            work, length = theirs + runs[r] * cost[r], max(longest, runs[r])
            if work + min(work, length * own_cost) <= most:
                chosen.append(r)
                theirs, longest = work, length
        if chosen:
            break
    return np.array(sorted(chosen), int)


def _steps(problem: Problem, options: RunOptions) -> int:
    discount, steps = problem.model.timing.discount, options.max_steps
    if steps is None and discount < 1:
        steps = math.ceil(math.log(_TAIL) / math.log(discount)) if discount else 1
    if options.steps_left is None:
        return steps or OPEN_STEPS
    return min(steps or options.steps_left, options.steps_left)


def _with_totals(by_topic: Floats) -> Floats:
    return np.concatenate([by_topic.sum(axis=-1, keepdims=True), by_topic, np.zeros((*by_topic.shape[:-1], 1))], -1)


def _ledger(breakdown: Breakdown) -> tuple[Ledger, Floats]:
    """Also the least and the most that can be earned, by row of the ledger and column."""
    parts, manager, model = breakdown.components.parts, breakdown.components.manager, breakdown.components.model
    topic_of = {c: t for t, topic in enumerate(breakdown.topics) for c in topic.components}
    table = [
        [part.diagram.restrict(manager.selector, action) if part.tests_action else part.diagram for part in parts]
        for action in range(len(model.names.actions))
    ]
    table.append([part.diagram if part.source == "reward" else manager.zero for part in parts])
    ends = {diagram: diagram.leaves()[[0, -1]] for diagram in {diagram for row in table for diagram in row}}
    ranges = np.zeros((2, len(table), len(breakdown.topics)))
    for c, column in enumerate(zip(*table, strict=True)):
        ranges[:, :, topic_of[c]] += np.transpose([ends[diagram] for diagram in column])
    ranges = _with_totals(ranges)
    if model.timing.ends:  # a run that has ended earns 0
        ranges = np.array([ranges[0].clip(max=0), ranges[1].clip(min=0)])
    return Ledger(Forest(manager, table), [topic_of[c] for c in range(len(parts))], len(breakdown.topics)), ranges
