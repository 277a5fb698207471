"""The JSON of `why` (docs/json.md)."""

from collections.abc import Iterable

import numpy as np

from .._compile.objectives import ARRIVING
from .._diagrams import Floats
from .._model.names import Names, State
from .._solving.records import Decision
from . import certificate
from .certificate import Json
from .goal_words import risk_json
from .why_text import WhyText


def why(told: WhyText) -> Json:
    answer, decision, names = told.why, told.decision, told.wording.names
    weighing, grounds, state, actions = answer.weighing, answer.grounds, decision.state.values, names.actions

    def named(action: int | None) -> str | None:
        return None if action is None else actions[action]

    def facts(variables: Iterable[int], values: State) -> dict[str, str]:
        return {names.variables[x]: names.values[x][values[x]] for x in variables}

    def chances(x: int, row: Floats) -> dict[str, float]:
        return {names.values[x][v]: float(row[v]) for v in np.flatnonzero(row)}

    def reason(t: int) -> Json:
        rival, text = told.reason(t)
        return {"topic": t, "text": text, "against": actions[rival], "gain": float(weighing.gains[rival, t])}

    result: Json = certificate.decision(names, decision) | {
        "error_bound": decision.accuracy.error_bound + weighing.split_error,
        "runner_up": named(decision.runner_up),
        "rival": named(answer.other),
        "topics": [
            {
                "name": topic.name,
                "components": list(topic.components),
                "share": {actions[a]: float(weighing.shares[a, t]) for a in decision.q},
            }
            for t, topic in enumerate(weighing.topics)
        ],
        "reasons": list(map(reason, weighing.reasons)),
        "minimal": weighing.minimal,
        "sufficient": not weighing.unbeaten,
        "next": [
            {
                "variable": names.variables[x],
                "probability": {named(decision.action): chances(x, ours), named(answer.other): chances(x, theirs)},
            }
            for x, ours, theirs in answer.next_values
        ],
        "scope": {"kind": grounds.kind, "states": grounds.states},
        "because": facts(grounds.because, state),
        "mostly": grounds.mostly and {"facts": facts(grounds.mostly.facts, state), "share": grounds.mostly.share},
        "unless": [
            {
                "changes": facts(change.variables, change.state),
                "action": actions[change.action],
                "forbidden": change.forbidden,
            }
            for change in grounds.unless
        ],
    }
    if decision.accuracy.objective.is_about_arriving:
        result["delays"] = {actions[action]: steps for action, steps in answer.delays.items()}
        result["extra_costs"] = {actions[action]: cost for action, cost in answer.dearer.items()}
        result["risks"] = [risk_json(risk, told.wording, decision) for risk in answer.risks]
        if decision.risky and answer.risks:  # no topic has a share in that, so it gets one of its own
            text, against, topic = *map(result["risks"][0].get, ("text", "action")), len(result["topics"])
            name = ARRIVING + " for sure" * any(topic.name == ARRIVING for topic in weighing.topics)
            result["topics"].append(
                {"name": name, "components": [], "share": dict.fromkeys(map(named, decision.q), 0.0)}
            )
            result["reasons"].append({"topic": topic, "text": text, "against": against, "gain": None})
    if answer.tipping is not None:
        result["tipping"] = [point._asdict() | {"action": named(point.action)} for point in answer.tipping]
    return result


def without_decision(names: Names, decision: Decision) -> Json:
    """The same keys when no step is left, or the run has ended."""
    nothing: Json = dict.fromkeys(("runner_up", "rival", "scope", "mostly"))
    empty: Json = {"topics": [], "reasons": [], "next": [], "unless": [], "because": {}}
    empty |= {"risks": [], "delays": {}, "extra_costs": {}} if decision.accuracy.objective.is_about_arriving else {}
    return certificate.decision(names, decision) | nothing | empty | {"minimal": True, "sufficient": True}
