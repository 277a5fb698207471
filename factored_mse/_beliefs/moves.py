"""Each action in each class, as sparse matrices. `_kernel/pomdp.hpp` describes their form.

Two moves share a matrix where their CPTs are the same diagrams once the known variables are filled in. So only one
of them is ever listed.
"""

from collections.abc import Iterator
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from .._diagrams import Add, Ints, number_rows
from .._engines.explicit.cost import ListingCost
from .._errors import ModelError
from .._limits import counted, held_by, progress
from .._model.belief import FULLY_OBSERVED, observations_of
from .._model.listed import ListedMoves, Matrix
from .classes import KnownClasses, out_of_reach
from .emission import Emission, Rows, emission

MAX_TRANSITIONS = 60_000_000

Facts = tuple[tuple[int, int], ...]


class ListedMove(NamedTuple):
    row: Ints
    """Of each state of the class."""
    transition: Rows
    """By row and arrival."""
    state: Ints
    """Of each arrival, within its class."""
    kind: Ints
    emission: Emission
    """By kind."""
    next_class: Ints
    """Of each outcome."""
    landing: Ints
    """Each arrival's state, among all."""

    @property
    def matrix(self) -> Matrix:
        from scipy.sparse import csr_array

        return csr_array(self.transition, (len(self.transition[2]) - 1, len(self.state)))

    @property
    def work(self) -> int:
        """Of one pass over it."""
        return len(self.transition[0]) + len(self.transition[2]) + len(self.row) + 3 * len(self.state)


Moves = dict[tuple[int, int], ListedMove]
"""By class and allowed action."""


class _Form(NamedTuple):
    """All that a move's matrix depends on."""

    hidden: Add
    """The states of the class, without the known variables."""
    tables: tuple[tuple[int, Add], ...] | int
    """Of the variables that it neither keeps nor fixes. In a model that has no tables, the action."""
    sensed: tuple[int, ...]
    """The hidden variables whose values before the move bear on the observation."""

    @property
    def idle(self) -> set[int]:
        """The variables whose values before the move bear on nothing."""
        if isinstance(self.tables, int):
            return set()
        return {x for x, _ in self.tables}.difference(self.sensed, *(table.support() for _, table in self.tables))


class _Arrivals:
    """A transition matrix whose columns tell apart the next states, and the values left of the `sensed` variables."""

    def __init__(self, classes: KnownClasses, row: Ints, listed: Ints, matrix: Matrix, sensed: tuple[int, ...]) -> None:
        """The matrix has a row for each of the `listed` states."""
        sources, targets = classes.values[listed], classes.number[matrix.indices]
        if sensed:
            left, example = number_rows(sources[:, sensed])
            pairs = targets.astype(np.int64) * len(example) + left.repeat(np.diff(matrix.indptr))
            arrivals, column = np.unique(pairs, return_inverse=True)
            target, source = arrivals // len(example), example[arrivals % len(example)]
        else:
            is_reached = np.zeros(targets.max() + 1 - (least := targets.min()), dtype=bool)
            is_reached[targets := targets - least] = True
            target, column = least + np.flatnonzero(is_reached), (is_reached.cumsum(dtype=np.int32) - 1)[targets]
            source = np.zeros_like(target)
        self.row, self.sensed = row, sensed
        self.rows: Rows = matrix.data, column.astype(np.int32, copy=False), matrix.indptr.astype(np.int32)
        self.sources, self.targets = sources[source], classes.values[target]
        """For each arrival, a state left and the one arrived in, as they are in the class that was listed."""
        held_by(self.rows[1], 12 * matrix.nnz)


def listed_moves(classes: KnownClasses) -> Moves:
    observations, n = observations_of(classes.dynamics.model), classes.dynamics.manager.n
    forms = {pair: (form, fixed) for pair, form, fixed in _forms(classes)}
    arrivals_of = _listed(classes, {form: pair for pair, (form, _) in reversed(forms.items())})

    @cache
    def kinds_of(arrivals: _Arrivals, shown: tuple[int, ...]) -> tuple[Ints, Ints]:
        nothing = np.zeros((len(arrivals.targets), 1), dtype=np.int32)
        return number_rows(np.hstack([nothing, arrivals.sources[:, arrivals.sensed], arrivals.targets[:, shown]]))

    @cache
    def landing_of(arrivals: _Arrivals, fixed: Facts) -> tuple[Ints, Ints]:
        landing = classes.numbers(_with(arrivals.targets, fixed))
        held_by(landing, 2 * landing.nbytes)
        return landing, (landing - classes.first[classes.class_of[landing]]).astype(np.int32)

    moves, emissions, known = Moves(), dict[object, Emission](), set(classes.known)
    for (own_class, action), (form, fixed) in forms.items():
        progress("listing what can be seen", len(moves) / len(forms))
        tested, arrivals = observations.parents[action], arrivals_of[form]
        kind, example = kinds_of(arrivals, tuple(sorted(known.union(x - n for x in tested if x >= n))))
        landing, state = landing_of(arrivals, fixed)
        sources = _with(arrivals.sources[example], tuple(classes.facts(own_class).items()))
        targets = classes.values[landing[example]]
        key = observations.cpts[action], len(example), np.hstack([sources, targets])[:, tested].tobytes()
        seen = emissions[key] = emissions.get(key) or emission(observations, action, sources, targets)
        next_class = np.empty(len(seen.observations), dtype=np.int32)
        next_class[seen.rows[1]] = classes.class_of[landing[example]].repeat(np.diff(seen.rows[2]))
        moves[own_class, action] = ListedMove(arrivals.row, arrivals.rows, state, kind, seen, next_class, landing)
    return moves


