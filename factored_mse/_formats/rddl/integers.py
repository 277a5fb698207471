"""The values of each int fluent: all between its bounds, or else those that it has in the reachable states.

A diagram needs its variables' values in advance. So the search for reachable states runs over a guess, and starts
again with a wider one when a step leaves it. Only values that a run can really have are kept.
"""

import math
from collections.abc import Collection, Mapping

from ..._diagrams import Add
from ..._errors import LimitError, ModelError
from ..._limits import MAX_VALUES, counted, progress, require_within
from . import network
from .bounds import Bounds, bounds_of
from .expressions import Escape
from .pairs import MOST_NODES, Pairs
from .task import Fluent, Task

MAX_INTEGERS = 1_000
"""Values of one fluent. Its CPT takes their square."""
MAX_SCATTERED = 100
"""The same, where they lie too far apart to be guessed, so that each may cost a search."""
MAX_MAGNITUDE = 10**15
"""Doubles are exact up to here."""

_ADVICE = "bound it in its CPF, as with min[...], or in state-invariants"


def find_integers(task: Task) -> None:
    """Fill in `task.integers`."""
    fluents = [fluent for fluent in (*task.states, *task.actions, *task.drawn) if task.is_int(fluent)]
    if not fluents:
        return
    progress("finding the values of the int fluents")
    bounds, actions, seen = bounds_of(task), set(task.actions), dict[Fluent, set[int]]()
    for fluent in fluents:
        if fluent not in bounds:
            task.integers[fluent] = [0]
            continue
        (low, high), given = bounds[fluent], int(task.given_number(fluent))
        if high - low < MAX_INTEGERS:
            task.integers[fluent] = sorted({given, *range(int(low), int(high) + 1)})
            _require_exact(task.name(fluent), task.integers[fluent])
        elif fluent in actions:
            _refuse_action(task.name(fluent), bounds[fluent])
        else:
            seen[fluent] = {given}
    is_complete = not seen and not any(map(task.is_int, task.drawn))
    while not is_complete:
        task.integers |= {fluent: _guess(task.name(fluent), values, bounds[fluent]) for fluent, values in seen.items()}
        pairs = Pairs(task)
        is_complete = _has_every_draw(pairs) and _ValueSearch(pairs, seen, bounds).completes()
    task.integers |= {fluent: sorted(values) for fluent, values in seen.items()}


def _refuse_action(name: str, bounds: Bounds) -> None:
    if missing := [side for side, end in zip(("lower", "upper"), bounds, strict=True) if math.isinf(end)]:
        example = f"{name} >= 0" if missing[0] == "lower" else f"{name} <= 10"
        raise ModelError(
            f"{name} is an int-valued action-fluent with no {' or '.join(missing)} bound: "
            f"give one in action-preconditions, such as {example}"
        )
    require_within(bounds.high - bounds.low + 1, MAX_INTEGERS, f"the number of values of {name}")


def _require_exact(name: str, values: Collection[int]) -> None:
    if abs(furthest := max(values, key=abs)) > MAX_MAGNITUDE:
        raise LimitError(f"the size of {name} can be {counted(abs(furthest))}, past the limit of 10^15")


