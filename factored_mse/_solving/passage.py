"""First passage: the step T at which an event first holds, when one action is taken first and a policy afterwards.

The state now is step 0 and does not count, nothing is discounted, and a run that has ended stays as it is.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from .._diagrams import Add, Floats, Ints, Mask
from .._errors import LimitError
from .._limits import checkpoint, current_budget, progress, zeros
from .._model.names import State
from .chain import PolicyChain, can_reach
from .ends import Ending, longest_run
from .fixed_point import until_the_end
from .protocols import Chain, DecisionRules
from .scenario_table import ScenarioTable

_FEW_ACTIONS, _MANY_BLOCKS = 4, 1 << 12
"""Then going forward from the one state is quicker than going backward for all."""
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


class _Step(NamedTuple):
    """By first action: the chance that the event first holds at this step, and that it holds at all."""

    first: Floats
    holding: Floats
    has_left: bool
    """Whether it may have held before, and not now."""


class Entered(Protocol):
    """A Markov chain on blocks, into which each first action leads from a place."""

    @property
    def size(self) -> int: ...

    @property
    def unit_rounding(self) -> float: ...

    @property
    def giving_up(self) -> int | None: ...

    @property
    def gives_up(self) -> Mask: ...

    def after_each(self, state: State, actions: Sequence[int], /) -> Floats: ...

    def expectations(self, state: State, columns: Floats, /) -> Floats: ...

    def together(self, actions: Sequence[int], /) -> list[Sequence[int]]: ...

    def matrix(self, steps_left: int | None, /) -> Chain: ...

    def beyond(self, first: Floats, /) -> tuple[Chain, Ints]: ...


class Passage:
    def __init__(self, chain: Entered, holds: Mask, event: Add | None = None) -> None:
        """`holds` is by block. The `event` itself is needed only where a run can be given up."""
        self.chain, self._holds, self._event = chain, holds, event
        self._tables, self._courses = dict[tuple[int | None, int], Floats](), dict[object, Course]()

    @staticmethod
    def of(policy: DecisionRules, event: Add, known: Iterable[PolicyChain]) -> "Passage":
        """One of the `known` chains of this policy serves, if its blocks tell the event apart."""
        for chain in known:
            blocks, parent, table = chain.blocks.refined([event])
            if blocks.size == chain.size:
                holds = np.zeros(blocks.size, dtype=bool)
                holds[parent] = table[:, 0] > 0
                return Passage(chain, holds, event)
        progress("following the policy")
        lumping, table = policy.operator.lumped(policy, [event])
        return Passage(PolicyChain(policy, lumping, while_it_can_arrive=False), table[:, 0] > 0, event)

    def first_steps(self, state: State, actions: Sequence[int], steps_left: int | None, within: int) -> Floats:
        """P(T = t), by first action and for t = 1, ..., `within`."""
        first, row = zeros(len(actions), within), 0
        for group in self.chain.together(actions):
            for t, step in enumerate(self._forward(state, group, steps_left, min(within, steps_left or within))):
                first[row : row + len(group), t] = step.first
            row += len(group)
        first[self._ends_at_once(actions), 0] = self._holds_at(state)
        return first

    def _forward(self, state: State, actions: Sequence[int], steps_left: int | None, steps: int) -> Iterator[_Step]:
        """Each action has two columns: the runs that are still waiting, and all of them."""
        table, count = ScenarioTable.of_event(self._holds), len(actions)
        going_on = np.ones((len(self._holds), 2 * count), dtype=bool)
        going_on[:, :count] = ~self._holds[:, None]
        columns = np.tile(self.chain.after_each(state, actions), 2)
        for t in range(steps):
            progress("forecasting", t / steps)
            if t:
                columns *= going_on
                columns = self.chain.matrix(steps_left and steps_left - t).spread(columns)
            (waiting, first), (outside, holding) = table.totals(columns, None).reshape(2, count, 2).transpose(0, 2, 1)
            yield _Step(first, holding, bool((outside > waiting).any()))

    def within(self, state: State, actions: Sequence[int], steps_left: int | None, steps: int) -> Course:
        """Over so many steps."""
        course = self._course(state, actions, steps_left, steps, only_lasting=False)
        assert course is not None
        return course

    def lasting(self, state: State, actions: Sequence[int], steps_left: int | None, steps: int) -> Course | None:
        """The same if the event lasts. That it does not is mostly seen in a few steps."""
        course = self._course(state, actions, steps_left, steps, only_lasting=True)
        return course if course and course.lasts else None

    def _course(
        self, state: State, actions: Sequence[int], steps_left: int | None, steps: int, *, only_lasting: bool
    ) -> Course | None:
        if (known := self._courses.get(key := (state, *actions, steps_left, steps))) is not None:
            return known
        steps, columns = min(steps, steps_left or steps), np.zeros((len(actions), 4))
        if len(actions) <= _FEW_ACTIONS and self.chain.size > _MANY_BLOCKS:
            for t, step in enumerate(self._forward(state, actions, steps_left, steps), 1):
                if step.has_left and only_lasting:
                    return None
                columns += np.column_stack([step.first, t * step.first, step.holding, [step.has_left] * len(actions)])
        else:
            later = self._later(steps_left and steps_left - 1, steps - 1)
            columns = self.chain.expectations(state, later)[list(actions)]
        columns[self._ends_at_once(actions), :3] = self._holds_at(state)
        course = Course(columns[:, 0].clip(max=1), columns[:, 1], columns[:, 2], not columns[:, 3].any())
        self._courses = {key: course}
        return course

    def _later(self, steps_left: int | None, steps: int) -> Floats:
        """From each block, reached at step 1: the columns of a `Course`, over so many more steps."""
        if (known := self._tables.get((steps_left, steps))) is not None:
            return known
        holds, table = self._holds[:, None], zeros(self.chain.size, 4)
        table[:, :3], room = holds, min(_WORTH_KEEPING, current_budget().limit // 400) // table.size
        tables = self._tables if len(self._tables) <= room else {}
        for done in range(1, steps + 1):
            progress("forecasting", done / steps)
            left, columns = steps_left and steps_left - steps + done, np.hstack([table, ~holds])
            chance, weighted, time, leaves, outside = self.chain.matrix(left).affine(0 * columns, 1.0, columns).T
            table = zeros(*table.shape)
            table[:, :2] = np.where(holds, 1, np.column_stack([chance, chance + weighted]))
            table[:, 2], table[:, 3] = self._holds + time, leaves + self._holds * outside > 0
            if steps <= room:
                tables[left, done] = table
        self._tables = tables | {(steps_left, steps): table}
        return table

    def is_settled_within(self, state: State, actions: Sequence[int], steps: int) -> bool:
        """Whether, from wherever a run gets to, the event is likelier than not to be decided within so many steps."""
        if not (seeds := self._seeds(state, actions)).any():
            return True
        part, blocks = self.chain.beyond(seeds)
        holds = self._holds[blocks]
        undecided = Ending(part, can_reach(Ending(part, ~holds), holds) & ~holds)
        chance, nothing = undecided.going[:, None].astype(float), np.zeros((len(blocks), 1))
        for _ in range(steps):
            checkpoint()
            if (chance := undecided.affine(nothing, 1.0, chance)).max() <= 0.5:
                return True
        return False

    def _seeds(self, state: State, actions: Sequence[int]) -> Floats:
        return sum(
            self.chain.after_each(state, group).sum(axis=1) for group in self.chain.together(actions)
        ) + np.zeros(self.chain.size)

    def for_ever(self, state: State, actions: Sequence[int], *, timed: bool) -> tuple[Floats, Floats]:
        """By first action: P(T is finite); and if `timed`, E[T; T is finite].

        From a state outside the event, the chance is h = P h, and the other is m = h + P m.
        """
        progress("forecasting")
        chain, unit = self.chain, self.chain.unit_rounding
        seeds = self._seeds(state, actions)
        columns = np.zeros((chain.size, 3))
        if seeds.any():
            part, blocks = chain.beyond(seeds)
            holds = self._holds[blocks]
            waiting = Ending(part, ~holds)
            hopeful, may_stop = can_reach(waiting, holds), chain.gives_up[blocks] & ~holds
            sure = ~can_reach(waiting, ~hopeful | may_stop)
            chance = _totals(part, hopeful & ~sure, sure.astype(float), seeds[blocks] > 0, unit)
            steps = _totals(part, hopeful & ~holds & timed, chance * ~holds, seeds[blocks] > 0, unit)
            columns[blocks] = np.column_stack([chance, chance + steps, ~sure])
        chance, steps, doubt = chain.expectations(state, columns)[list(actions)].T
        chance, ending = np.where(doubt > 0, chance.clip(0, 1), 1), self._ends_at_once(actions)
        chance[ending] = steps[ending] = self._holds_at(state)
        return chance, steps

    def _ends_at_once(self, actions: Sequence[int]) -> Mask:
        return np.asarray(np.array(actions) == self.chain.giving_up)

    def _holds_at(self, state: State) -> float:
        return 0.0 if self._event is None else self._event.at(state)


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
