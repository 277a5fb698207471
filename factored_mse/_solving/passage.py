"""First passage: the step T at which an event first holds, when one action is taken first and a policy afterwards.

The state now is step 0 and does not count, nothing is discounted, and a run that has ended stays as it is.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from .._diagrams import Add, Floats, Mask
from .._errors import LimitError
from .._limits import current_budget, progress, zeros
from .._model.names import State
from .chain import PolicyChain, can_reach
from .ends import Ending, longest_run
from .fixed_point import until_the_end
from .protocols import Chain, DecisionRules

_AT_ONCE = 32
"""Actions whose futures are followed together."""
_COARSEST = 1e-4
"""The largest bound on a relative error that is accepted. The error itself is mostly far smaller."""
_WORTH_KEEPING = 1 << 22
"""Numbers."""


class Course(NamedTuple):
    """Of an event, by first action."""

    chance: Floats
    weighted: Floats
    """E[T; it happens], which is the mean of T times the chance."""
    time: Floats
    """The expected steps after which it holds."""
    lasts: bool
    """Whether, after all these actions, it goes on holding once it has."""


class Passage:
    def __init__(self, policy: DecisionRules, event: Add, known: Iterable[PolicyChain] = ()) -> None:
        """One of the `known` chains of this policy serves, if its blocks tell the event apart."""
        self._event, self._tables = event, dict[tuple[int | None, int], Floats]()
        for chain in known:
            blocks, parent, table = chain.blocks.refined([event])
            if blocks.size == chain.blocks.size:
                self.chain, self._holds = chain, np.bincount(parent, table[:, 0], blocks.size) > 0
                return
        progress("following the policy")
        lumping, table = policy.operator.lumped(policy, [event])
        self.chain, self._holds = PolicyChain(policy, lumping, while_it_can_arrive=False), table[:, 0] > 0

    def first_steps(self, state: State, actions: Sequence[int], steps_left: int | None, within: int) -> Floats:
        """P(T = t), by first action and for t = 1, ..., `within`."""
        first = zeros(len(actions), within)
        for row in range(0, len(actions), _AT_ONCE):
            group = actions[row : row + _AT_ONCE]
            waiting = [self.chain.after(state, action) for action in group]
            for t in range(min(within, steps_left or within)):
                progress("forecasting", t / within)
                if t:
                    step = self.chain.step(steps_left and steps_left - t)[1]
                    waiting = [step.spread(distribution * ~self._holds) for distribution in waiting]
                first[row : row + len(group), t] = [distribution @ self._holds for distribution in waiting]
        first[self._ends_at_once(actions), 0] = self._event.at(state)
        return first

    def within(self, state: State, actions: Sequence[int], steps_left: int | None, steps: int) -> Course:
        """Over so many steps. One backward pass serves every state and action."""
        later = self._later(steps_left and steps_left - 1, min(steps, steps_left or steps) - 1)
        course = self.chain.transitions.expectations(state, later)[list(actions)]
        course[self._ends_at_once(actions), :3] = self._event.at(state)
        return Course(course[:, 0].clip(max=1), course[:, 1], course[:, 2], not course[:, 3].any())

    def _later(self, steps_left: int | None, steps: int) -> Floats:
        """From each block, reached at step 1: the columns of a `Course`, over so many more steps."""
        if (known := self._tables.get((steps_left, steps))) is not None:
            return known
        holds, table = self._holds[:, None], zeros(self.chain.blocks.size, 4)
        table[:, :3], room = holds, min(_WORTH_KEEPING, current_budget().limit // 400) // table.size
        tables = self._tables if len(self._tables) <= room else {}
        for done in range(1, steps + 1):
            progress("forecasting", done / steps)
            left, columns = steps_left and steps_left - steps + done, np.hstack([table, ~holds])
            chance, weighted, time, leaves, outside = self.chain.step(left)[1].affine(0 * columns, 1.0, columns).T
            table = zeros(*table.shape)
            table[:, :2] = np.where(holds, 1, np.column_stack([chance, chance + weighted]))
            table[:, 2], table[:, 3] = self._holds + time, leaves + self._holds * outside > 0
            if steps <= room:
                tables[left, done] = table
        self._tables = tables | {(steps_left, steps): table}
        return table

    def for_ever(self, state: State, actions: Sequence[int], *, timed: bool) -> tuple[Floats, Floats]:
        """By first action: P(T is finite); and if `timed`, E[T; T is finite].

        From a state outside the event, the chance is h = P h, and the other is m = h + P m.
        """
        progress("forecasting")
        chain, unit = self.chain, self.chain.unit_rounding
        seeds = chain.transitions.after(state, np.isin(np.arange(chain.policy.actions), actions).astype(float))
        columns = np.zeros((chain.blocks.size, 3))
        if seeds.any():
            part, blocks = chain.beyond(seeds)
            holds = self._holds[blocks]
            waiting = Ending(part, ~holds)
            hopeful, may_stop = can_reach(waiting, holds), chain.gives_up[blocks] & ~holds
            sure = ~can_reach(waiting, ~hopeful | may_stop)
            chance = _totals(part, hopeful & ~sure, sure.astype(float), seeds[blocks] > 0, unit)
            steps = _totals(part, hopeful & ~holds & timed, chance * ~holds, seeds[blocks] > 0, unit)
            columns[blocks] = np.column_stack([chance, chance + steps, ~sure])
        chance, steps, doubt = chain.transitions.expectations(state, columns)[list(actions)].T
        chance, ending = np.where(doubt > 0, chance.clip(0, 1), 1), self._ends_at_once(actions)
        chance[ending] = steps[ending] = self._event.at(state)
        return chance, steps

    def _ends_at_once(self, actions: Sequence[int]) -> Mask:
        return np.asarray(np.array(actions) == self.chain.policy.operator.dynamics.model.timing.giving_up)


def _totals(chain: Chain, going: Mask, added: Floats, needed: Mask, unit_rounding: float) -> Floats:
    """x = added + P x in the blocks that are `going`, and x = added in the others. No entry of `added` is negative.

    A solve knows its entries only as well as the largest. So the small ones are solved again, given the others.
    """
    x, mass = np.where(going, 0, added)[:, None], None
    while (going & needed).any():
        given = going[:, None] * chain.affine(added[:, None], 1.0, x)
        if not given.any():
            break
        mass = mass or longest_run(Ending(chain, going), len(x), unit_rounding)
        found, error = until_the_end(Ending(chain, going), 1.0, given, 1e-13 * given.max(), unit_rounding, mass)
        if not error[0] <= _COARSEST * found.max():
            raise LimitError("the event takes so many steps that doubles cannot count them; give a number of steps")
        known = going & (found[:, 0] >= min(1e9 * error[0], found.max() / 100))
        x[known], going = found[known], going & ~known
    return x[:, 0]