def _guess(name: str, seen: Collection[int], bounds: Bounds) -> list[int]:
    """The values seen, those between them in equal steps, and half as many again on either side."""
    _require_exact(name, seen)
    low, high = min(seen), max(seen)
    step = math.gcd(*(value - low for value in seen)) or 1
    if (count := (high - low) // step + 1) <= MAX_INTEGERS:
        margin = step * min(count // 2, MAX_INTEGERS - count)
        guessed = range(low - margin, high + margin + 1, step)
        return sorted({*seen, *(value for value in guessed if bounds.low <= value <= bounds.high)})
    if len(seen) > MAX_SCATTERED:
        raise LimitError(
            f"the int fluent {name} runs from {low:,} to {high:,} or further in the reachable states, "
            f"past the limit of {MAX_INTEGERS:,} values; {_ADVICE}"
        )
    return sorted(seen)


def _has_every_draw(pairs: Pairs) -> bool:
    """Whether each random int intermediate fluent had all of its outcomes as values. It has them afterwards."""
    task, is_complete = pairs.task, True
    for fluent in task.drawn:
        for escape in pairs.network.escapes.get(fluent, ()):
            if lacking := _values_in(_whole_within(escape, Bounds()), escape.value):
                task.integers[fluent], is_complete = sorted({*task.integers[fluent], *lacking}), False
                require_within(len(task.integers[fluent]), MAX_VALUES, f"the number of values of {task.name(fluent)}")
    return is_complete


def _whole_within(escape: Escape, bounds: Bounds) -> Add:
    """Where it can happen, with a value that the fluent may have. Any other value is a fault of the model."""
    leaves = escape.value.leaves()
    fits = (leaves % 1 == 0) & (bounds.low <= leaves) & (leaves <= bounds.high)
    return (1 - escape.probability.equals(0)) * escape.value.map_leaves(leaves, fits.astype(float))


def _values_in(where: Add, value: Add) -> list[int]:
    """The whole numbers that `value` is, somewhere in the set."""
    return [int(leaf) for leaf in (where * value + (1 - where) / 2).leaves().tolist() if leaf % 1 == 0]


class _ValueSearch:
    """Breadth first from the start. It adds to `seen` the values that it meets."""

    def __init__(self, pairs: Pairs, seen: Mapping[Fluent, set[int]], bounds: Mapping[Fluent, Bounds]) -> None:
        self.pairs, self.seen, self.task, self.manager = pairs, seen, pairs.task, pairs.manager
        self.variables = {pairs.fluents[x]: x for x in pairs.states if pairs.fluents[x] in seen}
        self.conditions = [pairs.within_concurrency, *pairs.conditions_for_a_step()]
        self.tables, escapes = pairs.network.tables, pairs.network.escapes
        self.escapes = {
            fluent: [(_whole_within(e, bounds[fluent]), e.value) for e in escapes.get(fluent.primed, ())]
            for fluent in seen
        }
        self.leaving = {
            fluent: network.possible(self.manager.sum(where for where, _ in own).minimum(1), self.tables)
            for fluent, own in self.escapes.items()
        }
        """The steps that can take each fluent to a value outside the guess."""

    def completes(self) -> bool:
        """Whether every value has been seen. If not, a step has left the guess."""
        reached = new = self.pairs.start
        counted_before, checked = -1, -1
        while not new.is_zero:
            count = sum(map(len, self.seen.values()))
            progress(f"finding the values of the int fluents ({count:,} so far)")
            steps = math.prod(self.conditions, start=new)
            if self._leaves_the_guess(steps):
                return False
            # Once a layer brings no new value, the values may be complete long before the states are.
            if (is_large := steps.size() > MOST_NODES) or checked < count == counted_before:
                if (growing := next(filter(self._may_grow, self.seen), None)) is None:
                    return True
                if is_large:
                    raise LimitError(
                        f"the search for the values of {self.task.name(growing)} passed the limit of "
                        f"{MOST_NODES:,} nodes; give it a lower and an upper bound in state-invariants"
                    )
                checked = count
            counted_before, new = count, self.pairs.successors(steps) * (1 - reached)
            reached |= new
            for fluent, x in self.variables.items():
                self.seen[fluent].update(self.task.integers[fluent][v] for v in self.manager.possible_values(new, x))
        return True

    def _leaves_the_guess(self, steps: Add) -> bool:
        leaving = [fluent for fluent, where in self.leaving.items() if not (where * steps).is_zero]
        for fluent in leaving:
            for where, value in self.escapes[fluent]:
                met = where * steps
                is_sure = self.tables.keys().isdisjoint([*met.support(), *value.support()])
                for v in _values_in(met, value):
                    if is_sure or not network.possible(met * value.equals(v), self.tables).is_zero:
                        self.seen[fluent].add(v)
        return bool(leaving)

    def _may_grow(self, fluent: Fluent) -> bool:
        """Whether any state of values already seen, reachable or not, leads to a new value of this fluent."""
        unseen = 1 - self._is_seen(fluent, self.manager.next(self.variables[fluent]))
        steps = network.possible(unseen, self.tables) | self.leaving[fluent]
        within = (self._is_seen(other, x) for other, x in self.variables.items())
        return not math.prod([*within, *self.conditions], start=steps).is_zero

    def _is_seen(self, fluent: Fluent, variable: int) -> Add:
        return self.manager.table([variable], [value in self.seen[fluent] for value in self.task.integers[fluent]])
