"""What an engine supplies. Stopping, extrapolation, error bounds and frequencies are written once, over these.

An engine solves on a set of states that no allowed action leaves, and divides it into numbered *blocks*. A vector has
a number for each block. One backup may give the states of a block different numbers, so its result has a number for
each *cell*, a finer division. Where each block is a single state, cells and blocks are the same.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._diagrams import Add, Floats, Integers, Ints, Mask
from .._model.dynamics import Dynamics
from .choices import Choices
from .rounding import Rounding

Entry = TypeVar("Entry", bound=np.generic)
_ONES = np.broadcast_to(1.0, (2**40, 1))
"""It takes no memory."""


class Blocks(Protocol):
    """A way to number states. Its diagrams belong to the manager of the dynamics."""

    @property
    def size(self) -> int: ...

    def block_of(self, state: Sequence[int], /) -> int:
        """The state's block, or -1."""

    def blocks_of(self, states: Ints, /) -> Ints:
        """The same for a state in each row."""

    def diagram(self, values: ArrayLike, /) -> Add:
        """The function with these values on the blocks, and 0 outside."""

    def refined(self, functions: Sequence[Add], /) -> tuple["Blocks", Ints, Floats]:
        """Split until each function is constant. Also gives each new block's old one, and its values."""


@dataclass(frozen=True, eq=False)
class DecisionRule:
    """In block b, take `actions[b, i]` with `probabilities[b, i]`."""

    actions: Integers
    probabilities: Floats

    @staticmethod
    def certain(actions: Integers) -> "DecisionRule":
        return DecisionRule(actions[:, None], _ONES[: len(actions)])

    @property
    def is_certain(self) -> bool:
        """Whether it was made by `certain`."""
        return not any(self.probabilities.strides)

    def differs_from(self, other: "DecisionRule") -> Mask:
        if self.actions.shape != other.actions.shape:
            return np.ones(len(self.actions), dtype=bool)
        if self.is_certain and other.is_certain:
            return np.asarray(self.actions[:, 0] != other.actions[:, 0])
        blocks: Mask = ((self.actions != other.actions) | (self.probabilities != other.probabilities)).any(axis=1)
        return blocks

    def __getitem__(self, blocks: Ints) -> "DecisionRule":
        if self.is_certain:
            return DecisionRule.certain(self.actions[blocks, 0])
        return DecisionRule(self.actions[blocks], self.probabilities[blocks])


class Ends(NamedTuple):
    """For each of an operator's blocks, whether a run ends there, and whether that is at the goal."""

    ended: Mask
    arrived: Mask


@dataclass(frozen=True)
class DecisionRules:
    """Decision rules on blocks that refine those of an operator."""

    operator: "Operator"
    blocks: Blocks
    parent: Ints
    """For each of our blocks, the operator's block that holds it."""
    rules: Sequence[DecisionRule]
    """The rule for t steps left is at t - 1. The last also serves for all later t, and without a horizon."""
    ends: Ends | None
    """None if the model has no goal."""

    def rule(self, steps_left: int | None) -> DecisionRule:
        return self.rules[-1 if steps_left is None else min(steps_left, len(self.rules)) - 1]

    @property
    def actions(self) -> int:
        return len(self.operator.dynamics.model.names.actions)

    @cached_property
    def used(self) -> NDArray[np.bool_]:
        """By block and action: whether any rule may take it."""
        used = np.zeros((self.blocks.size, self.actions), dtype=bool)
        for rule in set(self.rules):
            blocks, choices = np.nonzero(rule.probabilities)
            used[blocks, rule.actions[blocks, choices]] = True
        if self.ends:
            used[self.ends.ended[self.parent]] = False
        return used

    def reach(self, start: Add, first_action: int | None) -> Add:
        """The states that its rules can lead to from these, after this first action."""
        dynamics = self.operator.dynamics
        taken_in = [self.blocks.diagram(used) for used in self.used.T]
        taken_in = [where * allowed for where, allowed in zip(taken_in, dynamics.allowed, strict=True)]
        if first_action is not None:
            taken_in[first_action] |= start
        return dynamics.reachable(start, taken_in)

    def has_ended(self, state: Sequence[int]) -> bool:
        return bool(self.ends and self.ends.ended[self.parent[self.blocks.block_of(state)]])

    def choice(self, state: Sequence[int], steps_left: int | None) -> Floats:
        """The probability of each action."""
        rule, block = self.rule(steps_left), self.blocks.block_of(state)
        return np.bincount(rule.actions[block], rule.probabilities[block], self.actions).astype(float)


class Chain(Protocol):
    """The matrix P of one decision rule, between blocks."""

    @property
    def is_listed(self) -> bool:
        """Whether its `equations` are at hand, and have no helpers."""

    def affine(self, b: Floats, discount: float, x: Floats, /) -> Floats:
        """b + discount * P x, for each column."""

    def spread(self, d: Floats, /) -> Floats:
        """P'd: where a distribution goes in one step. It is a vector, or has a column for each of several."""

    def reached_from(self, seeds: Ints, /) -> tuple["Chain", Ints]:
        """The chain on some blocks, ascending, that include all that the seeds can lead to, and lead to no others."""

    def equations(self, most: int, /) -> tuple[Any, int] | None:
        """A square sparse matrix, and the number n of blocks; or None, if it would have over `most` entries.

        Its first n rows give P x. They may read helper unknowns after the n of x, which the later rows define.
        """


