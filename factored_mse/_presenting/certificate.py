"""The JSON of `solve` and `explain` (docs/json.md): enough to check a proof against the model without our code."""

import math
from typing import Any

from .._explaining.contrast import LENGTH, Contrast, Difference, WhyNot, why_not
from .._explaining.evidence import Evidence
from .._explaining.proof import Proof
from .._explaining.risk import Risk
from .._model.model import Model
from .._model.names import Names
from .._model.sets import Cube
from .._model.start import ChosenState
from .._rewards.components import Components
from .._rewards.scenarios import Scenarios
from .._solving.records import Accuracy, Decision, Outlook, Overview, StepByStep
from . import sentences
from .goal_words import objective_name, risk_json
from .wording import Wording

Json = dict[str, Any]


def info(model: Model, start: ChosenState | None) -> Json:
    names = model.names
    return {
        "variables": dict(zip(names.variables, map(list, names.values), strict=True)),
        "actions": list(names.actions),
        "states": names.states,
        "discount": model.objective.discount,
        "horizon": model.objective.horizon,
        "start": None if start is None else names.named(start.values),
        "has_goal": model.goal is not None,
    }


def precision(accuracy: Accuracy) -> Json:
    return {
        "error_bound": accuracy.error_bound,
        "converged": accuracy.converged,
        "iterations": accuracy.iterations,
        "engine": accuracy.engine,
        "discount": accuracy.objective.discount,
        "horizon": accuracy.objective.horizon,
    } | (
        {"objective": objective_name(accuracy.objective), "objective_reason": accuracy.objective.reason}
        if accuracy.objective.is_about_arriving
        else {}
    )


def outlook(ahead: Outlook | None, prefix: str = "") -> Json:
    return {f"{prefix}goal_probability": ahead.probability, f"{prefix}expected_steps": ahead.steps} if ahead else {}


def overview(names: Names, solved: Overview) -> Json:
    return {
        "states": solved.states,
        "min_value": solved.lowest,
        "max_value": solved.highest,
        "action_shares": dict(zip(names.actions, solved.shares, strict=False)),
        **precision(solved.accuracy),
    }


def decision(names: Names, decided: Decision) -> Json:
    return {
        "state": names.named(decided.state.values),
        "filled_in": [names.variables[x] for x in decided.state.filled_in],
        "among_equals": [names.variables[x] for x in decided.state.among_equals],
        "action": names.actions[decided.action] if decided.tied else None,
        "tied": [names.actions[action] for action in sorted(decided.tied)],
        "value": decided.value,
        "start_value": None if decided.start_value == -math.inf else decided.start_value,
        "q": {names.actions[action]: decided.q.get(action) for action in sorted([*decided.q, *decided.risky])},
        **outlook(decided.outlook),
        **precision(decided.accuracy),
        "steps_left": decided.steps_left,
    }


def without_decision(bound: str) -> Json:
    """The proof's keys when no step is left, so that there is no action to prove."""
    nothing: Json = {"runner_up": None, "threshold": None, "bound": None, "bound_kind": bound}
    return nothing | {"sufficient": True, "optimal": False, "max_loss": 0.0, "terms": [], "components": []}


def proof(proved: Proof, wording: Wording) -> Json:
    names, decided, whole = wording.names, proved.evidence.decision, proved.whole
    runner_up = decided.runner_up
    return decision(names, decided) | {
        "error_bound": decided.accuracy.error_bound + whole.evidence.split_error,
        "runner_up": None if runner_up is None else names.actions[runner_up],
        "threshold": None if runner_up is None else decided.threshold,
        "bound": whole.bound,
        "bound_kind": whole.kind,
        "sufficient": whole.sufficient,
        "optimal": whole.optimal,
        "max_loss": 0.0 if whole.optimal else decided.max_loss,
        "terms": _terms(whole, wording),
    }


def proof_details(proved: Proof, wording: Wording) -> Json:
    """The keys that take longer, since they describe every scenario."""
    names, evidence, decided = wording.names, proved.evidence, proved.evidence.decision
    columns = {names.actions[action]: evidence.frequency[action].tolist() for action in decided.q}
    result: Json = {
        "components": components(wording.scenarios, evidence, columns),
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
    return result


def against_rival(answer: WhyNot, wording: Wording) -> Json:
    decided = answer.evidence.decision
    ours, theirs = ((wording.subject(side), wording.action(side)) for side in (decided.action, answer.rival))
    rival = {"rival": wording.names.actions[answer.rival], "tied": answer.rival in decided.tied}
    return {"contrast": rival | contrast(wording, answer.contrast, ours, theirs)}


def against_risk(risk: Risk, wording: Wording, decided: Decision) -> Json:
    """In place of `against_rival`, for a rival that has no Q."""
    told = risk_json(risk, wording, decided)
    reason = {"component": None, "scenario": None, "difference": None, "text": told["text"]}
    nothing: Json = {"tied": False, "gap": None, "bases": [], "advantages": []}
    return {"contrast": {"rival": told["action"], "reasons": [reason]} | nothing}


def step_by_step(steps: StepByStep, scenarios: list[int], wording: Wording) -> Json:
    if not steps:
        return {}
    return {
        "steps": [
            _place(wording.components, scenario)
            | {"probability": {wording.names.actions[a]: table[:, scenario].tolist() for a, table in steps.items()}}
            for scenario in scenarios
        ]
    }


def components(scenarios: Scenarios, evidence: Evidence, columns: dict[str, list[float]]) -> list[Json]:
    """`columns` gives the frequencies to list, by name."""
    parts, first = evidence.components.parts, evidence.components.first.tolist()
    rows = list(zip(*columns.values(), strict=True))
    ends = evidence.decision.accuracy.objective.ends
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
