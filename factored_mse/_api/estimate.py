"""A policy's value and reasons by simulation, for models of any number of states."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .._limits import MAX_HORIZON, current_budget, watching
from .._objectives import for_simulation
from .._options import limited, probability, whole
from .._policies.policy import Policy
from .._presenting import estimate_text
from .._presenting.advice_json import Json
from .._questions.why import why
from .._values.policy_forms import policy_from
from .._values.problem import PhrasesLike, Problem, StateLike
from .._values.simulated import EstimatedValue, RunOptions, SimulatedValues, checked_episodes
from .answers import Rival
from .explanation import Report
from .mdp import MDP, require_mdp
from .policies import form_of

_MEMORY_FOR_ANSWERS = 128 << 20


def estimate(
    mdp: MDP,
    policy: Any,
    *,
    state: StateLike = None,
    steps_left: int | None = None,
    episodes: int | None = None,
    max_steps: int | None = None,
    seed: int = 0,
    confidence: float = 0.95,
    phrases: PhrasesLike = None,
    executor: Any = None,
    max_memory: int | str | None = None,
    time_limit: float | None = None,
) -> "Estimate":
    """Simulate a policy from a state, or from states drawn from the model's start. Nothing is solved or enumerated.

    Args:
        mdp: The model.
        policy: In any form that `evaluate` takes.
        state: Where each run begins.
        steps_left: With a horizon; by default all of it.
        episodes: By default their number doubles until the value is within 0.5%, or a fixed amount of work is done.
        max_steps: Where a run is cut off: by default at the horizon, where the discount leaves little, or after 1,000.
        seed: It alone decides the result.
        confidence: With which all the intervals hold together, those of `why` too.
        phrases: The domain's own words, as a mapping or a TOML file.
        executor: A `concurrent.futures` executor or a Dask client. It changes no result.
        max_memory: As for `solve`, for this call and for each `why`.
        time_limit: Likewise. At the limit, the result has the intervals so far, and a caveat.

    >>> low, high = fm.estimate(fm.load("example:ford"), "walk").interval
    >>> low < 80.11 < high
    True
    """
    require_mdp(mdp, "estimate")
    options = RunOptions(
        mdp._model.timing.steps_left(steps_left),
        checked_episodes(episodes),
        None if max_steps is None else limited(max_steps, "max_steps", 1, MAX_HORIZON),
        whole(seed, "seed", 0),
        probability(confidence, "confidence"),
        max_memory,
        time_limit,
    )
    question = _Question(mdp, policy, None if state is None else dict(state), phrases, options)
    with watching(max_memory, time_limit):
        estimated = question.estimated(executor)
        return Estimate(estimate_text.text(estimated, None), estimate_text.data(estimated), question)


@dataclass(frozen=True)
class _Question:
    mdp: MDP
    policy: Any
    state: StateLike
    phrases: PhrasesLike
    options: RunOptions

    @cached_property
    def problem(self) -> Problem:
        return Problem(for_simulation(self.mdp._model), self.mdp._problem)

    @cached_property
    def _policy(self) -> Policy:
        memory = min(_MEMORY_FOR_ANSWERS, current_budget().limit // 4)
        return policy_from(self.problem, form_of(self.mdp, self.policy), memory)

    def values(self, phrases: PhrasesLike, executor: Any) -> SimulatedValues:
        breakdown = self.problem.breakdown("costs", self.phrases if phrases is None else phrases)
        return SimulatedValues(self.problem, breakdown, self._policy, self.options, executor)

    def estimated(self, executor: Any) -> EstimatedValue:
        if "_estimated" not in vars(self):
            state = None if self.state is None and self.mdp.start else self.problem.state(self.state)
            vars(self)["_estimated"] = self.values(None, executor).value(state)
        estimated: EstimatedValue = vars(self)["_estimated"]
        return estimated

    def __reduce__(self) -> tuple[Any, ...]:
        return _Question, (self.mdp, self.policy, self.state, self.phrases, self.options)


class Estimate(Report):
    """A policy's value and its topics' shares, by simulation. Get one from `estimate`."""

    def __init__(self, text: str, summary: Json, question: _Question) -> None:
        super().__init__(text, summary)
        self._question = question

    @property
    def value(self) -> float:
        """The mean of the runs."""
        return float(self._data["value"])

    @property
    def interval(self) -> tuple[float, float]:
        """It covers what was cut off, so with no discount or horizon an end may be infinite."""
        low, high = self._data["interval"]
        return -math.inf if low is None else low, math.inf if high is None else high

    def why(
        self, *, rival: Rival = None, phrases: PhrasesLike = None, executor: Any = None, with_value: bool = False
    ) -> Report:
        """The policy's action against each other one, on new runs with common random numbers.

        It is about the estimate's state, or else the likeliest start, and tells only what its intervals establish.

        Args:
            rival: Compare with this action alone, or with those of a list or a pattern.
            phrases: By default those of the estimate.
            executor: As for `estimate`.
            with_value: Give the estimate too, with this report under its key "why".
        """
        question, problem = self._question, self._question.problem
        with watching(question.options.max_memory, question.options.time_limit):
            asked, values = (
                () if rival is None else problem.names.actions_like(rival),
                question.values(phrases, executor),
            )
            verdict = values.decide(problem.where(question.state, question.options.steps_left), asked)
            argument = why(values, verdict, values.breakdown, asked)
            estimated = question.estimated(executor) if with_value else None
            data = estimate_text.why_data(argument)
            return Report(
                estimate_text.text(estimated, argument), self.to_dict() | {"why": data} if with_value else data
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return Estimate, (self._text, self._data, self._question)