class Transitions(Protocol):
    """The probability of each block after each allowed action."""

    @property
    def blocks(self) -> Blocks: ...

    @property
    def depth(self) -> int:
        """An expectation of x is off by at most this many roundings of the expectation of |x|."""

    @property
    def cheap_columns(self) -> int:
        """How many columns a policy's chain can carry for about the cost of a solve."""

    def expectations(self, state: Sequence[int], columns: Floats, /) -> Floats:
        """The expectation of each column after each action, at one state: actions by columns."""

    def after(self, state: Sequence[int], choice: Floats, /) -> Floats:
        """The distribution over blocks after one action, drawn by `choice`."""

    def following(self, rule: DecisionRule, /) -> Chain:
        """Where the states of a block move differently, any one of them stands for it."""


class Lumping(NamedTuple):
    """Blocks whose states all move to each block with the same probability, under a policy's actions."""

    transitions: Transitions
    policy_block: Ints
    """For each block, one of the policy's that has its decisions and its rewards."""


class Operator(Protocol):
    """The Bellman operator: (T v)(s) = max over allowed a of reward(s) - cost_a(s) + discount * E[v(s') | s,a]."""

    @property
    def dynamics(self) -> Dynamics: ...

    @property
    def states(self) -> Add: ...

    @property
    def transitions(self) -> Transitions: ...

    @property
    def blocks(self) -> Blocks: ...

    @property
    def cells(self) -> Blocks: ...

    @property
    def block(self) -> Ints:
        """The block of each cell."""

    @property
    def rounding(self) -> Rounding: ...

    @property
    def ends(self) -> Ends | None:
        """None if the model has no goal."""

    @property
    def statistics(self) -> dict[str, int]:
        """The "nodes" that tell its blocks apart, and the "circuit_terms" that one backup multiplies."""

    @property
    def worth_listing(self) -> float:
        """How many transitions between single states can be listed and followed sooner than a policy's chain."""

    def choices(self) -> Choices:
        """Every allowed choice of every cell, for a goal problem. Its matrix may only know how to multiply."""

    def last_rewards(self) -> Floats:
        """reward(s) in each block."""

    def rewards(self, blocks: Ints, actions: Integers, /) -> Floats:
        """reward(s) - cost_a(s), or -inf where forbidden. The two arrays broadcast together."""

    def maximum(self, values: Floats, /) -> Floats:
        """T v in each cell."""

    def greedy(self, values: Floats, tolerance: float, /) -> tuple[Floats, Integers]:
        """The same; and in each cell, the first action whose Q is within `tolerance` of the best."""

    def q_of(self, action: int, values: Floats, /) -> Floats:
        """One action's Q in each cell."""

    def by_block(self, by_cell: NDArray[Entry], /) -> NDArray[Entry]:
        """The entry of the cell that stands for each block in `Transitions.following`."""

    def lumped(self, policy: DecisionRules, functions: Sequence[Add], /) -> tuple[Lumping, Floats]:
        """All the states, in blocks on which the functions are constant; and their values, by block and function."""

    def visited(self, policy: DecisionRules, start: Add, first_action: int | None, /) -> Lumping:
        """Single states, among them all that the policy can visit from `start` after this first action."""


def end_values(operator: Operator) -> Floats:
    """What a run earns once it has ended, in each block where it does; and 0 in the others."""
    (at_goal, stuck), ends = operator.dynamics.model.end_values, operator.ends
    return np.zeros(operator.blocks.size) if ends is None else np.where(ends.arrived, at_goal, stuck * ends.ended)


def backed_up(operator: Operator, values: Floats) -> Floats:
    """T v. Where no action is allowed and yet the run does not end, it is 0, and no answer depends on that."""
    return with_idle_cells(operator, operator.maximum(values))


def with_idle_cells(operator: Operator, best: Floats) -> Floats:
    """Fills in, in place, the cells that allow no action."""
    if best.min() == -np.inf:
        idle = best == -np.inf
        best[idle] = end_values(operator)[operator.block[idle]] if any(operator.dynamics.model.end_values) else 0
    return best


class Held(NamedTuple):
    """The result of a backup, as a vector on the blocks that the engine now has."""

    values: Floats
    parent: Ints | None
    """The old block of each, if they have changed."""
    merge_error: float
    """The most by which the cells that share a block differed."""


class Engine(Protocol):
    """One solve's source of operators. It is made from the dynamics and a diagram of labels.

    The states to solve are those with a nonzero label, and states with different labels get different blocks.
    """

    @property
    def name(self) -> str: ...

    @property
    def operator(self) -> Operator: ...

    def hold(self, by_cell: Floats, /) -> Held:
        """Make these values a vector, replacing `operator` by one on finer blocks if that is needed."""
