"""The minimal sufficient explanation (Khan, Poupart and Black, ICAPS 2009), and its tight variant.

    bound = sum over stated scenarios of leaf * f  +  sum over the others of floor * f

The paper's floor is the component's smallest leaf. The tight floor is its smallest unstated leaf.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, get_args

import numpy as np

from .._diagrams import EPSILON, Floats, Ints
from .._errors import InputError, quoted, suggestion
from .._limits import checkpoint
from .evidence import Evidence

BoundKind = Literal["paper", "tight"]


class Statement(NamedTuple):
    scenario: int
    gain: float
    """What it adds to the bound."""
    floor: float
    """The floor that a visit is counted above; for something avoided, the next leaf up, to which it lifts the floor."""
    avoided: bool = False


@dataclass(frozen=True)
class Proof:
    evidence: Evidence
    kind: BoundKind
    statements: tuple[Statement, ...]
    """The strongest first."""
    shortened_from: "Proof | None" = None

    @property
    def whole(self) -> "Proof":
        return self.shortened_from or self

    @property
    def scenarios(self) -> list[int]:
        return [statement.scenario for statement in self.statements]

    @cached_property
    def base(self) -> float:
        """The bound with nothing stated."""
        return float(self.evidence.components.floors @ self.evidence.masses)

    @cached_property
    def _floors(self) -> Floats:
        """By component, after any lifting."""
        components = self.evidence.components
        floors: Floats = components.floors.copy()
        for statement in self.statements:
            c = components.owner[statement.scenario]
            floors[c] = max(floors[c], statement.floor)
        return floors

    def floor_beside(self, scenario: int) -> float:
        """What the unstated scenarios of its component are counted at."""
        return float(self._floors[self.evidence.components.owner[scenario]])

    @cached_property
    def counted_at(self) -> Floats:
        """For each scenario, its leaf if it is stated, and else the floor."""
        components = self.evidence.components
        counted: Floats = self._floors[components.owner]
        counted[self.scenarios] = components.leaves[self.scenarios]
        return counted

    @cached_property
    def earned(self) -> Floats:
        """Each scenario's part of the bound."""
        earned: Floats = self.counted_at * self.evidence.frequency[self.evidence.decision.action]
        return earned

    @property
    def bound(self) -> float:
        return self._bound_and_error[0]

    @property
    def bound_error(self) -> float:
        return self._bound_and_error[1]

    @cached_property
    def _bound_and_error(self) -> tuple[float, float]:
        """Summed around each component's usual leaf, so that neither a huge floor nor a huge offset drowns it."""
        evidence, advice = self.evidence, self.evidence.decision.action
        usual, frequency = evidence.usual_leaves, evidence.frequency[advice]
        stakes = self.counted_at - usual[evidence.components.owner]
        error = evidence.sum_error(stakes, frequency, evidence.frequency_error[advice])
        error += 4 * EPSILON * float(np.abs(usual) @ evidence.masses)
        return float(usual @ evidence.masses + stakes @ frequency), error

    def lead_over(self, actions: list[int]) -> float:
        """By how much the bound is proved to exceed each of their Qs. It is negative if it is not."""
        return self.bound - self.bound_error - max(map(self.evidence.decision.at_most, actions), default=-np.inf)

    def beats(self, action: int) -> bool:
        return self.lead_over([action]) > 0

    @cached_property
    def lead(self) -> float:
        return self.lead_over(self.evidence.decision.beaten)

    @property
    def sufficient(self) -> bool:
        return self.lead > 0

    @property
    def optimal(self) -> bool:
        decision = self.evidence.decision
        return self.sufficient and len(decision.tied) == 1 and not decision.open_rivals

    def carries_over_to(self, action: int) -> bool:
        """Whether a tied action is so near that the same bound puts it above the rest."""
        decision = self.evidence.decision
        return self.lead > max(0.0, decision.at_most(decision.action) - decision.at_least(action))


def minimal_proof(evidence: Evidence, kind: BoundKind) -> Proof:
    """The fewest statements that are sufficient. If none are, all that gain anything."""
    if kind not in get_args(BoundKind):
        raise InputError(f"there is no bound {quoted(kind)}{suggestion(kind, get_args(BoundKind))}")
    paper = _largest_gains(evidence, kind)
    if kind == "paper" or not paper.statements:
        return paper
    knapsack = _Knapsack(evidence, len(paper.statements))
    for length in range(1, len(paper.statements) + 1):
        if knapsack.proof(choices := knapsack.best(length)).sufficient:
            return knapsack.proof(knapsack.preferring_penalties(choices))
    return paper


def shortened(proof: Proof, length: int) -> Proof:
    """The highest bound that at most `length` statements can give."""
    if length >= len(proof.statements):
        return proof
    if proof.kind == "paper":
        return replace(proof, statements=proof.statements[:length], shortened_from=proof)
    knapsack = _Knapsack(proof.evidence, length)
    return replace(knapsack.proof(knapsack.best(length)), shortened_from=proof)


