"""The JSON of `info` and `solve`, whose keys every explanation shares (docs/json.md)."""

import math
from typing import Any

from .._model.observations import Observations, UnusableObservations
from .._questions.overview import Overview
from .._solving.records import Accuracy, Outlook
from .._values.problem import Problem
from .._values.verdict import Decision
from . import belief_text, caveats

Json = dict[str, Any]


def finite(x: float | None) -> float | None:
    """Cost has no value for a policy that may never arrive."""
    return x if x is not None and math.isfinite(x) else None


def timing(problem: Problem) -> Json:
    given = problem.objective.given.timing
    return {"discount": given.discount, "horizon": given.horizon}


def info(problem: Problem) -> Json:
    names = problem.names
    return {
        "variables": dict(zip(names.variables, map(list, names.values), strict=True)),
        "actions": list(names.actions),
        "states": names.states,
        **timing(problem),
        "start": None if problem.start is None else names.named(problem.start.values),
        "has_goal": problem.model.goal is not None,
        "caveats": caveats.sentences(problem.model.caveats),
    } | _observations(problem.model.observations)


def _observations(observations: Observations | UnusableObservations | None) -> Json:
    if isinstance(observations, Observations):
        return {
            "observations": dict(zip(observations.names.variables, map(list, observations.names.values), strict=True))
        }
    return {"observations": None, "observations_error": observations.reason} if observations else {}


def precision(problem: Problem, accuracy: Accuracy) -> Json:
    objective = problem.objective
    return {
        "error_bound": accuracy.error_bound,
        "converged": accuracy.converged,
        "iterations": accuracy.iterations,
        "engine": accuracy.engine,
        **timing(problem),
    } | ({"objective": objective.name, "objective_reason": objective.reason} if objective.name else {})


def outlook(ahead: Outlook | None, prefix: str = "") -> Json:
    return {f"{prefix}goal_probability": ahead.probability, f"{prefix}expected_steps": ahead.steps} if ahead else {}


def overview(solved: Overview) -> Json:
    return {
        "states": solved.states,
        "min_value": solved.lowest,
        "max_value": solved.highest,
        "action_shares": dict(zip(solved.problem.names.actions, solved.shares, strict=False)),
        **precision(solved.problem, solved.accuracy),
        "caveats": caveats.sentences(solved.caveats),
    }


def advice(decision: Decision) -> Json:
    names = decision.problem.names
    return {
        **_place(decision),
        "action": names.actions[decision.action] if decision.tied else None,
        "tied": [names.actions[action] for action in sorted(decision.tied)],
        "value": finite(decision.value),
        "start_value": finite(decision.start_value),
        "q": {names.actions[action]: decision.q.get(action) for action in sorted([*decision.q, *decision.risky])},
        **outlook(decision.outlook),
        **precision(decision.problem, decision.accuracy),
        "steps_left": decision.where.steps_left,
        "caveats": caveats.sentences(decision.caveats),
        **_two_sides(decision),
    }


def _place(decision: Decision) -> Json:
    names, (state, _, belief) = decision.problem.names, decision.where
    if belief:
        return {"belief": belief_text.marginals(names, belief.marginals), "history": belief_text.history(belief)}
    return {
        "state": names.named(state.values),
        "filled_in": [names.variables[x] for x in state.filled_in],
        "among_equals": [names.variables[x] for x in state.among_equals],
    }


def _two_sides(decision: Decision) -> Json:
    if decision.q_upper is None:
        return {}
    return {
        "q_upper": {decision.problem.names.actions[action]: upper for action, upper in decision.q_upper.items()},
        "start_value_upper": decision.start_upper,
        "optimal": bool(decision.tied) and not decision.open_rivals,
        "max_loss": decision.max_loss if decision.tied else 0.0,
    }
