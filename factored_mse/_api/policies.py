"""Policies as people have them."""

from collections.abc import Callable
from typing import Any

from .._errors import InputError, quoted
from .._formats.files import PathLike, read_toml
from .._policies.calls import Batched
from .._policies.greedy import Greedy
from .._values.policy_forms import ActionSets
from .diagram import Diagram
from .mdp import MDP
from .plan import Plan


def load_rules(path: PathLike) -> dict[str, Any]:
    """Read a policy's rules from the TOML file at `path`, such as `Summary.to_toml` writes."""
    return read_toml(path)


def batched(function: Callable[..., Any]) -> Batched:
    """Mark a `function` as one that takes many states at once. It also serves as a decorator.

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


def form_of(mdp: MDP, policy: Any) -> Any:
    """The policy as the layers below take it, which know nothing of a `Diagram` or a `Plan`."""
    if isinstance(policy, Plan):
        own = policy.mdp
        if list(own.variables.items()) != list(mdp.variables.items()) or own.actions != mdp.actions[: len(own.actions)]:
            raise InputError("this plan is for another model: the variables or the actions differ")
        return policy._policy
    if not isinstance(policy, Diagram):
        return policy
    if not policy._of_actions or list(policy._mdp.variables.items()) != list(mdp.variables.items()):
        raise InputError("a policy diagram must have actions as its leaves, and this model's variables")
    return ActionSets(
        {name: policy._f.equals(policy._mdp.actions.index(name)) * policy._defined for name in policy.leaves}
    )
