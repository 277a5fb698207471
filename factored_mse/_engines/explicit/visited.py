"""A policy on just the states that it can visit from one state, after any first action.

A good policy often visits few of the solved states. Listing those is then quicker than using an engine's blocks.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..._diagrams import Add, Ints, Mask
from ..._limits import current_budget, held_by, progress
from ..._model.listed import ListedMoves, reachable_from
from ..._model.names import State
from ..._solving.choices import Choices
from ..._solving.protocols import DecisionRule, DecisionRules, Ends
from .engine import ExplicitOperator
from .listing import RankedStates

FEWEST = 100_000
"""Where an engine's chain is worth fewer transitions than this, it is quick anyway, and serves every state."""
_FEW, _FIRST_SHARE = 500_000, 1 / 16
_A_ROUND = 500
"""One return to Python costs as much as listing this many."""
_BYTES = 100
"""For each, at the most."""


class _VisitedOperator(ExplicitOperator):
    """It has rows only for the choices that were listed. Its tables serve one state, so they are kept narrow."""

    cheap_columns = 2


@dataclass(frozen=True)
class _VisitedRules(DecisionRules):
    followed: Mask
    """The operator's rows that the policy takes. The others are first actions."""

    def reach(self, start: Add, first_action: int | None) -> Add:
        from scipy.sparse import csr_array

        choices, size = self.operator.choices(), self.blocks.size
        seeds = self.blocks.blocks_of(start.states())
        taken = self.followed.copy()
        if first_action is not None:
            taken[choices.rows(seeds, np.array([first_action]))] = True
        rows = np.flatnonzero(taken)
        by_state = csr_array((np.ones(len(rows)), (choices.cell[rows], rows)), (size, len(taken)))
        return self.blocks.diagram(reachable_from(by_state @ choices.matrix, seeds))


def on_visited_states(policy: DecisionRules, state: State, steps_left: int | None) -> DecisionRules | None:
    """Or None, if they are too many, or if the policy's own blocks are few."""
    room = policy.operator.worth_listing
    return None if room < FEWEST else _listed(policy, state, steps_left, room)


def on_few_visited_states(policy: DecisionRules, state: State, steps_left: int | None) -> DecisionRules | None:
    """The same whenever they are few, whichever engine has solved the model."""
    return _listed(policy, state, steps_left, _FEW)


def _listed(policy: DecisionRules, state: State, steps_left: int | None, room: float) -> DecisionRules | None:
    if isinstance(policy.operator.dynamics.model.moves, ListedMoves) or steps_left == 0:
        return None
    progress("listing the states that the policy visits")
    listing = _Listing(policy, state, min(room, current_budget().limit / 4 / _BYTES))
    return listing.rules(steps_left) if listing.follow(steps_left) else None


class _Listing:
    """A *choice* is a state's number times the number of distinct actions, plus that of its action."""

    def __init__(self, policy: DecisionRules, state: State, most: float) -> None:
        self._policy, self._dynamics, self._room = policy, policy.operator.dynamics, most
        self._search = self._dynamics.search(self._dynamics.only(state), self._dynamics.allowed)
        self._lanes = len(self._dynamics.distinct.actions)
        self._block = np.empty(0, dtype=np.int32)
        """The policy's, for each state."""
        self._choices, self._rows = list[NDArray[np.int64]](), list[tuple[NDArray[np.float64], Ints, Ints]]()
        self._followed = np.empty(0, dtype=np.int64)

    def follow(self, steps_left: int | None) -> bool:
        """At each step, every state that has been found so far takes that step's choice."""
        # Where one state's choices take much of the room, its successors' will not fit.
        if not self._listed(np.arange(self._lanes), 1 if steps_left == 1 else _FIRST_SHARE):
            return False
        done, last, found = 0, None, list[NDArray[np.int64]]()
        for left in itertools.repeat(None) if steps_left is None else range(steps_left - 1, 0, -1):
            if (rule := self._policy.rule(left)) is not last:
                self._followed, found, done = np.sort(np.concatenate([self._followed, *found])), [], 0
            elif done == len(self._block):
                if left is None:
                    break
                continue
            own = rule[self._block[done:]]
            number, place = own.probabilities.nonzero()
            choices = (done + number) * self._lanes + self._dynamics.distinct.numbers_of(own.actions[number, place])
            choices = choices if own.is_certain else np.unique(choices)
            if not done and len(self._followed):
                known = self._followed[self._followed.searchsorted(choices).clip(max=len(self._followed) - 1)]
                choices = choices[known != choices]
            done, last = len(self._block), rule
            found.append(choices)
            if not self._listed(choices[choices >= self._lanes]):
                return False
        self._followed = np.concatenate([self._followed, *found])
        return True

    def _listed(self, choices: NDArray[np.int64], share: float = 1) -> bool:
        """Adds their rows, if that share of the room holds them."""
        states, lanes = (numbers.astype(np.int32) for numbers in np.divmod(choices, self._lanes))
        if self._room < 0 or (rows := self._search.moves(states, lanes, share * self._room)) is None:
            return False
        self._choices.append(choices)
        self._rows.append(rows)
        blocks = self._policy.blocks.blocks_of(self._search.states(len(self._block)))
        self._block = np.concatenate([self._block, blocks])
        self._room -= len(rows[0]) + len(blocks) * self._dynamics.manager.n / 4 + _A_ROUND
        return bool((blocks >= 0).all())

    def rules(self, steps_left: int | None) -> DecisionRules:
        from scipy.sparse import csr_array

        policy, distinct = self._policy, self._dynamics.distinct
        diagram, rank = self._search.diagram()
        states, block = RankedStates(self._dynamics, diagram), np.empty_like(self._block)
        block[rank] = self._block
        listed, lengths = np.concatenate(self._choices), np.concatenate([np.diff(rows[2]) for rows in self._rows])
        chances, targets = (np.concatenate(parts) for parts in list(zip(*self._rows, strict=True))[:2])
        ends = np.append(0, lengths.cumsum()).astype(np.int32)
        cell, action = rank[listed // self._lanes], distinct.actions_of((listed % self._lanes).astype(np.int32))
        order = np.lexsort((cell, action))
        order = order[lengths[order] > 0]
        matrix = csr_array((chances, rank[targets], ends), (len(listed), states.size))[order]
        cell, action, parent = cell[order], action[order], policy.parent[block]
        rewards = policy.operator.rewards(parent[cell], action)
        choices = Choices(cell, action, rewards, matrix, distinct.actions_of(distinct.number))
        held_by(choices, 24 * matrix.nnz + 32 * len(cell))
        operator = _VisitedOperator(states, choices, policy.operator.rounding.sizes)
        rules, last = list[DecisionRule](), None
        for rule in policy.rules[:steps_left]:
            own = rules[-1] if rule is last else rule[block]
            is_new = not rules or (own is not rules[-1] and own.differs_from(rules[-1]).any())
            rules.append(own if is_new else rules[-1])
            last = rule
        own_ends = policy.ends and Ends(*(mask[parent] for mask in policy.ends))
        followed = (listed >= self._lanes) | np.isin(listed, self._followed[self._followed < self._lanes])
        return _VisitedRules(operator, states, operator.block, rules, own_ends, followed[order])
