"""Estimating by simulation: what to score, and how many runs to spend on what.

Work is counted, never timed, so that the seed alone decides the result.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._diagrams import Floats, Forest
from .._errors import InputError
from .._explaining.estimate import Compared, Design, Estimated, Figures, Rival, verdicts
from .._explaining.intervals import Moments
from .._model.asked_policy import AskedPolicy
from .._model.episodes import Episodes, Ledger
from .._model.start import ChosenState
from .._presenting.wording import Wording
from .problem import Problem
from .sampling import Sampler, Tally, joined

OPEN_STEPS = 1_000
"""Where nothing else bounds a run."""
_TAIL = 1e-5
"""The share of the discounted steps that may be cut off."""
_FIRST_RUNS, _MOST_RUNS = 128, 1 << 17
_DOUBLINGS = 2 ** np.arange(_MOST_RUNS.bit_length())
_FEWEST_RUNS_FOR_A_VALUE = 4096
_CLOSE_VALUE, _CLOSE_GAIN = 0.005, 0.25
"""How near its interval should be to an estimate, for the estimate's size."""
_WORK_FOR_A_VALUE, _WORK_FOR_WHY = 8e8, 1e9
"""In looks at a diagram."""
_FEW_STATES = 100_000
"""A slow policy's answers about so many are soon all remembered."""


@dataclass(frozen=True)
class Options:
    steps_left: int | None
    episodes: int | None
    max_steps: int | None
    seed: int
    confidence: float
    max_memory: int | str | None
    time_limit: float | None


class Estimator:
    def __init__(self, problem: Problem, wording: Wording, policy: AskedPolicy, options: Options, executor: Any):
        self._problem, self._policy, self._options, model = problem, policy, options, problem.model
        self._ledger, ranges = _ledger(wording)
        steps = _steps(problem, options)
        self.design = Design(
            model.objective,
            options.steps_left,
            steps,
            np.array([ranges[0, :-1].min(axis=0), ranges[1, :-1].max(axis=0)]),
            ranges[:, -1],
            wording.components.step_split_error,
            model.goal is not None,
            options.confidence,
            options.seed,
        )
        episodes = Episodes(policy, self._ledger, options.steps_left, steps)
        self._sampler = Sampler(model, episodes, options.seed, executor, (options.max_memory, options.time_limit))
        n = model.manager.n
        self._step_work = 40 + n + len(self._ledger.topic_of)
        situations = model.names.states * (steps if policy.uses_steps_left else 1)
        self._decision_work = self._step_work + policy.is_slow * (60 if situations <= _FEW_STATES else 60 + 7 * n)

    def value(self, state: ChosenState | None) -> Estimated:
        """Unless their number was given, the runs double until the value is close or the work is spent."""
        if state is None and not self._problem.is_random(None):
            state = self._problem.start
        values = None if state is None else state.values

        def tally(runs: range) -> Tally:
            return self._sampler.tally(values, runs, None, f"simulating runs {runs.start + 1:,} to {runs.stop:,}")

        total = tally(range(self._options.episodes or 8 * _FIRST_RUNS))
        while True:
            runs, mean, variance = total.moments
            figures = self.design.value(Moments(runs, mean[0], variance[0]))
            value, low, high = figures.total
            close = runs >= _FEWEST_RUNS_FOR_A_VALUE and max(high - value, value - low) <= _CLOSE_VALUE * abs(value)
            spent = 2 * total.decisions[0] * self._decision_work > _WORK_FOR_A_VALUE or runs >= _MOST_RUNS
            if self._options.episodes or close or spent:
                return Estimated(self.design, state, figures, runs, total.unfinished)
            total = joined(total, tally(range(runs, 2 * runs)))

    def why(self, state: ChosenState, rival: int | None) -> Compared:
        model, here, steps_left = self._problem.model, np.array([state.values], np.int32), self._options.steps_left
        if steps_left == 0 or self._policy.batches.ended(here)[0]:
            cause = "no step is left" if steps_left == 0 else "the run has ended in this state"
            raise InputError(f"there is no choice to explain: {cause}")
        probabilities = self._policy.probabilities(here, steps_left)[0]
        action, allowed = int(probabilities.argmax()), self._policy.batches.allowed(here)[0]
        others = [other for other in np.flatnonzero(allowed).tolist() if other != action]
        if rival is not None and rival not in others:
            cause = "it is the policy's own choice" if rival == action else model.why_forbidden(rival, state.values)
            raise InputError(f"{model.names.actions[rival]} cannot be the rival here: {cause}")
        rivals = self._race(state, action, others if rival is None else [rival], len(others)) if others else []
        rivals.sort(key=lambda each: (each.verdict, each.gain.total.value))
        return Compared(self.design, state, action, float(probabilities[action]), rivals)

    def _race(self, state: ChosenState, action: int, rivals: list[int], among: int) -> list[Rival]:
        """The runs double, round by round, for those rivals about which more can be established with the work left."""
        design, ledger, actions = self.design, self._ledger, np.array(rivals)
        here = np.array([state.values] * (len(rivals) + 1), np.int32)
        earned = ledger.components.sums(here, [action, *rivals], ledger.topic_of, ledger.topics)
        first_step = _with_totals(earned[0] - earned[1:])
        found = Moments(np.zeros((len(rivals), 1), int), np.zeros_like(first_step), np.zeros_like(first_step))
        racing, done = np.arange(len(rivals)), found.samples[:, 0]
        cost, prospects, left = np.zeros(len(rivals)), np.zeros((2, len(rivals))), _WORK_FOR_WHY
        while len(racing):
            group = racing[done[racing] == (first := int(done[racing].min()))]
            runs = range(first, 2 * first or self._options.episodes or _FIRST_RUNS)
            stage = f"comparing {len(group) + 1:,} actions on runs {runs.start + 1:,} to {runs.stop:,}"
            (_, mean, variance), decisions, _ = self._sampler.tally(
                state.values, runs, [action, *actions[group]], stage
            )
            both = Moments(*(each[group] for each in found)).joined(Moments(len(runs), mean[1:], variance[1:]))
            for whole, part in zip(found, both, strict=True):
                whole[group] = part
            if self._options.episodes:
                break
            work = decisions * self._decision_work + len(runs) * self._step_work
            cost[group], left = work[1:] / len(runs), left - work.sum()
            prospects[:, group] = self._prospects(both, first_step[group], among)
            more = _runs_wanted(prospects, found.mean[:, 0], done) - done
            racing = _affordable(more, done, cost, design.steps * self._decision_work, left)
        low, high = design.differences(found, first_step, among)
        return [
            Rival(rival, Figures.of(found.mean[r], low[r], high[r]), int(found.samples[r, 0]), int(verdict))
            for r, (rival, verdict) in enumerate(zip(rivals, verdicts(design, low, high), strict=True))
        ]

    def _prospects(self, found: Moments, first_step: Floats, among: int) -> Floats:
        """For each rival, the runs that would settle it, and those that would also measure it closely.

        That supposes that its mean and variance stay as they are.
        """
        runs = _DOUBLINGS[found.samples.min() <= _DOUBLINGS, None]
        low, high = self.design.differences(found._replace(samples=runs[..., None]), first_step, among)
        settled = verdicts(self.design, low, high) != 0
        close = settled & ((high - low)[..., 0] <= 2 * _CLOSE_GAIN * np.abs(found.mean[:, 0]))
        return np.array([np.where(enough, runs, _MOST_RUNS).min(axis=0) for enough in (settled, close)])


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


