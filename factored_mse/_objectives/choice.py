"""Which objective a model is solved for."""

import math
import numbers
from dataclasses import replace

from .._errors import InputError, quoted, suggestion
from .._model.model import Model
from .._solving.settings import Settings
from .goal import CostIfNeverStuck, CostIfSure, CostOrGivingUp, GoalCost, GoalProbability, ProbabilityInTime
from .objective import Objective
from .reward import Discounted, FiniteHorizon

OBJECTIVES = "cost", "probability"


def with_objective(settings: Settings, model: Model, objective: object, dead_end_cost: object) -> Settings:
    """The user's options, checked."""
    if objective is None and dead_end_cost is None:
        return settings
    if objective is not None and objective not in OBJECTIVES:
        raise InputError(f"there is no objective {quoted(objective)}{suggestion(objective, OBJECTIVES)}")
    option, timing = "an objective" if dead_end_cost is None else "a dead-end cost", model.timing
    if model.goal is None:
        raise InputError(f"{option} needs a goal, and this model has none")
    if not timing.is_goal and (timing.horizon is None or dead_end_cost is not None):
        has = "a horizon" if timing.horizon is not None else f"a discount of {timing.discount:.10g}"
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


def plain(model: Model) -> Objective:
    """The total of the model's rewards as they are."""
    if model.timing.is_goal:
        return GoalCost(model)
    return Discounted(model) if model.timing.horizon is None else FiniteHorizon(model)


def _probability(model: Model, reason: str | None) -> Objective:
    return (GoalProbability if model.timing.is_goal else ProbabilityInTime)(model, reason)


def chosen(model: Model, settings: Settings) -> Objective:
    """The one to try first. Whether a goal is sure takes a solve, after which `instead` may replace it."""
    timing = model.timing
    if settings.dead_end_cost is not None:
        return CostOrGivingUp(model, None, settings.dead_end_cost)
    if settings.objective == "probability":
        return _probability(model, None)
    if settings.objective == "cost" or not (timing.is_goal or (timing.ends and timing.horizon is not None)):
        return plain(model)
    if model.metric == "probability":
        return _probability(model, "that is the problem's metric")
    if timing.is_goal:
        return CostIfNeverStuck(model) if model.metric == "reward" else CostIfSure(model)
    return plain(model) if model.has_own_rewards else _probability(model, "the model has no rewards of its own")


def for_simulation(model: Model) -> Objective:
    """Runs cannot tell whether a goal is sure. With no horizon they are scored on arriving beside their rewards."""
    objective = chosen(model, Settings())
    if isinstance(objective, CostIfNeverStuck):
        return objective.instead("the start")
    return objective if model.timing.horizon is not None else plain(model)


def restored(model: Model, settings: Settings, *, by_probability: bool, gives_up: bool) -> Objective:
    """That of a saved solution, which may be older than today's defaults."""
    objective = chosen(model, settings)
    if by_probability and objective.name != "probability":
        return GoalCost(model).instead("the start" if model.start else "every state")
    if gives_up and not isinstance(objective, CostOrGivingUp):
        return CostIfNeverStuck(model).instead("the start")
    return plain(model) if objective.name == "probability" and not by_probability else objective
