"""Policies as decision rules on the blocks of a partition."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .._diagrams import Add, Floats, Ints, Partition
from .._errors import InputError
from .._limits import checkpoint
from .bellman import Bellman
from .value_iteration import Values


@dataclass(frozen=True, eq=False)
class Rule:
    """In block b, take `actions[b, i]` with `probabilities[b, i]`."""

    actions: Ints
    probabilities: Floats

    @staticmethod
    def certain(actions: Ints) -> "Rule":
        return Rule(actions[:, None], np.broadcast_to(1.0, (len(actions), 1)))

    def __getitem__(self, blocks: Ints) -> "Rule":
        if self.actions.shape[1] == 1:
            return Rule.certain(self.actions[blocks, 0])
        return Rule(self.actions[blocks], self.probabilities[blocks])


@dataclass(frozen=True)
class Policy:
    bellman: Bellman
    blocks: Partition
    value_block: Ints
    """For each of our blocks, the block of `bellman` that holds it."""
    rules: Sequence[Rule]
    """The rule for t steps left is at t - 1. The last also serves for all later t, and without a horizon."""

    def rule(self, steps_left: int | None) -> Rule:
        return self.rules[-1 if steps_left is None else min(steps_left, len(self.rules)) - 1]

    @cached_property
    def used(self) -> NDArray[np.bool_]:
        """By block and action: whether any rule may take it."""
        used = np.zeros((self.blocks.size, self.bellman.rewards.shape[1]), dtype=bool)
        for rule in set(self.rules):
            blocks, choices = np.nonzero(rule.probabilities)
            used[blocks, rule.actions[blocks, choices]] = True
        return used

    def choice(self, state: Sequence[int], steps_left: int | None) -> Floats:
        """The probability of each action."""
        rule, block = self.rule(steps_left), self.blocks.block_of(state)
        return np.bincount(rule.actions[block], rule.probabilities[block], self.bellman.rewards.shape[1]).astype(float)


def greedy_policy(values: Values) -> Policy:
    """The policy that frequencies follow: the first declared action within `policy_tolerance` of the best."""
    bellman, backup, horizon = values.bellman, values.bellman.backup, values.bellman.dynamics.model.horizon
    by_cell: list[Ints] = []
    group = backup.block.astype(np.int64)
    representative = backup.representative
    for future in values.vectors[:horizon]:
        checkpoint()
        actions = bellman.greedy(future, values.policy_tolerance)
        if by_cell and np.array_equal(actions, by_cell[-1]):
            actions = by_cell[-1]
        elif not backup.stable and not np.array_equal(actions, actions[representative][group]):
            keys = group * bellman.rewards.shape[1] + actions
            _, representative, group = np.unique(keys, return_index=True, return_inverse=True)
        by_cell.append(actions)
    split = len(representative) > backup.blocks.size
    blocks = backup.cells.merged(group, len(representative)) if split else backup.blocks
    distinct = {id(actions): actions for actions in by_cell}
    rules = {key: Rule.certain(actions[representative]) for key, actions in distinct.items()}
    return Policy(bellman, blocks, backup.block[representative], [rules[id(actions)] for actions in by_cell])


def stationary_policy(bellman: Bellman, probabilities: Sequence[Add]) -> Policy:
    """The policy that takes action a with `probabilities[a]`, a diagram of the model's manager."""
    dynamics = bellman.dynamics
    blocks, value_block, table = bellman.blocks.refined(dynamics.manager.transfer(probabilities))
    names, forbidden = dynamics.model.names, (table > 0) & np.isinf(bellman.rewards)[bellman.kind[value_block]]
    faults = [("gives no action", table.sum(axis=1) == 0)]
    faults += [
        (f"takes the forbidden action {names.actions[a]}", forbidden[:, a]) for a in np.nonzero(forbidden)[1][:1]
    ]
    for fault, faulty in faults:
        if faulty.any():
            raise InputError(f"the policy {fault}{names.where(dynamics.manager.witness(blocks.diagram(faulty)))}")
    width = int(np.count_nonzero(table, axis=1).max())
    actions = np.argsort(-table, axis=1, kind="stable")[:, :width].astype(np.int32)
    return Policy(bellman, blocks, value_block, [Rule(actions, np.take_along_axis(table, actions, axis=1))])
