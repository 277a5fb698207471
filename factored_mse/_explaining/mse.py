"""The minimal sufficient explanation (Khan, Poupart and Black, ICAPS 2009), and its tight variant.

    bound = sum over stated scenarios of leaf * f  +  sum over the others of floor * f

The paper's floor is the component's smallest leaf. The tight floor is its smallest unstated leaf.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, get_args

import numpy as np

from .._diagrams import Floats, Ints
from .._errors import InputError, quoted, suggestion
from .._limits import checkpoint
from .evidence import Evidence

BoundKind = Literal["paper", "tight"]


class Statement(NamedTuple):
    scenario: int
    gain: float
    """What it adds to the bound."""
    error: float
    floor: float
    """The floor that a visit is counted above; for something avoided, the next leaf up, to which it lifts the floor."""
    avoided: bool = False


@dataclass(frozen=True)
class Proof:
    evidence: Evidence
    kind: BoundKind
    statements: tuple[Statement, ...]
    """The strongest first."""

    @cached_property
    def base(self) -> float:
        """The bound with nothing stated."""
        return float(self.evidence.components.floors @ self.evidence.masses)

    @cached_property
    def bound(self) -> float:
        return self.base + sum(statement.gain for statement in self.statements)

    @cached_property
    def margin(self) -> float:
        """The numerical error of the bound and of a Q together."""
        return self.evidence.slack + self.evidence.decision.values.error + sum(s.error for s in self.statements)

    def beats(self, action: int) -> bool:
        return self.bound > self.evidence.decision.q[action] + self.margin

    @property
    def sufficient(self) -> bool:
        decision = self.evidence.decision
        return decision.runner_up is None or self.bound > decision.threshold + self.margin

    @property
    def optimal(self) -> bool:
        return self.sufficient and len(self.evidence.decision.tied) == 1

    def carries_over_to(self, action: int) -> bool:
        """Whether a tied action is so near that the same bound puts it above the rest."""
        decision = self.evidence.decision
        shortfall = max(0.0, decision.q[decision.action] - decision.q[action]) + 2 * decision.values.error
        return decision.runner_up is None or self.bound - shortfall > decision.threshold + self.margin


def minimal_proof(evidence: Evidence, kind: BoundKind) -> Proof:
    """The fewest statements that are sufficient. If none are, all that gain anything."""
    if kind not in get_args(BoundKind):
        raise InputError(f"there is no bound {quoted(kind)}{suggestion(kind, get_args(BoundKind))}")
    nothing = Proof(evidence, kind, ())
    if nothing.sufficient:
        return nothing
    scenarios, gains, errors = _by_gain(evidence)
    enough = np.cumsum(gains - errors) > evidence.decision.threshold + nothing.margin - nothing.base
    paper = Proof(evidence, kind, _visits(evidence, scenarios[: enough.argmax() + 1 if enough.any() else None]))
    if kind == "paper":
        return paper
    knapsack = _Knapsack(evidence, len(paper.statements))
    for length in range(1, len(paper.statements) + 1):
        if knapsack.proof(choices := knapsack.best(length)).sufficient:
            return knapsack.proof(knapsack.preferring_penalties(choices))
    return paper


def best_of_length(proof: Proof, length: int) -> Proof:
    """The highest bound that at most `length` statements can give."""
    if length >= len(proof.statements):
        return proof
    if proof.kind == "paper":
        return Proof(proof.evidence, proof.kind, proof.statements[:length])
    knapsack = _Knapsack(proof.evidence, length)
    return knapsack.proof(knapsack.best(length))


def _by_gain(evidence: Evidence) -> tuple[list[int], Floats, Floats]:
    """Stating a scenario gains f * (leaf - floor) whatever else is stated, so the largest gains first is exact."""
    components = evidence.components
    stakes = components.leaves - components.floors[components.owner]
    gains, errors = evidence.frequency[evidence.decision.action] * stakes, evidence.error * stakes
    order = np.argsort(errors - gains, kind="stable")[: np.count_nonzero(gains > errors)]
    return order.tolist(), gains[order], errors[order]


def _visits(evidence: Evidence, scenarios: list[int], floor: float | None = None) -> tuple[Statement, ...]:
    components, frequency = evidence.components, evidence.frequency[evidence.decision.action]
    floors = components.floors[components.owner[scenarios]] if floor is None else np.full(len(scenarios), floor)
    stakes = components.leaves[scenarios] - floors
    columns = (frequency[scenarios] * stakes, evidence.error[scenarios] * stakes, floors)
    return tuple(map(Statement, scenarios, *(column.tolist() for column in columns)))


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

    def _component(self, c: int) -> tuple[int, Floats, Floats, Floats]:
        """Its first scenario, leaves and frequencies, and what stating each as the worst one left gains."""
        evidence = self.evidence
        first, end = evidence.components.first[c : c + 2].tolist()
        leaves, frequency = (
            evidence.components.leaves[first:end],
            evidence.frequency[evidence.decision.action, first:end],
        )
        return first, leaves, frequency, np.diff(leaves) * np.maximum(evidence.masses[c] - np.cumsum(frequency[:-1]), 0)

    def _gains(self, c: int, most: int) -> Floats:
        """By k and j."""
        _, leaves, frequency, raising = self._component(c)
        count = min(most, len(leaves) - 1) + 1
        gains = np.full((count, count), -np.inf)
        for j in range(count):
            largest = np.sort(frequency[j + 1 :] * (leaves[j + 1 :] - leaves[j]))[::-1][: count - 1 - j]
            gains[j:, j] = raising[:j].sum() + np.concatenate([[0], np.cumsum(largest)])
        return gains

    def best(self, length: int) -> list[Choice]:
        return self._choices(self.gains, self._takes, length)

    def _choices(self, tables: list[Floats], takes: list[Ints], length: int) -> list[Choice]:
        """Among equal gains, the fewest of the worst scenarios."""
        choices = []
        for gains, take in zip(tables[::-1], takes[::-1], strict=True):
            k = int(take[length])
            choices.append((k, int(np.flatnonzero(gains[k] >= gains[k].max() - self.evidence.slack)[0])))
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
                errors = self.evidence.error[first : first + j] * (leaves[j] - leaves[:j])
                statements += (
                    Statement(first + i, float(raising[i]), float(errors[i]), float(leaves[i + 1]), True)
                    for i in range(j)
                )
                largest = np.argsort(frequency[j + 1 :] * (leaves[j] - leaves[j + 1 :]), kind="stable")[: k - j]
                statements += _visits(self.evidence, (first + j + 1 + largest).tolist(), leaves[j])
        return Proof(self.evidence, "tight", tuple(sorted(statements, key=lambda statement: -statement.gain)))
