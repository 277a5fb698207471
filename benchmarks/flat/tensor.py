"""Transitions that are never listed: an expectation contracts the tensor of values with the CPTs."""

from collections.abc import Iterator, Sequence

import numpy as np

from factored_mse._diagrams import Floats, Ints
from factored_mse._limits import checkpoint, held_by
from factored_mse._model.listed import Matrix
from factored_mse._solving.protocols import DecisionRule

from .contraction import Contractions, Plan
from .enumeration import Enumeration
from .sparse import SparseTransitions
from .successors import Batch, Successors

_PAIRWISE_DEPTH = 48
"""numpy sums a row in pairs, above runs of 16, so that no term meets more roundings than this."""


class TensorTransitions:
    """The tensor spans all states. Those that are not listed hold 0, and no allowed action leads to them."""

    cheap_columns = 2

    def __init__(self, states: Enumeration, successors: Successors, plan: Plan) -> None:
        held_by(self, min(plan.memory, 2**62))
        self.blocks, self.successors, self._contractions = states, successors, Contractions(plan)
        self.shape = plan.shape if states.whole else (states.size,)
        self.terms, self.depth = plan.work, max(sum(plan.shape), len(plan.shape) + _PAIRWISE_DEPTH)
        self._full = plan.shape

    def by_action(self, values: Floats) -> Iterator[tuple[int, Floats]]:
        """Each action with E[values(s') | s, a], which broadcasts to `shape`."""
        for action, tensor in self._contractions.expectations(self._tensor(values)):
            yield action, tensor if self.blocks.whole else self._listed(tensor)

    def expectations(self, state: Sequence[int], columns: Floats) -> Floats:
        return np.array([np.multiply(columns[to].T, p, order="C").sum(axis=1) for to, p in self._rows(state)])

    def after(self, state: Sequence[int], choice: Floats) -> Floats:
        distribution = np.zeros(self.blocks.size)
        for chance, (to, probabilities) in zip(choice, self._rows(state), strict=True):
            distribution[to] += chance * probabilities
        return distribution

    def following(self, rule: DecisionRule) -> "_TensorChain":
        chances = {a: (rule.probabilities * (rule.actions == a)).sum(axis=1) for a in np.unique(rule.actions).tolist()}
        return _TensorChain(self, chances)

    def spread(self, by_action: dict[int, Floats]) -> Floats:
        """Where the weights go, each after its action."""
        return self._listed(self._contractions.spread({a: self._tensor(weights) for a, weights in by_action.items()}))

    def _tensor(self, values: Floats) -> Floats:
        if self.blocks.whole:
            return values.reshape(self._full)
        tensor = np.zeros(self._full)
        tensor.reshape(-1)[self.blocks.codes[0]] = values
        return tensor

    def _listed(self, tensor: Floats) -> Floats:
        values = np.broadcast_to(tensor, self._full).reshape(-1)
        return values if self.blocks.whole else values[self.blocks.codes[0]]

    def _rows(self, state: Sequence[int]) -> Iterator[tuple[Ints, Floats]]:
        """For each action, the next states and their probabilities."""
        batch = Batch(self.blocks.packing, self.blocks.packing.pack(np.array([state], dtype=np.int32)))
        for cpts, allowed in zip(self.successors.cpts, self.successors.allowed, strict=True):
            _, codes, probabilities = batch.successors(cpts, allowed)
            yield self.blocks.numbers(codes), probabilities


class _TensorChain:
    def __init__(self, transitions: TensorTransitions, chances: dict[int, Floats]) -> None:
        self._transitions, self._chances = transitions, chances

    def affine(self, b: Floats, discount: float, x: Floats) -> Floats:
        shape = self._transitions.shape
        futures = np.zeros((x.shape[1], *shape))
        for total, column in zip(futures, x.T, strict=True):
            checkpoint()
            for action, future in self._transitions.by_action(np.ascontiguousarray(column)):
                if action in self._chances:
                    total += self._chances[action].reshape(shape) * future
        return b + discount * futures.reshape(len(futures), len(b)).T

    def spread(self, d: Floats) -> Floats:
        return self._transitions.spread({action: chance * d for action, chance in self._chances.items()})

    def reached_from(self, seeds: Ints) -> tuple["_TensorChain", Ints]:
        """A contraction cannot leave states out."""
        return self, np.arange(self._transitions.blocks.size, dtype=np.int32)

    def equations(self, most: int) -> tuple[Matrix, int] | None:
        from scipy.sparse import diags_array

        states, successors = self._transitions.blocks, self._transitions.successors
        if successors.mean_count(states.states) * states.size > most:
            return None
        stacked, size = SparseTransitions(states, successors).stacked, states.size
        parts = (diags_array(chance) @ stacked[a * size : (a + 1) * size] for a, chance in self._chances.items())
        return sum(parts, next(parts)), size
