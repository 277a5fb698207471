"""The scenario that each component is in, by block and action, and sums over the blocks by scenario."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._diagrams import Add, Floats, Ints, Mask, Tallier
from .._limits import current_budget, current_threads, held_by
from .protocols import DecisionRule, DecisionRules, Lumping

_WORTH_PACKING = 1 << 18
"""A table of this many numbers."""
_MOST_CLASSES, _MOST_NODES = 1 << 12, 1 << 16


class _Digit(NamedTuple):
    """A function's value is one digit of the number in a column."""

    column: int
    place: int
    base: int


class ScenarioTable:
    def __init__(self, classes: Ints, columns: Ints, offsets: Ints, scenarios: Ints, size: int) -> None:
        """In block b and under action a, component c is in `scenarios[offsets[a, c] + classes[b, columns[a, c]]]`."""
        held_by(self, classes.nbytes)
        self._kernel, self._blocks = Tallier(current_budget(), classes, columns, offsets, scenarios, size), len(classes)
        self._every = range(columns.shape[1])

    @staticmethod
    def of(policy: DecisionRules, numbers: list[list[Add]], sizes: Sequence[int]) -> tuple[Lumping, "ScenarioTable"]:
        """On blocks that tell the scenarios apart. `numbers[c][a]` gives each state's, from 0 up to `sizes[c]`."""
        bases = {f: int(f.leaves()[-1]) + 1 for f in dict.fromkeys(f for by_action in numbers for f in by_action)}
        packed, classes, digits = _packed(bases, policy.blocks.size * len(bases) > _WORTH_PACKING)
        lumping, table = policy.operator.lumped(policy, packed)
        columns, offsets = np.zeros((2, policy.actions, len(numbers)), dtype=np.int32)
        scenarios, first = list[int](), 0
        for c, (by_action, size) in enumerate(zip(numbers, sizes, strict=True)):
            offset_of = {}
            for f in dict.fromkeys(by_action):
                offset_of[f], (column, place, base) = len(scenarios), digits[f]
                values = np.arange(classes[column]) // place % base + (int(f.at([])) if f.is_constant else 0)
                scenarios += (first + values).tolist()
            columns[:, c], offsets[:, c] = [digits[f].column for f in by_action], [offset_of[f] for f in by_action]
            first += size
        by_block = table.astype(np.int32, order="C")
        return lumping, ScenarioTable(by_block, columns, offsets, np.array(scenarios, dtype=np.int32), first)

    @staticmethod
    def of_event(holds: Mask) -> "ScenarioTable":
        """One component, which ignores the action: scenario 1 where the event holds, and 0 elsewhere."""
        zero = np.zeros((1, 1), dtype=np.int32)
        return ScenarioTable(holds.astype(np.int32)[:, None], zero, zero, np.arange(2, dtype=np.int32), 2)

    def totals(
        self,
        weights: Floats,
        rule: DecisionRule | None,
        blocks: Ints | None = None,
        components: Sequence[int] | None = None,
    ) -> Floats:
        """By scenario, for each column of weights, on all blocks or on some. The rule is for those, if any."""
        choices = _choices(rule or DecisionRule.certain(np.zeros(self._blocks, dtype=np.uint16)))
        chosen = self._every if components is None else components
        return self._kernel.total(chosen, blocks, *choices, np.ascontiguousarray(weights), current_threads()).T

    def added(
        self, blocks: Ints | None, rule: DecisionRule, column: Ints, amount: Floats, components: Sequence[int]
    ) -> Floats:
        """What one step adds in some blocks, or in all, where each scenario adds an amount to a column."""
        return self._kernel.add(components, blocks, *_choices(rule), column, amount, current_threads())


def _choices(rule: DecisionRule) -> tuple[NDArray[np.uint16], Floats | None]:
    probabilities = None if rule.is_certain else np.ascontiguousarray(rule.probabilities, dtype=float)
    return np.ascontiguousarray(rule.actions, dtype=np.uint16), probabilities


def _packed(bases: dict[Add, int], is_large: bool) -> tuple[list[Add], list[int], dict[Add, _Digit]]:
    """Diagrams whose values hold those of the functions as digits; how many values each has; and the digits.

    In a large table, a diagram takes as many functions as leave it small. A constant needs no digit.
    """
    packed, classes, digits = list[Add](), list[int](), {}
    for f, base in bases.items():
        if f.is_constant:
            continue
        has_room = is_large and packed and classes[-1] * base <= _MOST_CLASSES
        if not has_room or packed[-1].size() * f.size() > _MOST_NODES:
            packed, classes = [*packed, 0 * f], [*classes, 1]
        digits[f] = _Digit(len(packed) - 1, classes[-1], base)
        packed[-1], classes[-1] = packed[-1] + classes[-1] * f, classes[-1] * base
    if not packed:
        packed, classes = [0 * next(iter(bases))], [1]
    constant = _Digit(int(np.argmin(classes)), 1, 1)
    return packed, classes, dict.fromkeys(bases, constant) | digits
