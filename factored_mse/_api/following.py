"""Following a policy from a state, for the optimal policy and a user's alike."""

from collections.abc import Callable
from typing import NamedTuple

from .._errors import InputError, LimitError
from .._limits import MAX_HORIZON, checkpoint
from .._model.names import State
from .._model.simulation import Simulator
from .._options import whole
from .._solving.occupancy import occupancy
from .._solving.protocols import Policy
from .._solving.records import Outlook
from .._workspace.problem import StateLike
from .diagram import Occupancy
from .mdp import MDP

PolicyAt = Callable[[State, int | None], Policy]
"""Gives the policy over a set of states that includes this one, to be followed for so many steps."""


class Step(NamedTuple):
    """One step of a trajectory. The last state has no action. At the horizon it earns the reward; at an end, 0."""

    state: dict[str, str]
    action: str | None
    reward: float


def told(outlook: Outlook | None) -> Outlook:
    if outlook is None:
        raise InputError(
            "this needs a goal problem: a model with a goal, a discount of 1 and no horizon; "
            "or with a horizon, the objective probability"
        )
    return outlook


def occupancy_from(
    mdp: MDP, policy_at: PolicyAt, state: StateLike, first_action: str | None, steps_left: int | None
) -> Occupancy:
    values, steps_left = mdp._problem.state(state).values, mdp._model.objective.steps_left(steps_left)
    first = None if first_action is None else mdp._model.names.action(first_action)
    if first is not None and (steps_left == 0 or not mdp._model.allowed[first].at(values)):
        raise InputError(
            f"{first_action} cannot be taken here: {'it is forbidden' if steps_left != 0 else 'no step is left'}"
        )
    policy = policy_at(values, steps_left)
    manager = policy.operator.dynamics.manager
    return Occupancy(mdp, manager, occupancy(policy, values, first, steps_left), manager.one)


def trajectory(mdp: MDP, policy_at: PolicyAt, state: StateLike, steps: int | None, seed: int) -> list[Step]:
    names, horizon = mdp._model.names, mdp.horizon
    if (to_the_end := steps is None and horizon is None) and not mdp._model.objective.is_goal:
        raise InputError("the model has no horizon, so say how many steps to simulate")
    steps = whole(
        MAX_HORIZON if to_the_end else horizon if steps is None else steps,
        "steps",
        0,
        MAX_HORIZON if horizon is None else horizon,
    )
    simulator = Simulator(mdp._model, whole(seed, "seed", 0))
    now = simulator.start() if state is None and mdp.start else mdp._problem.state(state).values
    policy, taken = policy_at(now, horizon), list[Step]()
    ends = policy.operator.dynamics.dead_ends if policy.ends else None
    for t in range(steps + 1):
        checkpoint()
        if (ends and ends.at(now)) or (to_the_end and policy.has_ended(now)):
            return [*taken, Step(names.named(now), None, 0.0)]
        if t == steps:
            break
        choice = policy.choice(now, None if horizon is None else horizon - t)
        action = int(simulator.random.choice(len(choice), p=choice))
        taken.append(Step(names.named(now), names.actions[action], simulator.reward(now, action)))
        if action == mdp._model.objective.giving_up:
            return taken
        now = simulator.successor(now, action)
    if to_the_end:
        raise LimitError(f"the run has not ended after {steps:,} steps; say how many to simulate")
    return [*taken, Step(names.named(now), None, simulator.reward(now, None))] if steps == horizon else taken
