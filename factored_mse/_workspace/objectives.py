"""Which objective a goal problem is solved for, and the model that stands for it."""

import math
import numbers
from dataclasses import replace

from .._compile.objectives import by_probability, with_giving_up
from .._errors import InputError, ModelError, quoted, suggestion
from .._model.model import Model
from .._presenting.numbers import percent
from .._rewards.topics import reweighted
from .._solving.settings import Settings
from .problem import Problem, Wordings

OBJECTIVES = "cost", "probability"


def with_objective(settings: Settings, model: Model, objective: object, dead_end_cost: object) -> Settings:
    if objective is None and dead_end_cost is None:
        return _by_default(settings, model)
    if objective is not None and objective not in OBJECTIVES:
        raise InputError(f"there is no objective {quoted(objective)}{suggestion(objective, OBJECTIVES)}")
    option = "an objective" if dead_end_cost is None else "a dead-end cost"
    if model.goal is None:
        raise InputError(f"{option} needs a goal, and this model has none")
    horizon = model.objective.horizon
    if not model.objective.is_goal and (horizon is None or dead_end_cost is not None):
        has = "a horizon" if horizon is not None else f"a discount of {model.objective.discount:.10g}"
        needs = "a discount of 1 and no horizon" if dead_end_cost is not None else "a discount of 1, or a horizon"
        raise InputError(f"{option} needs {needs}, and this model has {has}")
    if dead_end_cost is None:
        return replace(settings, objective=str(objective))
    if objective == "probability":
        raise InputError("a dead-end cost belongs to the objective cost, not to probability")
    if isinstance(dead_end_cost, bool) or not isinstance(dead_end_cost, numbers.Real):
        raise InputError(f"the dead-end cost must be a number, not {quoted(dead_end_cost)}")
    if not 0 <= float(dead_end_cost) < math.inf:
        raise InputError(f"the dead-end cost must be finite, and 0 or more, not {quoted(dead_end_cost)}")
    return replace(settings, objective="cost", dead_end_cost=float(dead_end_cost))


def _by_default(settings: Settings, model: Model) -> Settings:
    """What the model itself settles. Whether its goal is sure takes a solve."""
    objective = model.objective
    if model.metric == "probability" and (objective.is_goal or (objective.ends and objective.horizon is not None)):
        return replace(settings, objective="probability", reason="that is the problem's metric")
    if objective.ends and objective.horizon is not None and not model.has_own_rewards:
        return replace(settings, objective="probability", reason="the model has no rewards of its own")
    return settings


def at_the_files_price(settings: Settings) -> Settings:
    reason = "the problem's metric makes a dead end cost only the goal's reward"
    return replace(settings, objective="cost", dead_end_cost=0.0, reason=reason)


def posed(problem: Problem, settings: Settings, *, unsure: str | None = None) -> Problem:
    """`unsure` asks for the probability, since the goal cannot be made sure from that place."""
    if settings.dead_end_cost is not None:
        # One more action would regroup the costs, so we first settle their components, where that changes no number.
        wording, model = Wordings(problem).get("costs"), problem.model
        model = model if wording.components.step_split_error else reweighted(wording.components, wording.topics, {})
        return Problem(with_giving_up(model, settings.dead_end_cost, settings.reason), problem)
    if unsure or settings.objective == "probability":
        reason = f"it cannot be made sure from {unsure}" if unsure else settings.reason
        return Problem(by_probability(problem.model, reason), problem)
    return problem


def not_sure(probability: float, place: str) -> ModelError:
    return ModelError(
        f"cost has no value {place}, since the goal cannot be made sure: the best probability of reaching it is "
        f"{probability:.10g} ({percent(min(probability, 1 - 1e-11))}); allow giving up with --dead-end-cost D "
        "(dead_end_cost=), or ask for the objective probability"
    )
