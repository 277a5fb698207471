"""How surely and how soon a goal is reached, in words and as JSON."""

from typing import Any

from .._explaining.risk import Risk
from .._model.objective import Objective
from .._solving.records import Decision, Outlook
from .numbers import number, percent, significant
from .wording import Wording

_ALL_OF_IT = 1 - 1e-6


def objective_name(objective: Objective) -> str | None:
    return ("probability" if objective.by_probability else "cost") if objective.is_about_arriving else None


def objective_line(objective: Objective, value: float = 0) -> str:
    since = f", since {objective.reason}" if objective.reason else ""
    if objective.by_probability:
        when = " in time" * (objective.horizon is not None)
        return f"Objective: the highest probability of reaching the goal{when}{since}."
    how = "for sure" if objective.giving_up is None else "or giving up"
    best = "the highest expected reward," if value > 0 else "the least expected cost of"
    return f"Objective: {best} reaching the goal {how}{since}."


def in_costs(decision: Decision) -> bool:
    """Whether values are best told as costs, which are positive."""
    return objective_name(decision.accuracy.objective) == "cost" and decision.value <= 0


def worth(decision: Decision, value: float, decimals: int) -> str:
    """To follow an action's name and a comma."""
    about = "about " * decision.accuracy.coarse
    if decision.accuracy.objective.by_probability:
        return f"arriving with probability {about}{number(value, decimals)}"
    return (
        f"costing {about}{number(-value, decimals)}"
        if in_costs(decision)
        else f"worth {about}{number(value, decimals)}"
    )


def how_often(probability: float, beside: float | None = None) -> str:
    """Of an arrival that is not sure."""
    if not 0 < probability < 1 - 1e-11:
        return "almost always" if probability else "never"
    return f"{percent(probability, beside)} of the time" if probability > 1e-9 else "almost never"


def steps(expected: float) -> str:
    whole = abs(expected - round(expected)) < 1e-6
    amount = f"{round(expected):,}" if whole else significant(expected)
    return f"{amount} step{'s' * (amount != '1')}"


def arrival(outlook: Outlook, beside: float | None = None) -> str:
    """After "It"."""
    taken = steps(outlook.steps) + " on average" * (outlook.steps != 1)
    if outlook.sure:
        return f"arrives for sure, in {taken}"
    if not outlook.probability:
        return "never arrives"
    return f"arrives {how_often(outlook.probability, beside)}; a run takes {taken}"


def risk_sentence(risk: Risk, wording: Wording, decision: Decision) -> str:
    ours = decision.outlook.probability if decision.outlook else 1.0
    giving_up = decision.accuracy.objective.giving_up is not None
    often = how_often(risk.probability, ours)
    told = f"arrives {'only ' * often[0].isdigit()}{often}" if risk.probability else "never arrives"
    told += " at best" * bool(risk.probability and not giving_up and not decision.accuracy.of_a_policy)
    if not risk.facts:
        return f"{wording.subject(risk.action)} {told}."
    lost, where = "given up" if giving_up else "lost", wording.clause({x: (v,) for x, v in risk.facts.items()})
    always = risk.lost_there >= _ALL_OF_IT * (1 - risk.probability)
    when = "otherwise " * bool(risk.probability) if always else f"{how_often(risk.lost_there)} "
    return f"{wording.subject(risk.action)} {told}; {when}the run is {lost} where {where}."


def risk_json(risk: Risk, wording: Wording, decision: Decision) -> dict[str, Any]:
    names = wording.names
    facts = {names.variables[x]: names.values[x][v] for x, v in risk.facts.items()}
    return {
        "action": names.actions[risk.action],
        "goal_probability": risk.probability,
        "lost": {"when": facts, "probability": risk.lost_there} if facts else None,
        "text": risk_sentence(risk, wording, decision),
    }