def _with(states: Ints, facts: Facts) -> Ints:
    states = states.copy()
    states[:, [x for x, _ in facts]] = [value for _, value in facts]
    return states


def _forms(classes: KnownClasses) -> Iterator[tuple[tuple[int, int], _Form, Facts]]:
    """Each allowed pair of a class and an action; its form; and the next values that it fixes."""
    dynamics, manager, known = classes.dynamics, classes.dynamics.manager, set(classes.known)
    support, allowed = cache(Add.support), _allowed(classes)
    same = cache(manager.same)
    sensed = [
        tuple(x for x in own if x < manager.n and x not in known) for own in observations_of(dynamics.model).parents
    ]

    def filled_in(f: Add, facts: dict[int, int]) -> Add:
        return reduce(lambda g, x: g.restrict(x, facts[x]), filter(facts.__contains__, support(f)), f)

    for number in range(classes.count):
        progress("finding the moves that are alike", number / classes.count)
        facts = classes.facts(number)
        hidden = filled_in(classes.ranked.states, facts)
        for action in np.flatnonzero(allowed[:, number]).tolist():
            if isinstance(dynamics.model.moves, ListedMoves):
                yield (number, action), _Form(hidden, action, sensed[action]), ()
                continue
            changing, tables = dynamics.changing(action), []
            given = facts | {manager.next(x): facts[x] for x in known.difference(x for x, _ in changing)}
            for x, cpt in changing:
                table = filled_in(cpt, given)
                if (
                    x in known
                    and support(table) == [manager.next(x)]
                    and not (values := manager.possible_values(table, manager.next(x)))[1:]
                ):
                    given[manager.next(x)] = values[0]
                elif table != same(x):
                    tables.append((x, table))
            fixed = tuple((x, given[manager.next(x)]) for x in classes.known if manager.next(x) in given)
            yield (number, action), _Form(hidden, tuple(tables), sensed[action]), fixed


def _allowed(classes: KnownClasses) -> np.ndarray:
    """By action and class."""
    names, tabulate = classes.dynamics.model.names, cache(classes.tabulate)
    counts = np.array([np.add.reduceat(tabulate(where), classes.first[:-1]) for where in classes.dynamics.allowed])
    if (unsure := ((counts > 0) & (counts < classes.sizes)).any(axis=1)).any():
        raise ModelError(
            f"whether {names.actions[unsure.argmax()]} is allowed depends on what is hidden, so no plan could be sure "
            f"to keep to its precondition; give it a cost there instead, or {FULLY_OBSERVED}"
        )
    if not (some := counts.any(axis=0)).all():
        raise ModelError(f"no action is allowed{names.where(classes.facts(int(some.argmin())))}")
    return np.asarray(counts > 0)


def _listed(classes: KnownClasses, pairs: dict[_Form, tuple[int, int]]) -> dict[_Form, _Arrivals]:
    """Each form, as it is for one class and action. States that differ only in idle variables share a row."""
    whole, ranked = classes.dynamics, classes.ranked

    @cache
    def rows_of(own_class: int, idle: frozenset[int]) -> tuple[Ints, Ints]:
        span = classes.span(own_class)
        row, example = number_rows(_with(classes.values[span], tuple((x, 0) for x in idle)))
        return row, example + np.int32(span.start)

    @cache
    def states_of(parts: frozenset[tuple[int, frozenset[int]]]) -> Add:
        members = np.zeros(ranked.size)
        for part in parts:
            members[classes.rank[rows_of(*part)[1]]] = 1
        return ranked.diagram(members)

    by_action = [
        {form: (c, frozenset(form.idle)) for form, (c, a) in pairs.items() if a == action}
        for action in range(len(whole.allowed))
    ]
    taken_in = [states_of(frozenset(own.values())) for own in by_action]
    if not isinstance(whole.model.moves, ListedMoves):
        size = ListingCost.of(whole.allowing(taken_in), ranked.states).transitions
        if size > MAX_TRANSITIONS:
            raise out_of_reach(f"it has about {counted(int(float(f'{size:.2g}')))} different transitions")
    arrivals = {}
    for action, own in enumerate(by_action):
        progress("listing the transitions", action / len(by_action))
        sources, matrix = ranked.rows(action, taken_in[action])
        for form, part in own.items():
            row, states = rows_of(*part)
            arrivals[form] = _Arrivals(
                classes, row, states, matrix[sources.searchsorted(classes.rank[states])], form.sensed
            )
    return arrivals