def _largest_gains(evidence: Evidence, kind: BoundKind) -> Proof:
    """Stating a scenario gains f * (leaf - floor) whatever else is stated, so the largest gains first is exact.

    We state everything, and then leave out the least gains for as long as the lead lasts.
    """
    if (nothing := Proof(evidence, kind, ())).sufficient:
        return nothing
    components, advice = evidence.components, evidence.decision.action
    leaves, floors, usual = (
        components.leaves,
        *(x[components.owner] for x in (components.floors, evidence.usual_leaves)),
    )
    gains = evidence.frequency[advice] * (leaves - floors)
    errors = evidence.frequency_error[advice] + 4 * EPSILON * evidence.frequency[advice]
    costs_to_omit = gains + errors * (np.abs(floors - usual) - np.abs(leaves - usual))
    order = np.argsort(-costs_to_omit, kind="stable")[: np.count_nonzero(costs_to_omit > 0)]
    everything = Proof(evidence, kind, _visits(evidence, order.tolist()))
    if not everything.sufficient:
        return replace(everything, statements=tuple(s for s in everything.statements if s.gain > 0))
    omitted = np.count_nonzero(np.cumsum(costs_to_omit[order[::-1]]) < everything.lead)
    return replace(everything, statements=everything.statements[: len(order) - omitted])


def _visits(evidence: Evidence, scenarios: list[int], floor: float | None = None) -> tuple[Statement, ...]:
    components, frequency = evidence.components, evidence.frequency[evidence.decision.action]
    floors = components.floors[components.owner[scenarios]] if floor is None else np.full(len(scenarios), floor)
    gains = frequency[scenarios] * (components.leaves[scenarios] - floors)
    return tuple(map(Statement, scenarios, gains.tolist(), floors.tolist()))


Choice = tuple[int, int]
"""For one component, how many statements it gets (k), and how many of those are its worst scenarios (j)."""


def _takes(tables: list[Floats], most: int) -> list[Ints]:
    """For each component and n, how many of the best n statements about it and the ones before it are about it."""
    best, takes = np.zeros(most + 1), []
    for gains in tables:
        checkpoint()
        options = np.full((min(len(gains), most + 1), most + 1), -np.inf)
        for k, gain in enumerate(gains[: most + 1].max(axis=1)):
            options[k, k:] = best[: most + 1 - k] + gain
        takes.append(options.argmax(axis=0))
        best = options.max(axis=0)
    return takes


class _Knapsack:
    """Within a component, the best k statements are its j worst scenarios and the k - j largest gains over the next."""

    def __init__(self, evidence: Evidence, most: int) -> None:
        self.evidence = evidence
        self.gains = [self._gains(c, most) for c in range(len(evidence.components.parts))]
        self._takes = _takes(self.gains, most)
        self._equal_within = evidence.decision.accuracy.value_error + evidence.split_error

    def _component(self, c: int) -> tuple[int, Floats, Floats, Floats]:
        """Its first scenario, leaves and frequencies, and what stating each as the worst one left gains."""
        evidence = self.evidence
        first, end = evidence.components.first[c : c + 2].tolist()
        leaves = evidence.components.leaves[first:end]
        frequency = evidence.frequency[evidence.decision.action, first:end]
        return first, leaves, frequency, np.diff(leaves) * np.maximum(evidence.masses[c] - np.cumsum(frequency[:-1]), 0)

    def _gains(self, c: int, most: int) -> Floats:
        """By k and j: minus what is lost by counting the unstated scenarios at the floor."""
        _, leaves, frequency, _ = self._component(c)
        count = min(most, len(leaves) - 1) + 1
        gains = np.full((count, count), -np.inf)
        for j in range(count):
            unstated = np.cumsum(np.sort(frequency[j:] * (leaves[j:] - leaves[j])))
            gains[j:, j] = -unstated[::-1][: count - j]
        return gains

    def best(self, length: int) -> list[Choice]:
        return self._choices(self.gains, self._takes, length)

    def _choices(self, tables: list[Floats], takes: list[Ints], length: int) -> list[Choice]:
        """Among equal gains, the fewest of the worst scenarios."""
        choices = []
        for gains, take in zip(tables[::-1], takes[::-1], strict=True):
            k = int(take[length])
            choices.append((k, int(np.flatnonzero(gains[k] >= gains[k].max() - self._equal_within)[0])))
            length -= k
        return choices[::-1]

    def preferring_penalties(self, choices: list[Choice]) -> list[Choice]:
        """At the same length, state more scenarios of negative leaf wherever the proof still stands."""
        penalties = [int((part.leaves[:-1] < 0).sum()) for part in self.evidence.components.parts]
        for c, most in enumerate(penalties):
            k, least = choices[c]
            for j in range(min(k, most), least, -1):
                if self.proof(other := [*choices[:c], (k, j), *choices[c + 1 :]]).sufficient:
                    choices = other
                    break
        if any(j and most for (_, j), most in zip(choices, penalties, strict=True)):
            return choices
        # None is stated yet. Try the best choice that must state one, for each component in turn.
        length = sum(k for k, _ in choices)
        for c in np.flatnonzero(penalties).tolist():
            tables = [*self.gains[:c], self.gains[c].copy(), *self.gains[c + 1 :]]
            tables[c][:, 0] = -np.inf
            if self.proof(other := self._choices(tables, _takes(tables, length), length)).sufficient:
                return other
        return choices

    def proof(self, choices: list[Choice]) -> Proof:
        statements: list[Statement] = []
        for c, (k, j) in enumerate(choices):
            if k:
                first, leaves, frequency, raising = self._component(c)
                statements += (Statement(first + i, float(raising[i]), float(leaves[i + 1]), True) for i in range(j))
                largest = np.argsort(frequency[j + 1 :] * (leaves[j] - leaves[j + 1 :]), kind="stable")[: k - j]
                statements += _visits(self.evidence, (first + j + 1 + largest).tolist(), leaves[j])
        return Proof(self.evidence, "tight", tuple(sorted(statements, key=lambda statement: -statement.gain)))
