"""A policy's value and reasons by simulation, for models of any number of states."""

import math
import numbers
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .._errors import InputError, blaming, quoted
from .._formats.files import read_toml
from .._limits import MAX_HORIZON, current_budget, watching
from .._model.asked_policy import AskedPolicy
from .._model.conditions import state_from
from .._model.dynamics import dynamics_of
from .._options import limited, whole
from .._presenting import estimate_text
from .._presenting.caveats import FREE_DEAD_ENDS, dead_ends_are_free, with_caveats
from .._presenting.certificate import Json
from .._workspace.estimating import Estimator, Options
from .._workspace.objectives import posed, with_objective
from .._workspace.problem import PhrasesLike, Problem, StateLike, Wordings
from .._workspace.region import checked_settings
from .answers import reported
from .explanation import Report
from .mdp import MDP
from .policies import asked

MAX_EPISODES = 10**9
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

    The policy is anything that `Solution.evaluate` takes; a function of a state, and of `steps_left` if it has that
    parameter, which gives an action's name or a mapping from names to probabilities; a `batched` or `greedy` one; or a
    pyRDDLGym agent. A state's values are text, so test `state["on"] == "true"`: the text "false" is true to Python.

    By default the number of `episodes` doubles until the value is within 0.5% or a fixed amount of work is done. A run
    is cut off after `max_steps`: by default at the horizon, where discounting leaves next to nothing, or after 1,000.
    All intervals, those of `why` too, hold together with this `confidence`.

    `executor` is a `concurrent.futures` executor or a Dask client, and changes no result. `max_memory` and `time_limit`
    apply to this call and to each `why`.
    """
    if not isinstance(mdp, MDP):
        raise TypeError(f"estimate takes an MDP, such as load returns, not {type(mdp).__name__}")
    if not isinstance(confidence, numbers.Real) or not 0 < float(confidence) < 1:
        raise InputError(f"confidence must be a number between 0 and 1, such as 0.95, not {quoted(confidence)}")
    options = Options(
        mdp._model.objective.steps_left(steps_left),
        None if episodes is None else limited(episodes, "episodes", 1, MAX_EPISODES),
        None if max_steps is None else limited(max_steps, "max_steps", 1, MAX_HORIZON),
        whole(seed, "seed", 0),
        float(confidence),
        max_memory,
        time_limit,
    )
    with watching(max_memory, time_limit):
        chosen = None if state is None and mdp.start else mdp._problem.state(state)
        question = _Question(mdp, policy, None if state is None else dict(state), phrases, options)
        wording = question.wordings.get("costs", phrases)
        estimated = Estimator(question.problem, wording, question.asked, options, executor).value(chosen)
        caveats = [*question.caveats, *estimate_text.caveats(estimated)]
        text, data = estimate_text.text(estimated, wording), estimate_text.data(estimated, wording)
        return Estimate(with_caveats(text, caveats), data | {"caveats": caveats}, question)


@dataclass(frozen=True)
class _Question:
    mdp: MDP
    policy: Any
    state: StateLike
    phrases: PhrasesLike
    options: Options

    @cached_property
    def wordings(self) -> Wordings:
        return Wordings(self.problem)

    @cached_property
    def problem(self) -> Problem:
        """For the objective that `solve` takes with a horizon. With none, runs are compared on arriving first."""
        settings = with_objective(checked_settings("auto", 1, None), self.mdp._model, None, None)
        return self.mdp._problem if self.mdp.horizon is None else posed(self.mdp._problem, settings)

    @cached_property
    def asked(self) -> AskedPolicy:
        return asked(MDP(self.problem), self.policy, memory=min(_MEMORY_FOR_ANSWERS, current_budget().limit // 4))

    @cached_property
    def caveats(self) -> list[str]:
        model = self.problem.model
        free = [FREE_DEAD_ENDS] * (dead_ends_are_free(model) and dynamics_of(model).may_get_stuck())
        return [*model.caveats, *free, *self.asked.caveats]

    def __reduce__(self) -> tuple[Any, ...]:
        return _Question, (self.mdp, self.policy, self.state, self.phrases, self.options)


class Estimate(Report):
    """A policy's value and its topics' shares, by simulation. Get one from `estimate`."""

    def __init__(self, text: str, summary: Json, question: _Question) -> None:
        super().__init__(text, summary)
        self._question = question

    @property
    def value(self) -> float:
        return float(self._data["value"])

    @property
    def interval(self) -> tuple[float, float]:
        """It covers what was cut off, so with no discount or horizon an end may be infinite."""
        low, high = self._data["interval"]
        return -math.inf if low is None else low, math.inf if high is None else high

    def why(self, *, rival: str | None = None, phrases: PhrasesLike = None, executor: Any = None) -> Report:
        """The policy's action against each other one, or against one `rival`, on common random numbers.

        It is about the estimate's state, or else the likeliest start, and takes new runs: `episodes` for each action,
        if that was given. It reports only the differences that its intervals establish.
        """
        question, problem = self._question, self._question.problem
        with watching(question.options.max_memory, question.options.time_limit):
            number = None if rival is None else problem.names.action(rival)
            wording = question.wordings.get("costs", question.phrases if phrases is None else phrases)
            estimator = Estimator(problem, wording, question.asked, question.options, executor)
            compared = estimator.why(problem.state(question.state), number)
            text, data = estimate_text.why_text(compared, wording), estimate_text.why_data(compared, wording)
            return reported(Report, text, data, [*question.caveats, *estimate_text.why_caveats(compared)])

    def __reduce__(self) -> tuple[Any, ...]:
        return Estimate, (self._text, self._data, self._question)


def of_rules(mdp: MDP, policy: str, state: str, why: bool, rival: str | None, **options: Any) -> Report:
    """For the command line: the estimate of a file of rules or of one action, and its `why` if that is wanted."""
    names = mdp._model.names
    rules = policy if policy in mdp.actions and not os.path.isfile(policy) else read_toml(policy)
    given: Mapping[str, object] | None = state_from(names, state) or None
    if rival is not None:
        names.action(rival)  # a slip should not cost an estimate
    with blaming(policy):
        asked(mdp, rules)
    found = estimate(mdp, rules, state=given, **options)
    if not why and rival is None:
        return found
    reasons = found.why(rival=rival)
    told = set(str(found).splitlines()) - {""}
    more = "\n".join(line for line in str(reasons).splitlines() if line not in told)
    return Report(f"{found}\n\n{more}", found.to_dict() | {"why": reasons.to_dict()})
