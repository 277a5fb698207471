"""The first partition, and the finer ones that the values call for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._diagrams import Add, Floats, Manager, Partition
from ..._limits import progress, reserving
from ..._model.dynamics import Dynamics
from ..._model.model import Term
from ..._solving.protocols import Held
from ..._solving.rounding import RewardSizes
from .effort import Patience, unlimited
from .operator import CompiledOperator, KindRewards
from .refinement import Refiner

_LARGE_SUM = 10_000


class CompiledEngine:
    """It starts from the coarsest partition that tells rewards and labels apart."""

    name = "compiled"

    def __init__(self, dynamics: Dynamics, labels: Add, patience: Patience = unlimited) -> None:
        progress("compiling the first backup")
        states = labels.minimum(1)
        self._refiner = Refiner(dynamics, states, patience)
        kinds, rewards = _rewards(dynamics, states)
        blocks, kind, _ = kinds.refined([labels])
        blocks, parents = self._refiner.first_partition(blocks)
        backup = self._refiner.compile(blocks, rewards.allowed(kind[parents]))
        self.operator = CompiledOperator(dynamics, states, backup, kind[parents], rewards)

    def hold(self, by_cell: Floats) -> Held:
        operator, backup = self.operator, self.operator.transitions
        if not (split := self._refiner.split_by_values(backup, by_cell)):
            return Held(by_cell[backup.representative], None, self._refiner.merge_error)
        blocks, cells = split
        parent = backup.block[cells]
        kind = operator.kind[parent]
        finer = self._refiner.compile(blocks, operator.by_kind.allowed(kind))
        self.operator = replace(operator, transitions=finer, kind=kind)
        return Held(by_cell[cells], parent, self._refiner.merge_error)


def _rewards(dynamics: Dynamics, states: Add) -> tuple[Partition, KindRewards]:
    """The kinds of state, within which every action earns the same, and what it earns in each."""
    model, actions = dynamics.model, dynamics.distinct.actions
    sums = _sums(dynamics.manager, [model.reward, *(model.costs[action] for action in actions)], states)
    functions = [
        sums[0],
        *(cost * dynamics.deciding for cost in sums[1:]),
        *(dynamics.allowed[action] for action in actions),
    ]
    column = {f: i for i, f in enumerate(dict.fromkeys(functions))}
    kinds, table = Partition.of(states, list(column))
    with reserving(32 * len(table) * len(functions)):
        reward, costs, allowed = np.split(table[:, [column[f] for f in functions]], [1, 1 + len(actions)], 1)
        net, last = np.ascontiguousarray(np.where(allowed > 0, reward - costs, -np.inf)), reward[:, 0].copy()
    forbids = any(allowed != dynamics.manager.one for allowed in dynamics.allowed)
    return kinds, KindRewards(net, last, RewardSizes.of(model, last, list(net.T)), forbids)


def _sums(manager: Manager, term_lists: Sequence[Sequence[Term]], within: Add) -> list[Add]:
    """The sum of each list of terms, right on `within`. Elsewhere it may have far too many leaves to build."""
    sums: dict[tuple[Add, ...], Add] = {}
    keys = [tuple(term.diagram for term in terms) for terms in term_lists]
    for key in dict.fromkeys(keys):
        total = manager.zero
        for term in manager.transfer(key):
            total += term
            if within != manager.one and total.size() > _LARGE_SUM:
                total *= within
        sums[key] = total
    return [sums[key] for key in keys]
