"""Making a plan, in rounds: fit values on a sample of states, simulate their policy, add features, and sample anew.

Work is counted, in units of about a nanosecond of one core, and never timed. So the seed and effort decide the plan.
"""

import math
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from .._diagrams import Floats, Mask
from .._errors import MemoryLimitError, TimeLimitError
from .._limits import lift_time_limit, progress
from .._model.model import Model
from .._policies.executors import Workers
from .._policies.simulator import Simulator
from .features import Conjunctions, Feature, Sample
from .induction import Induction, induction
from .policy import FittedPolicy, FittedValues
from .regression import Regression
from .sampling import Starts, StateSampler
from .selection import grown, is_exact, pruned
from .step import ModelStep

_ROUNDS, _FEATURES, _STATES, _ENTRIES = 9, 2_000, 24_000, 9e7
"""At an effort of 1. A backup of the last sample goes through so many expectations, of 6 bytes each."""
_MOST_FEATURES, _FEWEST_STATES, _PROBED_STATES = 12_000, 300, 32
_DECISION, _RUNS = 1.2e5, 1e9
"""The work past which a decision gets no more features; and the work for one round's runs."""
_PASSES = 2
"""Of adding features, in a round. Each can make a conjunction longer by one."""


class Fit(NamedTuple):
    policy: FittedPolicy
    met: list[Mask]
    """By variable and value: whether any state that it was fitted on has it."""
    rounds: int
    """Those that were finished."""
    stopped_by: str | None
    """The limit, "time" or "memory", that cut it short."""


def fitted(model: Model, simulator: Simulator, effort: float, seed: int, starts: Starts, workers: Workers) -> Fit:
    """At a limit, it gives the best policy so far, if a round has been finished."""
    import scipy.linalg  # noqa: F401, so that its BLAS is among those that are limited

    progress("looking for features in the model")
    rounds, stopped_by = _Rounds(model, simulator, effort, seed, starts, workers), None
    try:
        with threadpool_limits(1, "blas"):  # its rounding depends on its threads
            rounds.run()
    except (TimeLimitError, MemoryLimitError) as error:
        if not rounds.done:
            raise
        lift_time_limit()
        stopped_by = "time" if isinstance(error, TimeLimitError) else "memory"
    return Fit(rounds.best, rounds.met, rounds.done, stopped_by)


class _Score(NamedTuple):
    mean: float
    error: float

    @staticmethod
    def of(returns: Floats) -> "_Score":
        return _Score(float(returns.mean()), float(returns.std()) / math.sqrt(len(returns)))


def _takes_over(later: _Score, best: _Score) -> bool:
    """A later fit knows more, so it is kept unless its runs speak against it."""
    is_as_sure = later.mean - later.error >= best.mean - best.error - 1e-6 * abs(later.mean)
    return is_as_sure or (later.error <= best.error and later.mean >= best.mean - 2 * best.error)


