"""The Bellman operator on listed choices."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..._diagrams import Add, Floats, Integers, Ints
from ..._limits import checkpoint, progress
from ..._model.dynamics import Dynamics
from ..._model.listed import Matrix
from ..._solving.choices import Choices, MatrixChain, first_rows, greatest
from ..._solving.ends import WithEnds
from ..._solving.protocols import DecisionRule, DecisionRules, Entry, Held, Lumping
from ..._solving.rounding import RewardSizes, Rounding, largest_entry
from .listing import RankedStates, listed_choices


class ExplicitEngine:
    """Actions that do and cost the same share their rows."""

    name, merges_actions = "explicit", True

    def __init__(self, dynamics: Dynamics, labels: Add) -> None:
        progress("listing the states and their choices")
        states = RankedStates(dynamics, labels.minimum(1))
        self.operator = ExplicitOperator(states, listed_choices(states, merged=self.merges_actions))

    def hold(self, by_cell: Floats) -> Held:
        return Held(by_cell, None, 0.0)


class FlatEngine(ExplicitEngine):
    """The same with no reduction: each action has its own rows."""

    name, merges_actions = "flat", False


class ExplicitOperator(WithEnds):
    """It is its own `Transitions`."""

    cheap_columns = 24

    def __init__(self, states: RankedStates, choices: Choices, sizes: RewardSizes | None = None) -> None:
        self.blocks = self.cells = states
        self.dynamics, self.states, self.block = states.dynamics, states.states, np.arange(states.size, dtype=np.int32)
        model, self.transitions, self._choices = self.dynamics.model, self, choices
        matrix = self._choices.matrix
        longest = int(np.diff(matrix.indptr).max(initial=0))
        self.depth = longest + min(2 * longest, self.dynamics.manager.n)
        self.rounding = Rounding(sizes or self._sizes(), model.timing.discount, self.depth)
        self.worth_listing = matrix.nnz / 16

    def _sizes(self) -> RewardSizes:
        reward, best = self._choices.reward, greatest(self._choices.cell, self._choices.reward, self.blocks.size)
        sizes = RewardSizes.of(self.dynamics.model, self.last_rewards(), [best])
        smallest = float(np.abs(reward).min(initial=1, where=reward != 0))
        return replace(sizes, largest=max(sizes.largest, largest_entry(reward)), smallest=smallest)

    @property
    def statistics(self) -> dict[str, int]:
        return {"nodes": self.states.size(), "circuit_terms": int(self._choices.matrix.nnz)}

    def choices(self) -> Choices:
        return self._choices

    def last_rewards(self) -> Floats:
        return self.blocks.total(self.dynamics.model.reward)

    def rewards(self, blocks: Ints, actions: Integers) -> Floats:
        rows = self._choices.rows(blocks, actions)
        rewards = np.full(rows.shape, -np.inf)
        rewards[rows >= 0] = self._choices.reward[rows[rows >= 0]]
        return rewards

    def maximum(self, values: Floats) -> Floats:
        return greatest(self._choices.cell, self._q(values), self.blocks.size)

    def greedy(self, values: Floats, tolerance: float) -> tuple[Floats, Ints]:
        q, state, size = self._q(values), self._choices.cell, self.blocks.size
        rows = first_rows(state, q >= ((best := greatest(state, q, size)) - tolerance)[state], size)
        return best, np.append(self._choices.action, np.int32(0))[rows]

    def q_of(self, action: int, values: Floats) -> Floats:
        choices, rows, q = self._choices, self._choices.of(action), np.full(self.blocks.size, -np.inf)
        q[choices.cell[rows]] = choices.reward[rows] + choices.matrix[rows] @ (self.rounding.discount * values)
        return q

    def by_block(self, by_cell: NDArray[Entry]) -> NDArray[Entry]:
        return by_cell

    def lumped(self, policy: DecisionRules, functions: Sequence[Add]) -> tuple[Lumping, Floats]:
        return Lumping(self, self.block), self.blocks.refined(functions)[2]

    def visited(self, policy: DecisionRules, start: Add, first_action: int | None) -> Lumping:
        return Lumping(self, self.block)

    def expectations(self, state: Sequence[int], columns: Floats) -> Floats:
        result: Floats = self._at(state) @ columns
        return result

    def after(self, state: Sequence[int], choice: Floats) -> Floats:
        result: Floats = choice @ self._at(state)
        return result

    def following(self, rule: DecisionRule) -> MatrixChain:
        return MatrixChain(self._mixed(self._choices.taken(rule.actions), rule.probabilities))

    def _at(self, state: Sequence[int]) -> Matrix:
        """A row for each action."""
        rows, allowed = np.full((len(self.dynamics.allowed), 1), -1), self._choices.at(self.blocks.block_of(state))
        rows[list(allowed), 0] = list(allowed.values())
        return self._mixed(rows, np.ones(rows.shape))

    def _mixed(self, rows: NDArray[np.intp], weights: Floats) -> Matrix:
        from scipy.sparse import csr_array

        taken, matrix = (rows >= 0) & (weights > 0), self._choices.matrix
        ends, picked = np.append(0, taken.sum(axis=1).cumsum()).astype(np.int32), rows[taken].astype(np.int32)
        if rows.shape[1] == 1 and (weights[taken] == 1).all():
            some = matrix[picked]
            return csr_array((some.data, some.indices, some.indptr[ends]), shape=(len(rows), matrix.shape[1]))
        return csr_array((weights[taken], picked, ends), shape=(len(rows), matrix.shape[0])) @ matrix

    def _q(self, values: Floats) -> Floats:
        checkpoint()
        q: Floats = self._choices.matrix @ (self.rounding.discount * values)
        q += self._choices.reward
        return q
