"""Explanations over many states: the experiment of Khan, Poupart and Black (ICAPS 2009)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._diagrams import Add, Floats
from .._limits import checkpoint, progress
from .._model.facts import enough_facts
from .._model.names import State
from .._model.start import Where
from .._rewards.components import Split
from .._solving.records import Accuracy
from .._values.caveats import Caveat
from .._values.optimum import Optimum
from .._values.problem import Problem
from .evidence import Evidence
from .proof import BoundKind, Proof, minimal_proof
from .why import weigh

_BINS = 5


def survey(
    optimum: Optimum, bound: BoundKind, split: Split, steps_left: int | None, all_states: bool, most: int, seed: int
) -> "Findings":
    """Explain each state that the model's start can lead to, or a seeded sample of `most` of them."""
    problem, dynamics, points = optimum.problem, optimum.dynamics, []
    breakdown, plain, everywhere = problem.breakdown(split), problem.breakdown(), all_states or problem.start is None
    region, scope = (
        (optimum.covering(every := dynamics.manager.one), every) if everywhere else optimum.from_start(steps_left)
    )
    region.dead_ends.refuse_from(scope if everywhere else dynamics.start, steps_left)
    chosen = sample(states := scope * region.deciding(steps_left), dynamics.manager.n, most, seed)
    within = optimum.confined_to(region)
    for done, state in enumerate(chosen):
        progress(f"explaining states ({done:,} of {len(chosen):,})", done / len(chosen))
        decision = within.rank(Where.at(state, steps_left))
        reasons = weigh(within.gains(decision, plain, decision.action), decision.beaten).reasons
        facts = enough_facts(state, within.holds(decision, scope).exceptions)
        points.append(
            Surveyed.of(minimal_proof(Evidence.of(within, decision, breakdown), bound), len(reasons), len(facts))
        )
    lengths = Lengths.of(
        [(p.margin, p.length) for p in points if p.margin is not None and p.sufficient], region.accuracy.value_error
    )
    value = region.value(chosen[0], steps_left) if chosen else 0.0
    count, caveats = dynamics.count(states), optimum.caveats(region.accuracy)
    return Findings(
        problem, region.accuracy, steps_left, points, lengths, count, everywhere, seed, bound, split, value, caveats
    )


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


class Surveyed(NamedTuple):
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

    @property
    def outcome(self) -> str:
        if self.margin is not None:
            return "proved" if self.sufficient else "insufficient"
        return "only_risks" if self.risky else "all_tie" if self.tied[1:] else "one_action"

    @staticmethod
    def of(proof: Proof, reasons: int, facts: int) -> "Surveyed":
        evidence, decision = proof.evidence, proof.evidence.decision
        return Surveyed(
            decision.where.values,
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


class Lengths(NamedTuple):
    """Of the proofs at the states with an action to beat and a proof that beats it, in order of their margins."""

    margins: list[float]
    lengths: list[int]
    bins: list[Bin]
    """Ranges of the margin with about as many states in each. Equal margins stay together."""
    rank_correlation: float | None
    """Spearman's, of length with margin. None if either is constant."""

    @staticmethod
    def of(pairs: Sequence[tuple[float, int]], error: float) -> "Lengths":
        """Margins that differ only by their `error` are equal, so that noise has no rank."""
        margins, lengths = np.array(sorted(pairs, key=lambda pair: pair[0])).reshape(-1, 2).T
        levels = margins.copy()
        for i in range(1, len(levels)):
            if levels[i] - levels[i - 1] <= 4 * error:
                levels[i] = levels[i - 1]
        place = (_ranks(levels) * _BINS // max(len(levels), 1)).astype(int)
        groups = ((margins[place == i], lengths[place == i]) for i in np.unique(place))
        bins = [
            Bin(float(m.min()), float(m.max()), len(m), float(n.mean()), int(n.min()), int(n.max())) for m, n in groups
        ]
        varies = len(set(levels)) > 1 and len(set(lengths)) > 1
        correlation = float(np.corrcoef(_ranks(levels), _ranks(lengths))[0, 1]) if varies else None
        return Lengths(margins.tolist(), lengths.astype(int).tolist(), bins, correlation)


@dataclass(frozen=True)
class Findings:
    problem: Problem
    accuracy: Accuracy
    steps_left: int | None
    points: list[Surveyed]
    proved: Lengths
    states: float
    """How many the points were chosen from, with `seed`."""
    everywhere: bool
    """Whether those are all states, and not only the reachable ones."""
    seed: int
    bound: BoundKind
    split: Split
    value: float
    """The first surveyed state's."""
    caveats: tuple[Caveat, ...]

    @property
    def outcomes(self) -> dict[str, int]:
        """How many states had each. They add up to the number of points."""
        kinds = ("proved", "insufficient", "all_tie", "one_action", "only_risks")
        return dict.fromkeys(kinds, 0) | Counter(point.outcome for point in self.points)

    @property
    def templates(self) -> Counter[int]:
        return Counter(template for point in self.points if point.outcome == "proved" for template in point.templates)

    @property
    def avoided(self) -> int:
        return sum(point.avoided for point in self.points if point.outcome == "proved")

    @property
    def some_tie(self) -> int:
        return sum(len(point.tied) > 1 for point in self.points)

    @property
    def amounts(self) -> dict[str, list[int]]:
        """For each state, the reasons that `why` gives, if it has a rival; and the facts that decide."""
        reasons = [point.reasons for point in self.points if point.margin is not None]
        return {"reasons": reasons, "facts": [point.facts for point in self.points]}


def _ranks(numbers: Floats) -> Floats:
    """From 1/2 to n - 1/2. Equal numbers share the mean of their ranks."""
    _, level, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    ranks: Floats = (np.cumsum(counts) - counts / 2)[level]
    return ranks
