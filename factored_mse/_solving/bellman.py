"""The Bellman operator on the blocks of a partition."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .._diagrams import EPSILON, Add, Circuit, Floats, Ints, Partition
from .._errors import ModelError
from .._limits import reserving
from .backup import Backup, Compiler
from .dynamics import Dynamics
from .fixed_point import largest_entry

_LARGEST_VALUE = 1e300


@dataclass(frozen=True)
class Bellman:
    """Rewards are constant on each block. Blocks of one kind share a row of the reward tables."""

    dynamics: Dynamics
    backup: Backup
    kind: Ints
    rewards: Floats
    """reward(s) - cost_a(s) by kind and action, and -inf where the action is forbidden."""
    last_rewards: Floats
    """reward(s) by kind."""
    largest_reward: float
    best_reward: float
    """The largest size of any state's best reward. A prohibitive cost does not count in it."""
    terms: int
    cancelling: float
    """How much of a sum of reward and cost terms can cancel."""

    @staticmethod
    def on(dynamics: Dynamics, labels: Add, compiler: Compiler) -> "Bellman":
        """The operator on the coarsest partition that tells rewards apart, and the nonzero values of `labels`."""
        model, states = dynamics.model, labels.minimum(1)
        functions = [*dynamics.sums([model.reward, *model.costs], states), *dynamics.allowed]
        column = {f: i for i, f in enumerate(dict.fromkeys(functions))}
        kinds, table = Partition.of(states, list(column))
        with reserving(32 * len(table) * len(functions)):
            reward, costs, allowed = np.split(table[:, [column[f] for f in functions]], [1, 1 + len(model.costs)], 1)
            net = np.ascontiguousarray(np.where(allowed > 0, reward - costs, -np.inf))
        if (stuck := ~allowed.any(axis=1)).any():
            where = model.names.where(dynamics.manager.witness(kinds.diagram(stuck)))
            raise ModelError(f"no action is allowed{where}")
        extremes = {term: term.leaves()[[0, -1]].tolist() for term in model.terms}
        gains = [
            sum(max(extremes[t.diagram][1], 0) for t in model.reward) + sum(max(-extremes[t.diagram][0], 0) for t in ts)
            for ts in model.costs
        ]
        losses = [
            sum(max(-extremes[t.diagram][0], 0) for t in model.reward) + sum(max(extremes[t.diagram][1], 0) for t in ts)
            for ts in model.costs
        ]
        if max(*gains, *losses) * model.reward_mass(model.horizon) > _LARGEST_VALUE:
            raise ModelError("the rewards are so large that values could overflow; divide them by a constant")
        sizes = (
            max(largest_entry(net[allowed > 0]), largest_entry(reward)),
            largest_entry(net.max(axis=1)),
            len(model.reward) + max(map(len, model.costs)),
            max(map(min, gains, losses)),
        )
        blocks, kind, _ = kinds.refined([labels])
        blocks, parents = compiler.first_partition(blocks)
        kind = kind[parents]
        backup = compiler.compile(blocks, _allowed(dynamics, net, kind))
        return Bellman(dynamics, backup, kind, net, reward[:, 0].copy(), *sizes)

    def refined(self, compiler: Compiler, blocks: Partition, cells: Ints) -> "Bellman":
        """The operator on a finer partition, whose blocks take after these cells."""
        kind = self.kind[self.backup.block[cells]]
        return replace(self, backup=compiler.compile(blocks, _allowed(self.dynamics, self.rewards, kind)), kind=kind)

    @property
    def blocks(self) -> Partition:
        return self.backup.blocks

    @cached_property
    def smallest_reward(self) -> float:
        """The least size of a reward that is not 0."""
        return float(np.abs(self.rewards).min(initial=1, where=self.rewards != 0))

    @property
    def discount(self) -> float:
        return self.dynamics.model.discount

    @property
    def allowed(self) -> NDArray[np.bool_] | None:
        return _allowed(self.dynamics, self.rewards, self.kind)

    @cached_property
    def _cell_kind(self) -> Ints:
        return self.kind[self.backup.block]

    def maximum(self, values: Floats) -> Floats:
        """max_a Q(s,a) in each cell."""
        return self.backup.circuit.maximum(self.rewards, self._cell_kind, self.discount, values)

    def greedy(self, values: Floats, tolerance: float) -> Ints:
        """In each cell, the first action whose Q is within `tolerance` of the best."""
        return self.backup.circuit.first_best(self.rewards, self._cell_kind, self.discount, values, tolerance)

    def following(self, actions: Ints) -> tuple[Floats, Circuit]:
        """The rewards and transitions of taking one action in each block, as its representative cell has them."""
        picks = (self.backup.representative * self.rewards.shape[1] + actions).astype(np.int64)[:, None]
        return self.rewards[self.kind, actions][:, None], self.backup.circuit.mix(picks, np.ones(picks.shape))

    def q(self, state: Sequence[int], values: Floats) -> Floats:
        future = self.backup.expectations(state, values[:, None])[:, 0]
        rewards: Floats = self.rewards[self.kind[self.blocks.block_of(state)]]
        return rewards + self.discount * future

    def q_of(self, action: int, values: Floats) -> Floats:
        """One action's Q in each cell."""
        picks = np.arange(self.backup.cells.size, dtype=np.int64)[:, None] * self.rewards.shape[1] + action
        transitions = self.backup.circuit.mix(picks, np.ones(picks.shape))
        return transitions.affine(self.rewards[self._cell_kind, action][:, None], self.discount, values[:, None])[:, 0]

    def reward_error(self, size: float) -> float:
        """A bound on the rounding in an entry of `rewards` of this size."""
        return EPSILON / 2 * max(self.terms - 1, 0) * (size + 2 * self.cancelling)

    def rounding(self, values: Floats) -> float:
        """A bound on the rounding error of one backup of `values`.

        Each term on a path through the circuit adds at most one rounding to the sum and one to its weight.
        Only actions that could be best matter, which bounds their rewards.
        """
        future = self.discount * largest_entry(values)
        reward = min(self.largest_reward, self.best_reward + 2 * future)
        return EPSILON * ((self.backup.circuit.depth + 2) * future + reward) + self.reward_error(reward)


def _allowed(dynamics: Dynamics, rewards: Floats, kind: Ints) -> NDArray[np.bool_] | None:
    """By block and action, or None if the model forbids nothing."""
    return np.isfinite(rewards)[kind] if dynamics.model.has_preconditions else None
