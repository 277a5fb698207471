"""Policies as people have them."""

from collections.abc import Callable, Mapping
from typing import Any

from numpy.typing import ArrayLike

from .._diagrams import Add
from .._errors import InputError, quoted
from .._formats.gymnasium import ObservationPolicy
from .._formats.rddl.agent import as_policy
from .._model import user_policy
from .._model.asked_policy import AskedPolicy, BatchedPolicy, FunctionPolicy, TabulatedPolicy
from .._model.asking import Batched
from .._model.batches import Batches
from .._model.greedy import Greedy, GreedyInQ, GreedyInValues
from .diagram import Diagram
from .mdp import MDP

PolicyLike = str | Mapping[str, str | Mapping[str, float]] | Diagram | ArrayLike


def action_probabilities(given: MDP, mdp: MDP, policy: PolicyLike) -> list[Add]:
    """`mdp` is the `given` one, with the action of giving up if there is one. Any policy takes that at a dead end."""
    model = mdp._model
    probabilities = _as_given(mdp if isinstance(policy, Diagram | str | Mapping) else given, policy)
    if model.objective.giving_up is None:
        return probabilities
    stuck = model.manager.sum(model.allowed[:-1]).equals(0)
    *own, giving_up = [*probabilities, model.manager.zero][: len(mdp.actions)]
    return [*(p * (1 - stuck) for p in own), giving_up.maximum(stuck)]


def _as_given(mdp: MDP, policy: PolicyLike) -> list[Add]:
    model = mdp._model
    if isinstance(policy, Diagram):
        if not policy._of_actions or list(policy._mdp.variables.items()) != list(mdp.variables.items()):
            raise InputError("a policy diagram must have actions as its leaves, and this model's variables")
        numbers, defined = model.manager.transfer([policy._f, policy._defined])
        probabilities = [model.manager.zero] * len(mdp.actions)
        for action in policy.leaves:
            probabilities[model.names.action(action)] = numbers.equals(policy._mdp.actions.index(action)) * defined
        return probabilities
    if isinstance(policy, str | Mapping):
        return user_policy.from_rules(model, {user_policy.OTHERWISE: policy} if isinstance(policy, str) else policy)
    if hasattr(policy, "q_values"):
        raise InputError(f"this {type(policy).__name__} is not a policy: for a solution's, pass solution.action")
    if hasattr(policy, "rules"):
        raise InputError(f"this {type(policy).__name__} is not a policy: pass its .rules")
    return user_policy.from_array(model, policy)


def batched(function: Callable[..., Any]) -> Batched:
    """Mark a function as one that takes many states at once. It also serves as a decorator.

    It is given a dict with a numpy array for each variable: of booleans if the values are true and false, of integers
    if they are whole numbers, and otherwise of their names. If it takes `steps_left`, that is one integer. As a policy
    it returns an action's name or index for each state, or a row of probabilities for each.
    """
    if not callable(function):
        raise InputError(f"batched takes a function, not {quoted(function)}")
    return Batched(function)


def greedy(*, q: Any = None, values: Any = None) -> Greedy:
    """The policy that takes the best allowed action by a learned function; among equals, the first declared.

    `q` is an array (states, actions), in the order of `to_arrays`; a function of a state and an action; or a function
    of a state that gives a number for each action, as a mapping or in declared order. `values` is an array (states,)
    or a function of a state, and the policy then looks one step ahead on the model. A function may be `batched`.
    """
    if (q is None) == (values is None):
        raise InputError("greedy takes either q or values")
    return Greedy(q, values)


def is_tabulated(policy: Any) -> bool:
    """Whether `action_probabilities` takes it, so that no state need be asked about."""
    if isinstance(policy, Diagram):
        return True
    return not (callable(policy) or isinstance(policy, Batched | Greedy) or hasattr(policy, "sample_action"))


def asked(mdp: MDP, policy: Any, *, memory: int | None = None) -> AskedPolicy:
    """Whatever a user passes as a policy. A function's answers are remembered: all, or up to `memory` bytes."""
    model, batches = mdp._model, Batches(mdp._model)
    if is_tabulated(policy):
        return TabulatedPolicy(batches, model.manager, action_probabilities(mdp, mdp, policy))
    if isinstance(policy, Batched):
        return BatchedPolicy(batches, policy)
    if isinstance(policy, Greedy):
        if policy.q is None:
            return GreedyInValues(batches, policy.values, memory)
        return GreedyInQ(batches, policy.q, memory)
    if isinstance(policy, ObservationPolicy):
        return FunctionPolicy(batches, policy._advice, memory)
    if hasattr(policy, "sample_action"):
        return as_policy(policy, batches, memory)
    return FunctionPolicy(batches, policy, memory)
