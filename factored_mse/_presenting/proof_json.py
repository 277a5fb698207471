"""The JSON of `explain` (docs/json.md): enough to check a proof against the model without our code."""

from .._model.names import Names
from .._model.sets import Cube
from .._questions.contrast import LENGTH, Contrast, Difference, why_not
from .._questions.evidence import Evidence
from .._questions.explanation import Certificate
from .._questions.proof import Proof
from .._rewards.components import Components
from .._values.values import Risk
from .._values.verdict import Decision
from . import sentences
from .advice_json import Json, advice
from .wording import Wording, wording_of


def without_decision(decision: Decision, bound: str) -> Json:
    """The proof's keys when no step is left, so that there is no action to prove."""
    nothing: Json = {"runner_up": None, "threshold": None, "bound": None, "bound_kind": bound}
    return (
        advice(decision)
        | nothing
        | {"sufficient": True, "optimal": False, "max_loss": 0.0, "terms": [], "components": []}
    )


def proof(certificate: Certificate) -> Json:
    wording = wording_of(certificate.proof.evidence.breakdown)
    decided = certificate.decision
    whole = certificate.proof.whole
    names = wording.names
    runner_up = decided.runner_up
    return advice(decided) | {
        "error_bound": decided.accuracy.error_bound + whole.evidence.split_error,
        "runner_up": None if runner_up is None else names.actions[runner_up],
        "threshold": None if runner_up is None else decided.threshold,
        "bound": whole.bound,
        "bound_kind": whole.kind,
        "sufficient": whole.sufficient,
        "optimal": whole.optimal,
        "max_loss": 0.0 if whole.optimal and not decided.q_upper else decided.max_loss,
        "terms": _terms(whole, wording),
    }


def details(certificate: Certificate) -> Json:
    """The keys that take longer, since they describe every scenario."""
    proved, evidence, decided = certificate.proof, certificate.proof.evidence, certificate.decision
    names, wording = decided.problem.names, wording_of(evidence.breakdown)
    columns = {names.actions[action]: evidence.frequency[action].tolist() for action in decided.q}
    result: Json = {
        "components": components(evidence, columns),
        "ties": [_tie(proved.whole, names, action) for action in decided.tied[1:]],
    }
    if proved.shortened_from:
        rest = sorted(decided.beaten)
        result["shortened"] = {
            "bound": proved.bound,
            "terms": _terms(proved, wording),
            "beats": [names.actions[action] for action in rest if proved.beats(action)],
            "open": [names.actions[action] for action in rest if not proved.beats(action)],
        }
    return result | against_rival(certificate) | _step_by_step(certificate, wording)


def against_rival(certificate: Certificate) -> Json:
    decision, wording, rival = certificate.decision, wording_of(certificate.proof.evidence.breakdown), certificate.rival
    if rival is None:
        return {}
    risks = [risk(each, wording, decision) for each in certificate.risks]
    if certificate.against is None:
        reason = dict.fromkeys(("component", "scenario", "difference")) | {"text": risks[0]["text"]}
        compared: Json = {"gap": None, "bases": [], "reasons": [reason], "advantages": []}
    else:
        ours, theirs = ((wording.subject(side), wording.action(side)) for side in (decision.action, rival))
        compared = contrast(wording, certificate.against.contrast, ours, theirs)
    sides = {"rival": wording.names.actions[rival], "tied": rival in decision.tied}
    return {"contrast": sides | compared | ({"risk": risks[0]} if risks else {})}


def risk(told: Risk, wording: Wording, decision: Decision) -> Json:
    names = wording.names
    facts = {names.variables[x]: names.values[x][v] for x, v in told.facts.items()}
    return {
        "action": names.actions[told.action],
        "goal_probability": told.probability,
        "lost": {"when": facts, "probability": told.lost_there} if facts else None,
        "text": sentences.risk(wording, told, decision),
    }


def _step_by_step(certificate: Certificate, wording: Wording) -> Json:
    def at(scenario: int) -> Json:
        series = {wording.names.actions[a]: table[:, scenario].tolist() for a, table in certificate.steps.items()}
        return _place(wording.components, scenario) | {"probability": series}

    return {"steps": list(map(at, certificate.scenarios))} if certificate.steps else {}


def components(evidence: Evidence, columns: dict[str, list[float]]) -> list[Json]:
    """`columns` gives the frequencies to list, by name."""
    parts, first = evidence.components.parts, evidence.components.first.tolist()
    rows = list(zip(*columns.values(), strict=True))
    ends, scenarios = not evidence.components.fixed_mass, evidence.breakdown.scenarios
    return [
        {
            "name": part.name,
            "mass": float(evidence.masses[c]),
            **({"masses": {name: sum(f[first[c] : first[c + 1]]) for name, f in columns.items()}} if ends else {}),
            "source": part.source,
            "scenarios": [
                {
                    "reward": leaf,
                    "when": [_alternative(evidence.components, cube) for cube in scenarios.whole_cover(scenario)],
                    "frequency_error": float(evidence.scenario_error[scenario]),
                    "frequency": dict(zip(columns, rows[scenario], strict=True)),
                }
                for scenario, leaf in enumerate(part.leaves.tolist(), first[c])
            ],
        }
        for c, part in enumerate(parts)
    ]


def contrast(wording: Wording, compared: Contrast, ours: tuple[str, str], theirs: tuple[str, str]) -> Json:
    """Each side is named as the subject of a sentence, and within one."""

    def entry(item: Difference) -> Json:
        better, worse = (ours, theirs) if item.difference > 0 else (theirs, ours)
        text = sentences.difference(wording, better[0], worse[1], item)
        return _place(wording.components, item.scenario) | {"difference": item.difference, "text": text}

    return {
        "gap": compared.gap,
        "bases": compared.bases,
        "reasons": [entry(item) for item in compared.reasons],
        "advantages": [entry(item) for item in compared.advantages],
    }


def _place(parts: Components, scenario: int) -> Json:
    place = (None, None) if scenario == LENGTH else parts.locate(scenario)
    return dict(zip(("component", "scenario"), place, strict=True))


def _terms(proved: Proof, wording: Wording) -> list[Json]:
    return [
        _place(wording.components, statement.scenario)
        | {
            "template": standing.template,
            "direction": standing.direction,
            "text": text,
            "label": wording.scenario(statement.scenario).label,
            "gain": statement.gain,
            "avoided": statement.avoided,
            "all_equal": standing.all_equal,
        }
        for statement, standing, text in sentences.told(proved, wording)
    ]


def _tie(proved: Proof, names: Names, action: int) -> Json:
    compared, parts = why_not(proved.evidence, action).contrast, proved.evidence.components
    differences = sorted((*compared.merits, *compared.advantages), key=lambda item: -abs(item.difference))
    return {
        "action": names.actions[action],
        "proved": proved.carries_over_to(action),
        "differences": [_place(parts, d.scenario) | {"difference": d.difference} for d in differences],
    }


def _alternative(parts: Components, cube: Cube) -> Json:
    names, selector = parts.model.names, parts.manager.selector
    state = {
        names.variables[x]: [names.values[x][v] for v in values] for x, values in sorted(cube.items()) if x != selector
    }
    return {"state": state} | ({"actions": [names.actions[a] for a in cube[selector]]} if selector in cube else {})
