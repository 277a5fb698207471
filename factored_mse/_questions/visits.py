"""Where a policy leads: the expected discounted visits to each state, and one simulated run."""

from typing import NamedTuple

import numpy as np

from .._diagrams import Add
from .._errors import InputError, LimitError
from .._limits import MAX_HORIZON, checkpoint
from .._model.names import State
from .._model.start import Where
from .._policies.simulator import drawn_starts, keys_of
from .._solving.chain import PolicyChain
from .._values.exact import ExactValues

_TOLERANCE = 1e-11


class Move(NamedTuple):
    state: State
    action: int | None
    reward: float


def trajectory(values: ExactValues, where: Where, steps: int | None, seed: int) -> list[Move]:
    """With no number of `steps`, until the run ends or can no longer arrive. An unnamed start is drawn."""
    simulator, keys, taken = values.problem.simulator, keys_of(seed, 0, 1), list[Move]()
    now = drawn_starts(values.problem.model, keys) if where.state.unnamed else np.array([where.values], np.int32)
    rules = values.followed(Where.at(tuple(now[0].tolist()), where.steps_left), any_action=False)
    for t in range((MAX_HORIZON if steps is None else steps) + 1):
        checkpoint()
        state, left = tuple(now[0].tolist()), None if where.steps_left is None else where.steps_left - t
        if simulator.ended(now)[0] or (steps is None and rules.has_ended(state)):
            return [*taken, Move(state, None, 0.0)]
        if t == steps:
            return [*taken, Move(state, None, float(simulator.reward(now)[0]))] if left == 0 else taken
        action = simulator.drawn_actions(rules.choice(state, left)[None], keys, t)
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
