"""Runs that end: at the goal, at a dead end, or by giving up. The engines know only that no action is allowed."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._diagrams import Floats, Ints, Mask
from .._errors import LimitError
from .fixed_point import Stall, System
from .protocols import Chain, DecisionRule, Ends, Operator, Transitions, end_values
from .rounding import largest_entry


class WithEnds:
    """For an operator whose blocks tell the goal and the dead ends apart from other states."""

    @cached_property
    def ends(self: Any) -> Ends | None:
        dynamics = self.dynamics
        if not dynamics.model.timing.ends:
            return None
        _, block, table = self.blocks.refined([dynamics.dead_ends, dynamics.goal])
        return Ends(*(np.bincount(block, column, self.blocks.size) > 0 for column in table.T))


def last_rewards(operator: Operator) -> Floats:
    """The values with no step left."""
    ends = operator.ends
    return (
        operator.last_rewards() if ends is None else np.where(ends.ended, end_values(operator), operator.last_rewards())
    )


class Ending(NamedTuple):
    """A chain in which only some blocks lead anywhere."""

    chain: Chain
    going: Mask

    @property
    def is_listed(self) -> bool:
        return self.chain.is_listed

    def affine(self, b: Floats, discount: float, x: Floats) -> Floats:
        return np.where(self.going[:, None], self.chain.affine(b, discount, x), b)

    def spread(self, d: Floats) -> Floats:
        return self.chain.spread(d * (self.going if d.ndim == 1 else self.going[:, None]))

    def reached_from(self, seeds: Ints) -> tuple["Ending", Ints]:
        part, blocks = self.chain.reached_from(seeds)
        return Ending(part, self.going[blocks]), blocks

    def equations(self, most: int) -> tuple[Any, int] | None:
        from scipy.sparse import diags_array

        if (equations := self.chain.equations(most)) is None:
            return None
        matrix, blocks = equations
        kept = np.append(self.going, np.ones(matrix.shape[0] - blocks))
        return (diags_array(kept) @ matrix).tocsr(), blocks


class GivingUp:
    """Transitions in which one action, which the engine takes to change nothing, leads nowhere."""

    def __init__(self, transitions: Transitions, action: int) -> None:
        self._transitions, self._action = transitions, action
        self.blocks, self.depth, self.cheap_columns = transitions.blocks, transitions.depth, transitions.cheap_columns

    def expectations(self, state: Sequence[int], columns: Floats) -> Floats:
        expectations = self._transitions.expectations(state, columns)
        expectations[self._action] = 0
        return expectations

    def after(self, state: Sequence[int], choice: Floats) -> Floats:
        return self._transitions.after(state, choice * (np.arange(len(choice)) != self._action))

    def following(self, rule: DecisionRule) -> Chain:
        return self._transitions.following(rule)


def longest_run(chain: Chain, blocks: int, unit_rounding: float) -> float:
    """A bound on the expected number of states in any run. If n - P n >= c > 0, then n / c is one."""
    one, system, stall = np.ones((blocks, 1)), System(chain, 1.0), Stall()
    n = np.zeros_like(one)
    while True:
        residual = chain.affine(one, 1.0, n) - n
        doubt = largest_entry(residual) + unit_rounding * (1 + largest_entry(n))
        if doubt <= 0.1 or stall.after(doubt):
            break
        n += system.approach(residual, 0.02, most=3_000)[0]
    if not doubt < 1:
        raise LimitError("the policy's runs take so many steps that doubles cannot count them")
    return largest_entry(n) / (1 - doubt)
