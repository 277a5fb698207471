"""How likely an action is to lose the run, and in what situation; and how much a tied one delays it."""

from functools import reduce

import numpy as np

from .._diagrams import Add
from .._explaining.risk import Risk
from .._limits import progress
from .._model.model import Model
from .._model.names import State
from .._solving.goal.arrival import Arrival
from .._solving.records import Decision
from .region import Region
from .scope import Facts, Scope
from .workspace import Workspace

_WALKS, _LONGEST_WALK = 8, 2_000
_MOST_FACTS, _TIMED_TIES = 5, 24


def risks_at(workspace: Workspace, scope: Scope, decision: Decision, asked: int | None) -> list[Risk]:
    """Of the rivals that arrive less often than the advice, the likeliest to arrive first. That one is described."""
    objective, state = decision.accuracy.objective, decision.state.values
    if objective.giving_up is None:
        rivals = decision.beaten if objective.by_probability else list(decision.risky)
    else:
        rivals = decision.beaten[:1] if asked is None else decision.beaten
    if not objective.is_about_arriving or not (
        rivals := [a for a in rivals if asked in (None, a) and a != objective.giving_up]
    ):
        return []
    if not objective.is_goal:
        return [Risk(a, decision.q[a]) for a in rivals]
    region, sure = workspace.region_of(state, None), workspace.dynamics.manager.zero
    if decision.risky:
        region = workspace.until_sure(state, sure := region.valued(None))
    chances = region.values.q(state, None)
    if objective.giving_up is not None:
        chances = {a: region.arrival.outlook(state, None, a).probability for a in rivals}
        if chances[rivals[0]] >= region.arrival.outlook(state).probability - 1e-9:
            return []
    first, *others = sorted(rivals, key=lambda a: -chances[a])
    return [
        Risk(first, chances[first], *_where_lost(region.arrival, scope, state, first, sure, workspace.dynamics.goal)),
        *(Risk(a, chances[a]) for a in others),
    ]


def own_risks(arrival: Arrival, facts: Facts, decision: Decision, asked: int | None) -> list[Risk]:
    """The same under a user's policy."""
    objective, state = decision.accuracy.objective, decision.state.values
    rivals = [a for a in (decision.beaten if objective.by_probability else decision.risky) if asked in (None, a)]
    chances = {a: decision.q[a] if a in decision.q else arrival.outlook(state, None, a).probability for a in rivals}
    if not rivals or not objective.is_goal:
        return [Risk(a, chances[a]) for a in rivals]
    dynamics, (first, *others) = arrival.chain.policy.operator.dynamics, sorted(rivals, key=lambda a: -chances[a])
    where = _where_lost(arrival, facts, state, first, dynamics.manager.zero, dynamics.goal)
    return [Risk(first, chances[first], *where), *(Risk(a, chances[a]) for a in others)]


def tie_breaks(region: Region, decision: Decision, asked: int | None) -> tuple[dict[int, float], dict[int, float]]:
    """How many more steps some of the tied actions take; and under probability, how much less they earn."""
    if not (decision.outlook and decision.accuracy.soonest and decision.outlook.probability):
        return {}, {}
    others = sorted(decision.tied[1:], key=lambda action: action != asked)[:_TIMED_TIES]
    state, steps, giving_up = decision.state.values, decision.outlook.steps, decision.accuracy.objective.giving_up
    if (ties := region.values.ties) is None:
        more = {a: region.arrival.outlook(state, None, a).steps - steps for a in others if a != giving_up}
        return _beyond_noise(more, steps), {}
    totals = ties.after(region.values.operator, state, min(decision.steps_left or 1, len(ties.totals)) - 1)
    less, more = (
        {a: float(sign * (column[a] - column[decision.action])) for a in others}
        for sign, column in zip((-1, 1), totals.T, strict=True)
    )
    return _beyond_noise(more, steps), _beyond_noise(less, abs(totals[decision.action, 0]) / 100)


def _beyond_noise(differences: dict[int, float], size: float) -> dict[int, float]:
    return {action: amount if abs(amount) > 1e-6 * size else 0.0 for action, amount in differences.items()}


def _where_lost(
    arrival: Arrival, scope: Facts, state: State, action: int, sure: Add, goal: Add
) -> tuple[dict[int, int], float]:
    """Facts of a state where the run is lost, and the probability of being lost in a state that has them.

    A few lost runs suggest the facts: for each, those that make a state lost; and those that they all share.
    """
    progress("finding where the run is lost")
    policy, lost, at_risk, examples = arrival.chain.policy, arrival.lost(), arrival.at_risk(), list[State]()
    dynamics, random = policy.operator.dynamics, np.random.default_rng(0)
    for _ in range(_WALKS):
        now, choice = state, action
        for _ in range(_LONGEST_WALK):
            if (following := dynamics.image(choice, dynamics.only(now)) * at_risk).is_zero:
                break
            if lost.at(now := tuple(following.draw(random.random((1, len(state))))[0].tolist())):
                examples.append(now)
                break
            choice = int(policy.choice(now, None).argmax())
    hopeful, found = ((policy.operator.states * (1 - lost)) | sure) * (1 - goal), []
    for example in dict.fromkeys(examples):
        telling = reduce(Add.max_over, set(hopeful.support()) - _telling(dynamics.model, state, example), hopeful)
        facts = scope.facts_that_exclude(example, hopeful if telling.at(example) else telling)
        found.append(frozenset((x, example[x]) for x in facts))
    shared = [frozenset.intersection(*found)] if found else []
    if not (candidates := [dict(sorted(f)) for f in dict.fromkeys(found + shared) if 0 < len(f) <= _MOST_FACTS]):
        return {}, 0.0
    arrival = Arrival(policy, list(map(dynamics.manager.cube, candidates)))
    chances = arrival.losing(state, action) @ arrival.table
    best = int((chances >= chances.max() * (1 - 1e-6)).argmax())
    return candidates[best], float(chances[best])


def _telling(model: Model, start: State, end: State) -> set[int]:
    """The variables that have changed, and those that alone keep some action from being allowed."""
    telling = {x for x, value in enumerate(end) if value != start[x]}
    for allowed in {f for f in model.allowed if not f.at(end)}:
        for x in set(allowed.support()) - telling:
            if any(allowed.at([*end[:x], v, *end[x + 1 :]]) for v in range(min(model.names.arities[x], 16))):
                telling.add(x)
    return telling
