"""A given policy, and its values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._diagrams import Add, Floats
from .._errors import InputError
from .._limits import progress, zeros
from .chain import PolicyChain
from .fixed_point import backward
from .protocols import Blocks, DecisionRule, Operator, Policy
from .rounding import largest_entry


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
        if faulty.any():
            raise InputError(f"the policy {fault}{names.where(manager.witness(blocks.diagram(faulty)))}")
    return Policy(operator, blocks, parent, [rule])


@dataclass(frozen=True)
class PolicyValues:
    blocks: Blocks
    vectors: Floats
    """One row without a horizon. With one, row t holds the values with t steps left."""
    value_error: float

    def at(self, state: Sequence[int], steps_left: int | None) -> float:
        return float(self.vectors[steps_left or 0, self.blocks.block_of(state)])

    def diagram(self, steps_left: int | None) -> Add:
        return self.blocks.diagram(self.vectors[steps_left or 0])


def evaluate(policy: Policy, tolerance: float) -> PolicyValues:
    """V = expected reward + discount * P V, for a policy with one rule."""
    operator, objective = policy.operator, policy.operator.dynamics.model.objective
    chain = PolicyChain(policy, operator.lumped(policy, [])[0])
    (rule, step), parent = chain.step(None), policy.parent[chain.policy_block]
    taken = np.where(rule.probabilities > 0, operator.rewards(parent[:, None], rule.actions), 0)
    rewards = (rule.probabilities * taken).sum(axis=1, keepdims=True)
    progress("evaluating the policy")
    value_error = operator.rounding.of_reward(largest_entry(taken)) * objective.whole_mass
    if (horizon := objective.horizon) is None:
        column, errors = backward(step, objective.discount, rewards, tolerance, chain.unit_rounding)
        return PolicyValues(chain.blocks, column.T, value_error + float(errors[0]))
    vectors = zeros(horizon + 1, chain.blocks.size)
    vectors[0] = operator.last_rewards()[parent]
    for t in range(1, horizon + 1):
        progress(f"evaluating the policy (step {t:,} of {horizon:,})", t / horizon)
        vectors[t] = step.affine(rewards, objective.discount, vectors[t - 1, :, None])[:, 0]
    value_error += chain.unit_rounding * (largest_entry(vectors) + largest_entry(taken)) * objective.mass(horizon)
    return PolicyValues(chain.blocks, vectors, value_error)
