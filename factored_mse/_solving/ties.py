"""Among the policies that are likeliest to arrive: the highest expected reward, and then the soonest end."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._diagrams import Add, Floats, Mask, Partition, number_rows
from .._limits import checkpoint, progress, reserving, zeros
from .._model.dynamics import Dynamics
from .._model.names import State
from .choices import Choices, first_rows, greatest
from .protocols import Engine, Operator
from .steps import Steps

EQUAL = 1e-9
"""Totals of reward, or of steps, that are this near for their size are equal."""
_ROUNDINGS = 16
"""Probabilities that are within this many of each other are equal."""


class TieBreak(NamedTuple):
    """Row t is for the backup of the values with t steps left. Without a horizon there is one."""

    advice: Sequence[NDArray[np.unsignedinteger]]
    """By cell."""
    totals: Sequence[Floats]
    """By block: the policy's expected reward, and its expected steps."""
    discount: float = 1.0
    """Of that reward."""

    def after(self, operator: Operator, state: State, row: int) -> Floats:
        """The same two, by first action."""
        given = operator.dynamics.model.tie_breaker
        assert given is not None
        earned = sum(term.diagram.at(state) for term in given.reward)
        now = [[earned - sum(term.diagram.at(state) for term in terms), 1] for terms in given.costs]
        later = operator.transitions.expectations(state, self.totals[row]) * [self.discount, 1]
        return np.asarray(now + later)


def net_rewards(dynamics: Dynamics, listed: Iterable[int]) -> dict[Add, list[int]]:
    """Some actions, by their reward less cost in the model as given."""
    manager, given = dynamics.manager, dynamics.model.tie_breaker or dynamics.model
    reward, actions = manager.sum(manager.transfer([term.diagram for term in given.reward])), defaultdict(list)
    for action in listed:
        checkpoint()
        actions[reward - manager.sum(manager.transfer([term.diagram for term in given.costs[action]]))].append(action)
    return actions


def telling_rewards_apart(dynamics: Dynamics, labels: Add) -> Add:
    """Labels for an engine, so that the rewards which break ties are the same throughout each block."""
    if (given := dynamics.model.tie_breaker) is None:
        return labels
    terms = dynamics.manager.transfer([term for term in given.terms if not term.is_constant])
    return Partition.of(labels, [labels, *terms])[0].labels if terms else labels


def given_rewards(operator: Operator, choices: Choices) -> Floats:
    """For each row, reward less cost in the model as given."""
    if operator.dynamics.model.tie_breaker is None:
        return choices.reward
    rewards = zeros(len(choices.cell))
    for net, actions in net_rewards(operator.dynamics, np.unique(choices.listed_as).tolist()).items():
        by_block = None if net.is_constant else _by_block(operator, net)
        for rows in map(choices.of, actions):
            rewards[rows] = net.at([]) if by_block is None else by_block[operator.block[choices.cell[rows]]]
    return rewards


def _by_block(operator: Operator, function: Add) -> Floats:
    _, block, table = operator.blocks.refined([function])
    values = np.zeros(operator.blocks.size)
    values[block] = table[:, 0]
    return values


def within_a_horizon(engine: Engine, probabilities: Steps) -> tuple[Steps, TieBreak]:
    """Backward induction over the likeliest choices. Blocks are split until the totals are the same within each."""
    while True:
        operator = engine.operator
        if isinstance(found := _induction(operator, probabilities), TieBreak):
            return probabilities, found
        parent = engine.hold(found).parent
        assert parent is not None
        probabilities = probabilities.refined(engine.operator, parent, len(probabilities))


def _induction(operator: Operator, probabilities: Steps) -> TieBreak | Floats:
    """Or, if the cells of some block differ, a number for each cell that tells them apart."""
    choices, given, ends = operator.choices(), operator.dynamics.model.tie_breaker, operator.ends
    assert given is not None and ends is not None
    cell, cells, rewards = choices.cell, operator.cells.size, given_rewards(operator, choices)
    last = operator.dynamics.manager.sum(operator.dynamics.manager.transfer([term.diagram for term in given.reward]))
    totals, advice = [zeros(operator.blocks.size, 2)], []
    totals[0][:, 0] = _by_block(operator, last) * ~ends.ended

    def best(rows: Mask, numbers: Floats, share: float) -> Mask:
        most = greatest(cell[rows], numbers[rows], cells)[cell]
        return np.asarray(rows & (numbers >= most - share * np.abs(most)))

    for t in range(len(probabilities) - 1):
        progress("choosing among the likeliest policies", t / len(probabilities))
        with reserving(64 * len(cell)):
            chance, reward, steps = (choices.matrix @ np.column_stack([probabilities[t], totals[t]])).T
            reward, steps = rewards + given.timing.discount * reward, 1 + steps
            likeliest = best(np.ones(len(cell), dtype=bool), chance, _ROUNDINGS * operator.rounding.unit)
            rows = first_rows(cell, best(best(likeliest, reward, EQUAL), -steps, EQUAL), cells)
            by_cell = np.column_stack([np.append(reward, 0)[rows], np.append(steps, 0)[rows]])
        advice.append(np.append(choices.action, 0)[rows].astype(np.min_scalar_type(len(choices.listed_as))))
        totals.append(by_block := zeros(operator.blocks.size, 2))
        by_block[operator.block] = by_cell
        if (apart := ~np.isclose(by_cell, by_block[operator.block], EQUAL / 1000, 0).all(axis=1)).any():
            return np.where(apart, 1.0 + number_rows(by_cell)[0], 0)
    return TieBreak(advice, totals, given.timing.discount)
