"""The JSON of `why` (docs/json.md)."""

from collections.abc import Iterable, Sequence

import numpy as np

from .._diagrams import Floats
from .._model.names import Names, State
from .._questions.account import Account, Point
from .._questions.grounds import Grounds
from .._questions.tipping import TippingPoint
from .._rewards.components import ARRIVING
from .._values.verdict import Decision
from . import forecast_text, lookout_text, quantity_text
from .advice_json import Json, advice
from .proof_json import risk
from .why_sentences import sentences_for
from .wording import wording_of


def without_decision(decision: Decision, *, tipping: bool = False) -> Json:
    """Every key, as it is when no step is left or the run has ended."""
    result: Json = advice(decision) | dict.fromkeys(("runner_up", "rival", "scope", "mostly"))
    result |= {
        "topics": [],
        "reasons": [],
        "differences": [],
        "events": [],
        "next": [],
        "unless": [],
        "because": {},
        "minimal": True,
        "sufficient": True,
    }
    if decision.where.belief:
        about_states = "scope", "because", "mostly", "unless"
        result = {key: entry for key, entry in result.items() if key not in about_states} | {
            "observations": [],
            "repeats": [],
        }
    if decision.outlook:
        result |= {"risks": [], "delays": {}, "extra_costs": {}}
    if decision.choice is not None:
        result |= {"policy": {}, "better": None, "reasons_for": None}
    return result | ({"tipping": []} if tipping else {})


def data(account: Account, tipping: Sequence[TippingPoint] | None = None) -> Json:
    argument = account.argument
    decision = argument.verdict
    weighing = argument.weighing
    shares = argument.measured.shares
    told, names = sentences_for(account), decision.problem.names
    assert shares is not None

    def named(action: int | None) -> str | None:
        return None if action is None else names.actions[action]

    def by_name(numbers: Iterable[tuple[int, float]]) -> Json:
        return {names.actions[action]: float(number) for action, number in numbers}

    def chances(x: int, row: Floats) -> dict[str, float]:
        return {names.values[x][v]: float(row[v]) for v in np.flatnonzero(row)}

    def reason(t: int) -> Json:
        rival, text = told.reason(t)
        return {"topic": t, "text": text, "against": named(rival), "gain": float(weighing.gains[rival, t])}

    def difference(point: Point) -> Json:
        sides, wording = (names.actions[argument.leader], names.actions[point.rival]), wording_of(account.parts)
        quantities = [quantity_text.data(wording, quantity, *sides) for quantity in point.quantities]
        return {
            "topic": point.topic,
            "against": sides[1],
            "gain": point.gain,
            "quantities": quantities,
            "text": told.told(point),
        }

    result: Json = without_decision(decision) | {
        "error_bound": decision.accuracy.error_bound + shares.split_error,
        "runner_up": named(decision.runner_up),
        "rival": named(argument.other),
        "topics": [
            {"name": name, "components": list(parts), "share": by_name((a, shares.share[a, t]) for a in decision.q)}
            for t, (name, parts, *_) in enumerate(argument.breakdown.topics)
        ],
        "reasons": list(map(reason, weighing.reasons)),
        "differences": list(map(difference, [*account.points, *account.further])),
        "events": [forecast_text.event_data(told.wording, each) for each in account.events],
        "minimal": weighing.minimal,
        "sufficient": not weighing.unbeaten,
        "next": [
            {
                "variable": names.variables[x],
                "probability": {named(argument.leader): chances(x, ours), named(argument.other): chances(x, theirs)},
            }
            for x, ours, theirs in argument.next_values
        ],
    }
    if argument.grounds:
        result |= _grounds(names, argument.grounds, decision.where.values)
    if account.lookout:
        result |= lookout_text.data(told.wording, account.lookout)
    if decision.outlook:
        risks, delays, extra_costs, _ = argument.setbacks
        result["risks"] = [risk(each, told.wording, decision) for each in risks]
        result |= {"delays": by_name(delays.items()), "extra_costs": by_name(extra_costs.items())}
        if risks and risks[0].action in decision.risky:  # no topic has a share in that, so it gets one of its own
            name = ARRIVING + " for sure" * any(topic.name == ARRIVING for topic in told.topics)
            against = {"text": result["risks"][0]["text"], "against": named(risks[0].action), "gain": None}
            result["reasons"].append({"topic": len(result["topics"])} | against)
            result["topics"].append({"name": name, "components": [], "share": by_name((a, 0) for a in decision.q)})
    if decision.choice is not None:
        better = named(decision.better[0]) if decision.better else None
        result |= {"policy": by_name(decision.choice.items()), "better": better, "reasons_for": named(argument.leader)}
    if tipping is not None:
        result["tipping"] = [point._asdict() | {"action": named(point.action)} for point in tipping]
    return result


def _grounds(names: Names, grounds: Grounds, state: State) -> Json:
    def facts(variables: Iterable[int], values: State) -> dict[str, str]:
        return {names.variables[x]: names.values[x][values[x]] for x in variables}

    return {
        "scope": {"kind": grounds.kind, "states": grounds.states},
        "because": facts(grounds.because, state),
        "mostly": grounds.mostly and {"facts": facts(grounds.mostly.facts, state), "share": grounds.mostly.share},
        "unless": [
            {
                "changes": facts(change.variables, change.state),
                "action": None if change.action is None else names.actions[change.action],
                "forbidden": change.forbidden,
            }
            for change in grounds.unless
        ],
    }
