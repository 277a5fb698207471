"""Why a user's policy chooses as it does, by its own Q: each first action is followed by the policy itself."""

from dataclasses import replace

import numpy as np

from .._explaining.contrast import WhyNot, why_not
from .._explaining.evidence import Evidence
from .._explaining.own_choice import OwnChoice
from .._explaining.why import Change, Grounds, Why, scenario_differences, weigh
from .._model.start import ChosenState
from .._presenting.wording import Wording
from .._solving.records import Decision
from .evaluated import Evaluated
from .evaluator import Evaluator
from .questions import require_allowed, what_comes_next
from .risks import own_risks
from .scope import Facts


def own_choice(
    evaluator: Evaluator, facts: Facts, chosen: ChosenState, steps_left: int | None, wording: Wording, asked: int | None
) -> OwnChoice:
    evaluated, state = evaluator.at(chosen.values, steps_left, any_action=True), chosen.values
    whole = replace(evaluated.decide(chosen, steps_left), outlook=evaluated.outlook(state, steps_left))
    whole = evaluator.with_start_value(whole)
    require_allowed(evaluator.problem.model, whole, asked)
    own = whole.action
    better = [action for action in whole.beaten if whole.q[action] > whole.q[own]]
    if winner := better[:1] if asked is None else [asked] * (asked in better):
        decision, asked = replace(whole, q={a: whole.q[a] for a in (*winner, own)}, tied=(*winner,), risky=()), own
    else:
        decision = replace(whole, q={a: q for a, q in whole.q.items() if a not in better})
    decision = replace(decision, value=decision.q[decision.action])
    rival = decision.rival_for(asked)
    pair, topics = [] if rival is None else [decision.action, rival], wording.topics
    shares, visits = evaluated.frequencies(wording.components).compared(
        state, steps_left, [topic.components for topic in topics], pair
    )
    differences = scenario_differences(wording.components, visits) if pair else []
    risks = own_risks(evaluated.arrival, facts, decision, asked) if whole.outlook else []
    coming = what_comes_next(evaluator.problem.model, decision, rival, risks)
    weighing, grounds = weigh(decision, topics, shares, asked), _grounds(evaluator, facts, whole)
    why = Why(weighing, rival, asked is not None, differences, coming, grounds, None, risks, {}, {})
    return OwnChoice(whole, evaluated.policy.choice(state, steps_left), better, why)


def own_contrast(evaluated: Evaluated, decision: Decision, wording: Wording, rival: int) -> WhyNot:
    visits = evaluated.frequencies(wording.components).at(decision.state.values, decision.steps_left)
    evidence = Evidence(decision, wording.components, visits.frequency, visits.frequency_error, visits.split_error)
    return why_not(evidence, rival)


def _grounds(evaluator: Evaluator, facts: Facts, decision: Decision) -> Grounds:
    """Among the states where the policy decides, on its way from the start or from this state."""
    dynamics, state, steps_left, own = evaluator.dynamics, decision.state.values, decision.steps_left, decision.action
    manager, explored = dynamics.manager, [evaluator.from_start]
    if not evaluator.from_start.valued(steps_left).at(state):
        explored.append(evaluator.explored(dynamics.only(state), steps_left))
    rule = dict.fromkeys(range(len(dynamics.allowed)), manager.zero)
    for part in explored:
        rule |= {action: rule[action].maximum(p) for action, p in part.rule(steps_left).items()}
    scope = 1 - manager.sum(rule.values()).equals(0)

    def change(other: tuple[int, ...], variables: list[int]) -> Change:
        action = int(np.argmax([p.at(other) for p in rule.values()]))
        return Change(other, variables, action, not dynamics.allowed[own].at(other), False)

    exceptions = scope * rule[own].equals(0)
    return facts.grounds_among(scope, exceptions, exceptions, decision, change, kind="reachable")
