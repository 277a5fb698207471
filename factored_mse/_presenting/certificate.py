"""The JSON of `solve` and `explain` (docs/json.md): enough to check a proof against the model without our code."""

from typing import Any

from .._explaining.contrast import Contrast, Difference, against_action
from .._explaining.evidence import Decision, Evidence
from .._model.components import Components
from .._model.names import Names
from .._model.scenarios import Scenarios
from .._model.sets import Cube
from .._model.start import ChosenState
from .._solving.value_iteration import Values
from . import sentences
from .account import Account, Told
from .wording import Wording

Json = dict[str, Any]


def precision(values: Values) -> Json:
    model = values.bellman.dynamics.model
    return {
        "error_bound": values.error_bound,
        "converged": values.converged,
        "iterations": values.iterations,
        "discount": model.discount,
        "horizon": model.horizon,
    }


def decision(names: Names, state: ChosenState, decided: Decision) -> Json:
    return {
        "state": names.named(state.values),
        "filled_in": [names.variables[x] for x in state.filled_in],
        "among_equals": [names.variables[x] for x in state.among_equals],
        "action": names.actions[decided.action] if decided.tied else None,
        "tied": [names.actions[action] for action in decided.tied],
        "value": decided.value,
        "q": {names.actions[action]: q for action, q in decided.q.items()},
        **precision(decided.values),
        "steps_left": decided.steps_left,
    }


def without_decision(bound: str) -> Json:
    """The proof's keys when no step is left, so that there is no action to prove."""
    nothing: Json = {"runner_up": None, "threshold": None, "bound": None, "bound_kind": bound}
    return nothing | {"sufficient": True, "optimal": False, "max_loss": 0.0, "terms": [], "components": []}


def proof(account: Account) -> Json:
    names, decided, proved = account.wording.names, account.decision, account.proof
    runner_up = decided.runner_up
    return decision(names, account.state, decided) | {
        "error_bound": decided.values.error_bound + account.evidence.dropped,
        "runner_up": None if runner_up is None else names.actions[runner_up],
        "threshold": None if runner_up is None else decided.threshold,
        "bound": proved.bound,
        "bound_kind": proved.kind,
        "sufficient": proved.sufficient,
        "optimal": proved.optimal,
        "max_loss": 0.0 if proved.optimal else decided.max_loss,
        "terms": [_term(account, told) for told in account.terms],
    }


def details(account: Account) -> Json:
    """The keys that take longer, since they describe every scenario."""
    names, decided, evidence = account.wording.names, account.decision, account.evidence
    columns = {names.actions[action]: evidence.frequency[action].tolist() for action in decided.q}
    result: Json = {
        "components": components(account.wording.scenarios, evidence, columns),
        "ties": [_tie(account, action) for action in decided.tied[1:]],
    }
    if account.contrast is not None and account.rival is not None:
        wording, sides = account.wording, (decided.action, account.rival)
        result["contrast"] = {"rival": names.actions[account.rival], "tied": account.rival in decided.tied} | contrast(
            wording, account.contrast, *((wording.subject(side), wording.action(side)) for side in sides)
        )
    if (short := account.shortened) is not None:
        rest = sorted(decided.beaten)
        result["shortened"] = {
            "bound": short.bound,
            "terms": [_term(account, told) for told in account.told(short)],
            "beats": [names.actions[action] for action in rest if short.beats(action)],
            "open": [names.actions[action] for action in rest if not short.beats(action)],
        }
    if account.steps is not None:
        result["steps"] = [
            _place(evidence.components, scenario)
            | {"probability": {names.actions[a]: table[:, scenario].tolist() for a, table in account.steps.items()}}
            for scenario in account.followed
        ]
    return result


def components(scenarios: Scenarios, evidence: Evidence, columns: dict[str, list[float]]) -> list[Json]:
    """`columns` gives the frequencies to list, by name."""
    parts, first = evidence.components.parts, evidence.components.first.tolist()
    return [
        {
            "name": part.name,
            "mass": float(evidence.masses[c]),
            "source": part.source,
            "scenarios": [
                {
                    "reward": leaf,
                    "when": [_alternative(evidence.components, cube) for cube in scenarios.whole_cover(scenario)],
                    "frequency_error": float(evidence.error[scenario]),
                    "frequency": {name: column[scenario] for name, column in columns.items()},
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
    return dict(zip(("component", "scenario"), parts.locate(scenario), strict=True))


def _term(account: Account, told: Told) -> Json:
    return _place(account.evidence.components, told.statement.scenario) | {
        "template": told.standing.template,
        "direction": told.standing.direction,
        "text": told.text,
        "label": account.wording.scenario(told.statement.scenario).label,
        "gain": told.statement.gain,
        "avoided": told.statement.avoided,
        "all_equal": told.standing.all_equal,
    }


def _tie(account: Account, action: int) -> Json:
    compared = against_action(account.evidence, action)
    differences = sorted((*compared.merits, *compared.advantages), key=lambda item: -abs(item.difference))
    return {
        "action": account.wording.names.actions[action],
        "proved": account.proof.carries_over_to(action),
        "differences": [
            _place(account.evidence.components, d.scenario) | {"difference": d.difference} for d in differences
        ],
    }


def _alternative(parts: Components, cube: Cube) -> Json:
    names, selector = parts.model.names, parts.manager.selector
    state = {
        names.variables[x]: [names.values[x][v] for v in values] for x, values in sorted(cube.items()) if x != selector
    }
    return {"state": state} | ({"actions": [names.actions[a] for a in cube[selector]]} if selector in cube else {})
