"""Following a policy from a state, for the optimal policy and a user's alike."""

from collections.abc import Callable
from typing import NamedTuple

from .._errors import InputError
from .._limits import MAX_HORIZON, checkpoint
from .._model.names import State
from .._model.simulation import Simulator
from .._options import whole
from .._solving.occupancy import occupancy
from .._solving.protocols import Policy
from .._workspace.problem import StateLike
from .diagram import Occupancy
from .mdp import MDP

PolicyAt = Callable[[State, int | None], Policy]
"""Gives the policy over a set of states that includes this one, to be followed for so many steps."""


class Step(NamedTuple):
    """One step of a trajectory. The horizon's last state has no action, and earns the reward alone."""

    state: dict[str, str]
    action: str | None
    reward: float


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
    if steps is None and horizon is None:
        raise InputError("the model has no horizon, so say how many steps to simulate")
    steps = whole(horizon if steps is None else steps, "steps", 0, MAX_HORIZON if horizon is None else horizon)
    simulator = Simulator(mdp._model, whole(seed, "seed", 0))
    now = simulator.start() if state is None and mdp.start else mdp._problem.state(state).values
    policy, taken = policy_at(now, horizon), []
    for t in range(steps):
        checkpoint()
        choice = policy.choice(now, None if horizon is None else horizon - t)
        action = int(simulator.random.choice(len(choice), p=choice))
        taken.append(Step(names.named(now), names.actions[action], simulator.reward(now, action)))
        now = simulator.successor(now, action)
    return [*taken, Step(names.named(now), None, simulator.reward(now, None))] if steps == horizon else taken
