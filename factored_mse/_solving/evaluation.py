"""The values of a given policy."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._diagrams import Floats, Partition
from .._limits import progress, zeros
from .chain import Chain
from .fixed_point import backward, largest_entry
from .policy import Policy


@dataclass(frozen=True)
class PolicyValues:
    blocks: Partition
    vectors: Floats
    """One row without a horizon. With one, row t holds the values with t steps left."""
    error: float

    def at(self, state: Sequence[int], steps_left: int | None) -> float:
        return float(self.vectors[steps_left or 0, self.blocks.block_of(state)])


def evaluate(policy: Policy, tolerance: float) -> PolicyValues:
    """V = expected reward + discount * P V, for a policy with one rule."""
    bellman, (chain, _) = policy.bellman, Chain.lumped(policy, [])
    model, (rule, transitions) = bellman.dynamics.model, chain.step(None)
    kind = bellman.kind[policy.value_block[chain.policy_block]]
    taken = np.where(rule.probabilities > 0, bellman.rewards[kind[:, None], rule.actions], 0)
    rewards = (rule.probabilities * taken).sum(axis=1, keepdims=True)
    progress("evaluating the policy")
    error = bellman.reward_error(largest_entry(taken)) * model.reward_mass(model.horizon)
    if model.horizon is None:
        column, errors = backward(transitions, model.discount, rewards, tolerance, chain.rounding)
        return PolicyValues(chain.backup.blocks, column.T, error + float(errors[0]))
    vectors = zeros(model.horizon + 1, chain.size)
    vectors[0] = bellman.last_rewards[kind]
    for t in range(1, model.horizon + 1):
        progress(f"evaluating the policy (step {t:,} of {model.horizon:,})", t / model.horizon)
        vectors[t] = transitions.affine(rewards, model.discount, vectors[t - 1, :, None])[:, 0]
    error += chain.unit_rounding * (largest_entry(vectors) + largest_entry(taken)) * model.mass(model.horizon)
    return PolicyValues(chain.backup.blocks, vectors, error)