def _steps(problem: Problem, options: Options) -> int:
    discount, steps = problem.objective.discount, options.max_steps
    if steps is None and discount < 1:
        steps = math.ceil(math.log(_TAIL) / math.log(discount)) if discount else 1
    if options.steps_left is None:
        return steps or OPEN_STEPS
    return min(steps or options.steps_left, options.steps_left)


def _with_totals(by_topic: Floats) -> Floats:
    return np.concatenate([by_topic.sum(axis=-1, keepdims=True), by_topic, np.zeros((*by_topic.shape[:-1], 1))], -1)


def _ledger(wording: Wording) -> tuple[Ledger, Floats]:
    """Also the least and the most that can be earned, by row of the ledger and column."""
    parts, manager, model = wording.components.parts, wording.components.manager, wording.components.model
    topic_of = {c: t for t, topic in enumerate(wording.topics) for c in topic.components}
    table = [
        [part.diagram.restrict(manager.selector, action) if part.tests_action else part.diagram for part in parts]
        for action in range(len(model.names.actions))
    ]
    table.append([part.diagram if part.source == "reward" else manager.zero for part in parts])
    ends = {diagram: diagram.leaves()[[0, -1]] for diagram in {diagram for row in table for diagram in row}}
    ranges = np.zeros((2, len(table), len(wording.topics)))
    for c, column in enumerate(zip(*table, strict=True)):
        ranges[:, :, topic_of[c]] += np.transpose([ends[diagram] for diagram in column])
    ranges = _with_totals(ranges)
    if model.objective.ends:  # a run that has ended earns 0
        ranges = np.array([ranges[0].clip(max=0), ranges[1].clip(min=0)])
    return Ledger(Forest(manager, table), [topic_of[c] for c in range(len(parts))], len(wording.topics)), ranges
