"""Where a policy leads: the expected discounted visits to each state, and one simulated run."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._diagrams import Add, Floats
from .._errors import InputError, LimitError
from .._limits import MAX_HORIZON, checkpoint
from .._model.names import State
from .._model.start import Where
from .._policies.policy import Policy
from .._policies.simulator import drawn_starts, keys_of
from .._solving.chain import PolicyChain
from .._values.exact import ExactValues
from .._values.problem import Problem

_TOLERANCE = 1e-11


class Move(NamedTuple):
    state: State
    action: int | None
    reward: float


def trajectory(values: ExactValues, where: Where, steps: int | None, seed: int) -> list[Move]:
    """With no number of `steps`, until the run ends or can no longer arrive. An unnamed start is drawn."""
    first = _first_place(values.problem, where, seed)
    rules = values.followed(first, any_action=False)
    return _run(values.problem, first, steps, seed, rules.choice, rules.has_ended)


def trajectory_of(policy: Policy, problem: Problem, where: Where, steps: int | None, seed: int) -> list[Move]:
    """The same for a policy that has no exact values."""

    def choice(state: State, steps_left: int | None) -> Floats:
        row: Floats = policy.probabilities(np.array([state], np.int32), steps_left, len(problem.names.actions))[0]
        return row

    return _run(problem, _first_place(problem, where, seed), steps, seed, choice, lambda _: False)


def _first_place(problem: Problem, where: Where, seed: int) -> Where:
    state = tuple(drawn_starts(problem.model, keys_of(seed, 0, 1))[0].tolist()) if where.state.unnamed else where.values
    return Where.at(state, where.steps_left)


def _run(
    problem: Problem,
    where: Where,
    steps: int | None,
    seed: int,
    choice: Callable[[State, int | None], Floats],
    is_lost: Callable[[State], bool],
) -> list[Move]:
    simulator, keys, taken = problem.simulator, keys_of(seed, 0, 1), list[Move]()
    now = np.array([where.values], np.int32)
    for t in range((MAX_HORIZON if steps is None else steps) + 1):
        checkpoint()
        state, left = tuple(now[0].tolist()), None if where.steps_left is None else where.steps_left - t
        if simulator.ended(now)[0] or (steps is None and is_lost(state)):
            return [*taken, Move(state, None, 0.0)]
        if t == steps:
            return [*taken, Move(state, None, float(simulator.reward(now)[0]))] if left == 0 else taken
        action = simulator.drawn_actions(choice(state, left)[None], keys, t)
        taken.append(Move(state, int(action[0]), float(simulator.reward(now, action)[0])))
        if simulator.quits(action)[0]:
            return taken
        now = simulator.successors(now, action, keys, t)
    raise LimitError(f"the run has not ended after {MAX_HORIZON:,} steps; say how many to simulate")


def state_visits(values: ExactValues, where: Where, first_action: int | None) -> Add:
    """Counts step 0 and, with a horizon, the last state, as the reward does. The state where a run ends counts once."""
    model, state, steps_left = values.problem.model, where.values, where.steps_left
    if first_action is not None and (steps_left == 0 or not model.allowed[first_action].at(state)):
        cause = "no step is left" if steps_left == 0 else "it is forbidden"
        raise InputError(f"{model.names.actions[first_action]} cannot be taken here: {cause}")
    policy, start = values.followed(where, any_action=first_action is not None), values.dynamics.only(state)
    if steps_left == 0 or values.dynamics.dead_ends.at(state):
        return start
    chain = PolicyChain(policy, policy.operator.visited(policy, start, first_action))
    choice = policy.choice(state, steps_left)
    if first_action is not None:
        choice = (np.arange(len(choice)) == first_action).astype(float)
    first = chain.transitions.after(state, choice)
    if steps_left is None:
        later, _ = chain.visits(first, _TOLERANCE)
    else:
        later = np.zeros(chain.blocks.size)
        for t, (_, distribution) in enumerate(chain.distributions(first, steps_left - 1)):
            later += chain.discount**t * distribution
    return start + chain.blocks.diagram(chain.discount * later)
