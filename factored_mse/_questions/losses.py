"""The question `losses` (the performance difference lemma of Kakade and Langford 2002).

    V*(s) - V_policy(s) = sum over x and a of visits(x, a) * (V*(x) - Q*(x, a))

The sum is grouped by the action taken and the better one.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .._diagrams import Add, Floats, Ints
from .._limits import progress
from .._model.start import Where
from .._rewards.breakdown import Breakdown
from .._solving.chain import PolicyChain
from .._solving.ends import Ending, longest_run
from .._solving.fixed_point import forward
from .._solving.protocols import DecisionRule, DecisionRules
from .._values.exact import ExactValues
from .._values.optimum import Optimum
from .._values.solved_region import SolvedRegion
from .._values.verdict import Decision
from .mistakes import Loss, Mistakes, described

_TOLERANCE = 1e-12
_LISTED_STATES = 200_000


@dataclass(frozen=True)
class Losses:
    """With no state named, its figures are means over the start distribution."""

    best: Decision
    breakdown: Breakdown
    optimal_value: float
    policy_value: float
    loss: float
    groups: list[Loss]
    """Largest first."""


def loss(values: ExactValues, optimum: Optimum, where: Where) -> float:
    """The optimal value less the policy's; 0 where that is within the errors of both."""
    best, own = optimum.bounded(where), values.bounded(where)
    gap = optimum.require_value(where, best.value) - own.value
    return gap if gap > best.error + own.error else 0.0


def losses(values: ExactValues, optimum: Optimum, where: Where, breakdown: Breakdown) -> Losses:
    best, lost, steps_left, groups = optimum.decide(where), loss(values, optimum, where), where.steps_left, []
    if lost and where.state.one_of_several:
        rules, region = values.start_region(steps_left).rules, optimum.start_region(steps_left)
        groups = _grouped(rules, region, values.dynamics.start_distribution(), steps_left)
    elif lost:
        rules = values.followed(where, any_action=False)
        groups = _grouped(rules, optimum.region(where), values.dynamics.only(where.values), steps_left)
    best = replace(best, caveats=(*best.caveats, *values.notes))
    return Losses(best, breakdown, optimum.value(where), values.value(where), lost, groups)


def _grouped(policy: DecisionRules, region: SolvedRegion, start: Add, steps_left: int | None) -> list[Loss]:
    """`start` is a distribution."""
    from scipy.sparse import csr_array

    progress("finding where the policy loses")
    walk = _Walk(policy, region, start)
    actions, size = policy.actions, walk.chain.blocks.size
    by_block, visits = csr_array((actions**2, size)), np.zeros(size)
    times, worst = np.zeros(actions**2), dict[int, tuple[float, int, int | None]]()
    for left, weights in walk.visits(steps_left):
        visits += weights
        for took, blocks, chosen in walk.choices(left, weights):
            better, regret = walk.regrets(took, left, blocks)
            losing = regret > 0
            blocks, chosen, pairs = blocks[losing], chosen[losing], took * actions + better[losing]
            lost = chosen * regret[losing]
            by_block += csr_array((lost, (pairs, blocks)), by_block.shape)
            np.add.at(times, pairs, chosen)
            order = np.argsort(-lost, kind="stable")
            for i in order[np.unique(pairs[order], return_index=True)[1]]:
                if lost[i] > worst.get(int(pairs[i]), (0.0,))[0]:
                    worst[int(pairs[i])] = float(lost[i]), int(blocks[i]), left
    if not worst:
        return []
    importance = visits / visits.sum() + by_block.sum(axis=0) / by_block.sum()
    importance[[block for _, block, _ in worst.values()]] = np.inf
    states, blocks = walk.listed(
        np.argsort(-importance, kind="stable")[: min(np.count_nonzero(visits), _LISTED_STATES)]
    )
    row = dict(zip(blocks.tolist(), range(len(blocks)), strict=True))
    listed = by_block[:, blocks]
    totals = by_block.sum(axis=1)
    groups = [
        Mistakes(
            *divmod(pair, actions),
            float(totals[pair]),
            float(times[pair]),
            (listed[[pair]].indices, listed[[pair]].data),
            tuple(states[row[block]].tolist()),
            left,
        )
        for pair, (_, block, left) in worst.items()
    ]
    return described(groups, states, visits[blocks], policy.operator.dynamics.model.names.arities)


