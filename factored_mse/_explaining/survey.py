"""Explanations over many states: the experiment of Khan, Poupart and Black (ICAPS 2009)."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._diagrams import Add, Floats
from .._limits import checkpoint
from .._model.names import State
from .._rewards.components import Split
from .._solving.records import Accuracy
from .proof import BoundKind, Proof

_BINS = 5


def sample(states: Add, variables: int, size: int, seed: int) -> list[State]:
    """`size` distinct states of the set, each choice of them as likely as any other; or all, if it has no more."""
    random = np.random.default_rng(seed)
    if states.total() <= 2 * size:
        members = sorted(map(tuple, states.states().tolist()))
        return [members[i] for i in np.sort(random.permutation(len(members))[:size])]
    chosen: set[State] = set()
    while missing := size - len(chosen):  # over half of the draws are new
        checkpoint()
        chosen.update(map(tuple, states.draw(random.random((missing, variables))).tolist()))
    return sorted(chosen)


class Point(NamedTuple):
    """What is kept of one state's explanation."""

    state: State
    tied: tuple[int, ...]
    """The advice first."""
    margin: float | None
    """The best Q less the best outside the tie. None when there is nothing to prove."""
    sufficient: bool
    templates: tuple[int, ...]
    """One for each term."""
    avoided: int
    reasons: int
    """How many `why` gives, and how many facts decide the advice."""
    facts: int
    risky: bool = False
    """Whether some action risks never arriving."""

    @property
    def length(self) -> int:
        return len(self.templates)

    @staticmethod
    def of(proof: Proof, reasons: int, facts: int) -> "Point":
        evidence, decision = proof.evidence, proof.evidence.decision
        return Point(
            decision.state.values,
            decision.tied,
            None if decision.runner_up is None else decision.value - decision.threshold,
            proof.sufficient,
            tuple(evidence.standing(s.scenario, avoided=s.avoided).template for s in proof.statements),
            sum(statement.avoided for statement in proof.statements),
            reasons,
            facts,
            bool(decision.risky),
        )


class Bin(NamedTuple):
    min_margin: float
    max_margin: float
    states: int
    mean_length: float
    min_length: int
    max_length: int


@dataclass(frozen=True)
class Findings:
    accuracy: Accuracy
    steps_left: int | None
    points: list[Point]
    states: float
    """How many the points were chosen from, with `seed`."""
    everywhere: bool
    """Whether those are all states, and not only the reachable ones."""
    seed: int
    bound: BoundKind
    split: Split

    @cached_property
    def proved(self) -> list[Point]:
        """The states with an action to beat and a proof that beats it, by margin. Only these have a length."""
        return sorted((p for p in self.points if p.margin is not None and p.sufficient), key=lambda p: p.margin or 0)

    @cached_property
    def lengths(self) -> Floats:
        return np.array([point.length for point in self.proved], dtype=float)

    @cached_property
    def templates(self) -> Counter[int]:
        return Counter(template for point in self.proved for template in point.templates)

    @cached_property
    def _margins(self) -> Floats:
        return np.array([point.margin for point in self.proved], dtype=float)

    @cached_property
    def _levels(self) -> Floats:
        """The margins, with those that differ only by their errors made equal, so that noise has no rank."""
        levels = self._margins.copy()
        for i in range(1, len(levels)):
            if levels[i] - levels[i - 1] <= 4 * self.accuracy.value_error:
                levels[i] = levels[i - 1]
        return levels

    @cached_property
    def bins(self) -> list[Bin]:
        """Ranges of the margin with about as many states in each. Equal margins stay together."""
        place = (_ranks(self._levels) * _BINS // max(len(self.proved), 1)).astype(int)
        groups = ((self._margins[place == i], self.lengths[place == i]) for i in np.unique(place))
        return [
            Bin(float(m.min()), float(m.max()), len(m), float(n.mean()), int(n.min()), int(n.max())) for m, n in groups
        ]

    @cached_property
    def rank_correlation(self) -> float | None:
        """Spearman's, of length with margin. None if either is constant."""
        if len(set(self._levels)) < 2 or len(set(self.lengths)) < 2:
            return None
        return float(np.corrcoef(_ranks(self._levels), _ranks(self.lengths))[0, 1])


def _ranks(numbers: Floats) -> Floats:
    """From 1/2 to n - 1/2. Equal numbers share the mean of their ranks."""
    _, level, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    ranks: Floats = (np.cumsum(counts) - counts / 2)[level]
    return ranks
