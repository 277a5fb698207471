"""From whatever a user passes as a policy, to the one protocol."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from .._diagrams import Add, Listing
from .._errors import InputError
from .._fitting.policy import FittedPolicy
from .._formats.gymnasium import ObservationPolicy
from .._policies.agents import agent_policy
from .._policies.calls import Batched
from .._policies.functions import BatchedPolicy, FunctionPolicy
from .._policies.greedy import Greedy, GreedyInQ, GreedyInValues
from .._policies.policy import Policy
from .._policies.simulator import Simulator
from .._policies.tables import OTHERWISE, TablePolicy, from_array, from_rules
from .problem import Problem


class ActionSets(NamedTuple):
    """A policy diagram: by name, the states in which each action is taken."""

    taken_in: Mapping[str, Add]


def policy_from(problem: Problem, form: Any, memory: int | None = None) -> Policy:
    """A function's answers are remembered: all, or up to `memory` bytes.

    Only the forms that name their actions can name one that the objective added.
    """
    model, given = problem.model, problem.objective.given
    if isinstance(form, FittedPolicy):
        return FittedPolicy(problem.simulator, form.lookahead, form.values)
    if isinstance(form, ObservationPolicy):
        form = form.advice
    if isinstance(form, Batched | Greedy) or hasattr(form, "sample_action"):
        # With no horizon, probability may be chosen only by a solve, which must not change what the policy does.
        as_posed = model is given or (model.by_probability and model.timing.horizon is not None)
        return _over_the_models_own_actions(problem.simulator if as_posed else Simulator(given), form, memory)
    if callable(form):
        return FunctionPolicy(problem.simulator, form, memory)
    if isinstance(form, Listing):
        probabilities = model.manager.build_nodes(form)
    elif isinstance(form, ActionSets):
        sets = {model.names.action(name): model.manager.transfer([f])[0] for name, f in form.taken_in.items()}
        probabilities = [sets.get(action, model.manager.zero) for action in range(len(model.names.actions))]
    elif isinstance(form, str | Mapping):
        probabilities = from_rules(model, {OTHERWISE: form} if isinstance(form, str) else form)
    elif hasattr(form, "q_values"):
        raise InputError(f"this {type(form).__name__} is not a policy: for a solution's, pass solution.action")
    elif hasattr(form, "rules"):
        raise InputError(f"this {type(form).__name__} is not a policy: pass its .rules")
    else:
        probabilities = from_array(given, form)
    return TablePolicy(problem.simulator, model.manager, probabilities)


def _over_the_models_own_actions(simulator: Simulator, form: Any, memory: int | None) -> Policy:
    if isinstance(form, Batched):
        return BatchedPolicy(simulator, form)
    if not isinstance(form, Greedy):
        return agent_policy(form, simulator, memory)
    return GreedyInValues(simulator, form.values, memory) if form.q is None else GreedyInQ(simulator, form.q, memory)
