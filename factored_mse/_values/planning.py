"""Making a plan for a problem, and keeping it."""

from dataclasses import asdict, dataclass
from typing import NamedTuple

from .._errors import ModelError
from .._fitting import saving
from .._fitting.rounds import Fit, fitted
from .._formats import saved
from .._formats.packed import Arrays
from .._model.names import State
from .._model.start import ChosenState, Where
from .._objectives import for_simulation
from .._options import positive, probability, whole
from .._policies.executors import Workers
from .._policies.simulator import drawn_starts, keys_of
from .problem import Problem, StateLike
from .simulated import checked_episodes

_EXAMPLES = 256


@dataclass(frozen=True)
class PlanOptions:
    effort: float
    seed: int
    for_states: tuple[State | None, ...]
    """Where the runs that make it begin. None is the model's start."""
    episodes: int | None
    confidence: float


class Planned(NamedTuple):
    problem: Problem
    fit: Fit
    options: PlanOptions


def planned(given: Problem, options: PlanOptions, workers: Workers) -> Planned:
    problem = _as_simulated(given)
    fit = fitted(problem.model, problem.simulator, options.effort, options.seed, options.for_states, workers)
    return Planned(problem, fit, options)


def _as_simulated(given: Problem) -> Problem:
    if given.model.timing.is_goal:
        raise ModelError(
            "an approximate plan needs a discount or a horizon, and this goal problem has neither: "
            "give it one, as with --horizon 50 or load(..., horizon=50)"
        )
    return Problem(for_simulation(given.model), given)


def where_to_ask(plan: Planned, state: StateLike, steps_left: int | None) -> Where:
    """With no start, what the state lacks is drawn, so that there is a choice to make if that can be."""
    problem, given = plan.problem, plan.problem.names.assignment({} if state is None else state)
    if problem.start is not None or len(given) == len(problem.names.variables):
        return problem.where(state, steps_left)
    drawn = drawn_starts(problem.model, keys_of(plan.options.seed, 0, _EXAMPLES))
    drawn[:, list(given)] = list(given.values())
    values = tuple(drawn[problem.simulator.ended(drawn).argmin()].tolist())
    lacking = tuple(x for x in range(len(values)) if x not in given)
    return Where(ChosenState(values, lacking, picked=True), problem.model.timing.steps_left(steps_left))


def packed(plan: Planned) -> Arrays:
    header, arrays = saving.packed(plan.fit)
    header |= {"options": asdict(plan.options)}
    return saved.packed(plan.problem.objective.given) | arrays | saved.further_header("plan", header)


def unpacked(given: Problem, arrays: Arrays, source: object) -> Planned:
    with saved.opening(source):
        problem, header = _as_simulated(given), saved.further("plan", arrays)
        own, names = header["options"], given.names
        options = PlanOptions(
            positive(own["effort"], "effort"),
            whole(own["seed"], "seed", 0),
            tuple(state and given.state(names.named(state)).values for state in own["for_states"]),
            checked_episodes(own["episodes"]),
            probability(own["confidence"], "confidence"),
        )
        return Planned(problem, saving.unpacked(problem.model, problem.simulator, header, arrays), options)
