"""Blocks on which a policy is a Markov chain. Equal values need not mean equal futures, so these may be finer."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from numpy.typing import NDArray

from ..._diagrams import Add, Floats, Ints, Partition
from ..._limits import checkpoint, progress, require_within
from ..._solving.protocols import DecisionRules, Lumping
from .backup import Backup
from .refinement import Refiner

MAX_VISITED_STATES = 100_000_000


def lumped(
    policy: DecisionRules, functions: Sequence[Add], solved: Backup, allowed: NDArray[np.bool_] | None
) -> tuple[Lumping, Floats]:
    """Split blocks until their circuit rows agree. `allowed` is by block of `solved`, and distinct action."""
    dynamics, states = policy.operator.dynamics, policy.operator.states
    alike, stands_for = _deciding_alike(policy, solved)
    blocks, origin, table = alike.refined(functions)
    policy_block = stands_for[origin]
    if blocks.size == solved.blocks.size and solved.stable:
        back = np.argsort(policy.parent[policy_block])
        return Lumping(solved, policy_block[back]), table[back]
    origin, refiner = np.arange(blocks.size, dtype=np.int32), Refiner(dynamics, states)
    used = _lanes_used(policy) if allowed is None else _lanes_used(policy) & allowed[policy.parent]
    while not refiner.is_single(blocks):
        progress(f"following the policy ({blocks.size:,} blocks)")
        backup = refiner.compile(blocks, used[policy_block[origin]])
        if backup.stable:
            break
        blocks, cells = refiner.split_by_rows(backup)
        origin = origin[backup.block[cells]]
    policy_block = policy_block[origin]
    backup = Refiner(dynamics, states).compile(
        blocks, None if allowed is None else allowed[policy.parent[policy_block]]
    )
    return Lumping(backup, policy_block), table[origin]


def visited(policy: DecisionRules, start: Add, first_action: int | None) -> Lumping:
    dynamics, states = policy.operator.dynamics, policy.reach(start, first_action)
    require_within(states.total(), MAX_VISITED_STATES, "the number of states that the policy can visit")
    blocks, policy_block = cast(Partition, policy.blocks).within(states).single_states()
    wanted = _lanes_used(policy)[policy_block]
    if first_action is not None:
        first = (blocks.labels * start).leaves().astype(int)
        wanted[first[first > 0] - 1, dynamics.distinct.number[first_action]] = True
    return Lumping(Refiner(dynamics, states).compile(blocks, wanted), policy_block)


def _lanes_used(policy: DecisionRules) -> NDArray[np.bool_]:
    distinct = policy.operator.dynamics.distinct
    if len(distinct.actions) == policy.actions:
        return policy.used
    used, (blocks, actions) = np.zeros((policy.blocks.size, len(distinct.actions)), dtype=bool), policy.used.nonzero()
    used[blocks, distinct.number[actions]] = True
    return used


def _deciding_alike(policy: DecisionRules, solved: Backup) -> tuple[Partition, Ints]:
    """Merge the policy's blocks that share a solved block and every decision. Also gives one of each group."""
    group, first = policy.parent.astype(np.int64), np.empty(solved.blocks.size, dtype=np.intp)
    first[group] = np.arange(len(group))
    for rule in dict.fromkeys(policy.rules) if len(first) < len(group) else ():
        checkpoint()
        if rule.actions.shape[1] > 1:  # a random choice comes on blocks that were split for it alone
            return cast(Partition, policy.blocks), np.arange(len(group), dtype=np.int32)
        if not np.array_equal(actions := rule.actions[:, 0], actions[first][group]):
            _, first, group = np.unique(group * policy.actions + actions, return_index=True, return_inverse=True)
    split = len(first) > solved.blocks.size
    return cast(Partition, policy.blocks).merged(group, len(first)) if split else solved.blocks, first.astype(np.int32)