class _Walk:
    """The policy's chain on single states, beside the optimal values."""

    def __init__(self, policy: DecisionRules, region: SolvedRegion, start: Add) -> None:
        self.chain = chain = PolicyChain(policy, policy.operator.visited(policy, 1 - start.equals(0), None))
        self._policy, self._values, cells = policy, region.table, region.table.operator.cells
        numbers = policy.operator.dynamics.manager.transfer([cells.diagram(np.arange(cells.size))])
        _, block, table = chain.blocks.refined([*numbers, start])
        self._cell = np.zeros(chain.blocks.size, dtype=np.intp)
        self._cell[block] = table[:, 0]
        self._first = np.bincount(block, table[:, 1], chain.blocks.size).astype(float)
        self._ended = chain.stopped
        self._stuck = chain.ended & ~self._ended
        """Where the policy can no longer arrive, though it goes on. A loop may lose nothing at any one step, so there
        we follow it only while it keeps to the advice. Its first departure loses all that could still be had."""
        self._known: dict[int | None, tuple[Floats, Ints]] = {}

    def visits(self, steps_left: int | None) -> Iterator[tuple[int | None, Floats]]:
        chain = self.chain
        if steps_left is not None:
            for t, (left, distribution) in zip(
                range(steps_left), chain.distributions(self._first, steps_left), strict=False
            ):
                yield left, chain.discount**t * distribution
        elif not self._stuck.any():
            yield None, chain.visits(self._first, _TOLERANCE)[0]
        else:
            (best, advice), rule = self._optimal(None), self._policy.rule(None)[chain.policy_block]
            on_course = (rule.actions == advice[self._cell, None]) & (best[self._cell, None] > 0)
            going = rule.probabilities * np.where(self._stuck[:, None], on_course, ~self._ended[:, None])
            step = Ending(chain.transitions.following(DecisionRule(rule.actions, going)), going.sum(axis=1) > 0)
            mass = longest_run(step, len(going), chain.unit_rounding)
            yield None, forward(step, 1.0, self._first, _TOLERANCE, chain.unit_rounding, mass)[0]

    def choices(self, steps_left: int | None, visits: Floats) -> Iterator[tuple[int, Ints, Floats]]:
        """Each action, the blocks where it is taken, and how often."""
        blocks = np.flatnonzero(visits * ~self._ended).astype(np.int32)
        rule = self._policy.rule(steps_left)[self.chain.policy_block[blocks]]
        for action in np.unique(rule.actions[rule.probabilities > 0]).tolist():
            chosen = visits[blocks] * (rule.probabilities * (rule.actions == action)).sum(axis=1)
            yield action, blocks[chosen > 0], chosen[chosen > 0]

    def regrets(self, action: int, steps_left: int | None, blocks: Ints) -> tuple[Ints, Floats]:
        """The advice in these blocks, and V* - Q*, which is 0 within rounding."""
        best, advice = self._optimal(steps_left)
        best, advice = best[self._cell[blocks]], advice[self._cell[blocks]]
        q = np.where(self._stuck[blocks], 0, self._values.q_by_cell(action, steps_left)[self._cell[blocks]])
        counts = (best - q > 2 * self._values.error_by_cell(steps_left)[self._cell[blocks]]) & (advice != action)
        return advice, np.where(counts, best - q, 0)

    def listed(self, blocks: NDArray[np.intp]) -> tuple[Ints, Ints]:
        """The state of each of some blocks, and those blocks in the same order."""
        numbers = np.zeros(self.chain.blocks.size)
        numbers[blocks] = blocks + 1
        states = (diagram := self.chain.blocks.diagram(numbers)).states()
        return states, diagram.at_each(states).astype(np.int32) - 1

    def _optimal(self, steps_left: int | None) -> tuple[Floats, Ints]:
        if steps_left not in self._known:
            self._known = {steps_left: (self._values.value_by_cell(steps_left), self._values.advice(steps_left))}
        return self._known[steps_left]