class _Rounds:
    def __init__(
        self, model: Model, simulator: Simulator, effort: float, seed: int, starts: Starts, workers: Workers
    ) -> None:
        self._simulator, self._effort = simulator, effort
        self._step, self._conjunctions = ModelStep(model), Conjunctions(model)
        self._rounds = max(round(_ROUNDS * effort**0.2), 3)
        self._most_features = min(_FEATURES * effort**0.4, _MOST_FEATURES)
        is_small = model.names.states <= self._most_features / 2
        self._sampler = StateSampler(model, self._conjunctions, seed, starts, workers, every_state=is_small)
        self._fewest_states = max(_FEWEST_STATES, 4 * model.names.states * is_small)
        self._shortness = float(np.clip(40 / self._sampler.length, 0.4, 1))
        """Longer runs take more backups and decisions, so each must be cheaper."""
        self._entries = _ENTRIES * min(effort**0.8, 4) * self._shortness
        self.best, self.met, self.done = self._policy([]), list[Mask](), 0

    def run(self) -> None:
        sampler, features, score = self._sampler, list[Feature](), _Score(-math.inf, 0)
        progress("simulating random runs", 0)
        probe = sampler.own_runs(self.best, 0, fewest=1)
        sample = sampler.first(self.best, self._size(0, self.best.lookahead.work(probe.products)))
        for number in range(self._rounds):
            self._tell(number, "fitting values")
            features = self._with_basics(features, sample)
            unfitted = self._policy(features)
            regression = self._regression(self._affordable(sample, unfitted, number), features)
            found = induction(
                self._simulator, unfitted.lookahead, regression, 100 * self._entries, 1e-7 + sampler.novelty / 100
            )
            policy = unfitted.with_values(weights=found.weights)

            self._tell(number, "simulating the plan")
            size = self._size(number + 1, work := policy.lookahead.work(probe.products))
            probe = sampler.own_runs(policy, size, fewest=int(np.clip(_RUNS / 4 / work / sampler.length, 4, 100)))
            policy = policy.with_values(work=policy.lookahead.work(probe.products))
            if _takes_over(own := _Score.of(probe.returns), score):
                self.best, self.met, score = policy, regression.sample.met(), own
            self.done = number + 1
            if self.done == self._rounds:
                break

            self._tell(number, "adding features")
            before, features = features, self._chosen(regression, found, number, self._room(policy, probe.products))
            sample = sampler.next(policy, probe, regression.sample, before, size)
            if number and not sampler.novelty and set(features) <= set(before):
                if is_exact(regression, found.targets):  # on all that its runs meet, however they scored
                    self.best, self.met = policy, regression.sample.met()
                break

    def _tell(self, number: int, doing: str) -> None:
        progress(f"{doing}, in round {number + 1} of {self._rounds}", (number / self._rounds) ** 1.5)

    def _policy(self, features: list[Feature]) -> FittedPolicy:
        listing = self._conjunctions.listing(features)
        values = FittedValues(listing, np.zeros((1, len(features))), self._simulator.timing.discount, 0)
        return FittedPolicy(self._simulator, self._step.lookahead(listing), values)

    def _share(self, number: int) -> float:
        """Of the last rounds' size."""
        return min((number + 1) / (0.8 * self._rounds), 1)

    def _size(self, number: int, decision_work: float) -> int:
        wanted = self._share(number) * self._effort**0.4 * min(_STATES, 2 * _RUNS / decision_work)
        return max(int(wanted), self._fewest_states)

    def _with_basics(self, features: list[Feature], sample: Sample) -> list[Feature]:
        """Those that have come to vary, as far as there is room."""
        known = {feature[0] // 2 for feature in features if len(feature) == 1}
        new = [(x,) for x in sample.varying.tolist() if x // 2 < self._conjunctions.basic and x // 2 not in known]
        return features + new[: max(int(self._most_features) - len(known), 0)]

    def _affordable(self, sample: Sample, policy: FittedPolicy, number: int) -> Sample:
        some = sample.states[:: max(sample.size // _PROBED_STATES, 1)]
        each = policy.lookahead.backup(some, 1)[1] / len(some)
        most = max(int(self._entries * self._share(number + 1) / max(each, 1)), self._fewest_states)
        return sample if sample.size <= most else Sample(self._conjunctions, sample.states[:most])

    def _regression(self, sample: Sample, features: list[Feature]) -> Regression:
        """Weights need shrinking only as far as there are states that the sample lacks."""
        return Regression(sample, features, 1e-5 + self._sampler.novelty)

    def _room(self, policy: FittedPolicy, products: float) -> float:
        """How many times as much its features may cost, before a decision takes too long."""
        bare = policy.lookahead.work(products, with_features=False)
        return (max(self._shortness * _DECISION, 1.4 * bare) - bare) / max(policy.work - bare, 1)

    def _chosen(self, regression: Regression, found: Induction, number: int, room: float) -> list[Feature]:
        sample, novelty, now = regression.sample, self._sampler.novelty, len(regression.features)
        evidence = 9 * novelty + 0.1
        most = min(self._most_features * self._share(number + 1) ** 1.3, sample.size / (1 + 5 * novelty))
        most = min(most, now * max(room, 1))
        features = pruned(regression, found.targets, now // 4, evidence)
        for left in range(_PASSES, 0, -1):
            more = math.ceil((most - len(features)) / left)
            features = grown(self._regression(sample, features), found.targets, more, evidence)
        return features
