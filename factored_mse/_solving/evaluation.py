"""A given policy, and its values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._diagrams import Add, Floats
from .._errors import InputError
from .._limits import progress, zeros
from .chain import PolicyChain
from .enclosure import Enclosure
from .ending import ends_of, last_rewards
from .errors import cancelled
from .goal.arrival import Arrival
from .protocols import Blocks, DecisionRule, Operator, Policy


def stationary_policy(operator: Operator, probabilities: Sequence[Add]) -> Policy:
    """The policy that takes action a with `probabilities[a]`, a diagram of the model's manager."""
    manager, names = operator.dynamics.manager, operator.dynamics.model.names
    blocks, parent, table = operator.blocks.refined(manager.transfer(probabilities))
    width = int(np.count_nonzero(table, axis=1).max())
    actions = np.argsort(-table, axis=1, kind="stable")[:, :width].astype(np.int32)
    rule = DecisionRule(actions, np.take_along_axis(table, actions, axis=1))
    forbidden = (rule.probabilities > 0) & np.isinf(operator.rewards(parent[:, None], actions))
    faults = [("gives no action", table.sum(axis=1) == 0)]
    for action in actions[forbidden][:1]:
        faults.append((f"takes the forbidden action {names.actions[action]}", (forbidden & (actions == action)).any(1)))
    for fault, faulty in faults:
        if faulty.any() and not (where := blocks.diagram(faulty) * (1 - operator.dynamics.dead_ends)).is_zero:
            raise InputError(f"the policy {fault}{names.where(manager.witness(where))}")
    return Policy(operator, blocks, parent, [rule], ends_of(operator))


@dataclass(frozen=True)
class PolicyValues:
    blocks: Blocks
    vectors: Floats
    """One row without a horizon. With one, row t holds the values with t steps left."""
    errors: Floats
    """A bound on the error of each."""

    def at(self, state: Sequence[int], steps_left: int | None) -> tuple[float, float]:
        """The value, and its error."""
        place = steps_left or 0, self.blocks.block_of(state)
        return float(self.vectors[place]), float(self.errors[place])

    def diagram(self, steps_left: int | None) -> Add:
        return self.blocks.diagram(np.nan_to_num(self.vectors[steps_left or 0], neginf=0))

    def valued(self) -> Add:
        """The states whose values are finite."""
        return self.blocks.diagram(self.vectors[0] > -np.inf)


def evaluate(policy: Policy, tolerance: float) -> PolicyValues:
    """V = expected reward + discount * P V, for a policy with one rule."""
    operator, objective = policy.operator, policy.operator.dynamics.model.objective
    if objective.is_goal:
        arrival = Arrival(policy)
        return PolicyValues(arrival.chain.blocks, *(vector[None, :] for vector in arrival.values(tolerance)))
    chain = PolicyChain(policy, operator.lumped(policy, [])[0])
    (rule, step), parent = chain.step(None), policy.parent[chain.policy_block]
    taken = operator.rewards(parent[:, None], rule.actions)
    taken = np.where((rule.probabilities > 0) & np.isfinite(taken), rule.probabilities * np.nan_to_num(taken), 0)
    rewards, rounding, discount = taken.sum(axis=1, keepdims=True), operator.rounding, objective.discount
    unit = max(chain.unit_rounding, rounding.unit)
    cancels = cancelled(operator, operator.blocks, tolerance)[parent, None]
    reward_error = unit * np.abs(taken).sum(axis=1, keepdims=True) + cancels
    progress("evaluating the policy")
    if (horizon := objective.horizon) is None:
        column, error = chain.totals(step, rewards, tolerance)
        error = np.broadcast_to(error + reward_error.max() * objective.whole_mass, column.shape)
        if error[0, 0] > 2 * tolerance and rounding.sizes.are_wide and not objective.ends:
            column, error = Enclosure.of_chain(step, discount, rewards, unit, reward_error).sharpened(
                column, error, tolerance
            )
        return PolicyValues(chain.blocks, column.T, error.T)
    vectors, errors = zeros(2, horizon + 1, chain.blocks.size)
    vectors[0] = last_rewards(operator)[parent]
    errors[0] = unit * np.abs(vectors[0]) + cancels[:, 0]
    now = np.hstack([rewards, reward_error])
    for t in range(1, horizon + 1):
        progress(f"evaluating the policy (step {t:,} of {horizon:,})", t / horizon)
        later = np.column_stack([vectors[t - 1], errors[t - 1] + unit * np.abs(vectors[t - 1])])
        vectors[t], errors[t] = step.affine(now, discount, later).T
    return PolicyValues(chain.blocks, vectors, errors)
