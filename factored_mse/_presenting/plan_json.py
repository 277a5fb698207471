"""A fitted plan's answers as JSON (docs/json.md)."""

from .._questions.plan_account import Circumstances, Outlooks, PlanAccount, PlanAdvice, PlanForecast
from . import caveats, quantity_text
from .advice_json import Json
from .estimate_text import rival_data
from .interval_text import ends, figure_data
from .wording import wording_of


def _standing(standing: Circumstances) -> Json:
    model = standing.breakdown.components.model
    return {
        "approximate": True,
        "state": model.names.named(standing.where.values),
        "steps_left": standing.where.steps_left,
        "discount": model.timing.discount,
        "horizon": model.timing.horizon,
        "seed": standing.seed,
        "confidence": standing.confidence,
        "caveats": caveats.sentences(standing.caveats),
    }


def advice(found: PlanAdvice) -> Json:
    breakdown, verdict, (plan, idle_action, idle, at_random) = found.standing.breakdown, found.verdict, found.earnings
    names = wording_of(breakdown).names.actions
    tied = [] if verdict is None else verdict.better or verdict.tied
    return _standing(found.standing) | {
        "action": None if found.action is None else names[found.action],
        "plan_action": verdict and names[verdict.action],
        "tied": [names[action] for action in sorted(tied)],
        **figure_data(plan.figures.total),
        "episodes": plan.episodes,
        "doing_nothing": idle and {"action": names[idle_action or 0], **figure_data(idle.figures.total)},
        "at_random": figure_data(at_random.figures.total),
        "rivals": [rival_data(rival, breakdown, verdict.design) for rival in verdict.rivals] if verdict else [],
    }


def why(account: PlanAccount) -> Json:
    data, wording, gain = advice(account.advice), wording_of(account.parts), account.gain
    if gain is None or account.rival is None:
        return data | {"rival": None, "gain": None, "differences": [], "events": []}
    sides = data["action"], wording.names.actions[account.rival]
    differences = [
        {
            "topic": account.parts.topics[point.topic].name,
            **figure_data(gain.topics[point.topic], "gain"),
            "quantities": [quantity_text.data(wording, quantity, *sides) for quantity in point.quantities],
        }
        for point in account.points
    ]
    events = [_outlooks(account.advice.standing, each) for each in account.events]
    return data | {"rival": sides[1], "gain": figure_data(gain.total), "differences": differences, "events": events}


def _outlooks(standing: Circumstances, outlooks: Outlooks) -> Json:
    names = wording_of(standing.breakdown).names.actions
    return {
        "event": outlooks.event.condition,
        "name": outlooks.event.name,
        "within": outlooks.within,
        "chance": {names[action]: course.chance.value for action, course in outlooks.courses.items()},
        "chance_interval": {names[action]: ends(course.chance) for action, course in outlooks.courses.items()},
    }


def forecast(found: PlanForecast) -> Json:
    names = wording_of(found.standing.breakdown).names.actions
    courses = {names[action]: course for action, course in found.outlooks.courses.items()}
    return (
        _standing(found.standing)
        | _outlooks(found.standing, found.outlooks)
        | {
            "plan_action": next(iter(courses), None),
            "episodes": found.episodes,
            "by_step": {name: course.by_step.tolist() for name, course in courses.items()},
            "steps_until": {name: c.steps_until and c.steps_until.value for name, c in courses.items()},
            "steps_until_interval": {name: c.steps_until and ends(c.steps_until) for name, c in courses.items()},
        }
    )
