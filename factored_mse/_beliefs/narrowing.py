"""Narrower classes, where the last few actions rule out most of a large class whatever was seen.

An action that sets many hidden variables leads to few states. Those get a class of their own, and so do the states that
repeating another action leads to from there. A vector of such a class is as short, and its backup as quick. Classes
then overlap, and the history decides which one a belief is in. No value changes.
"""

from typing import NamedTuple

import numpy as np

from .._diagrams import Ints, Mask
from .._limits import checkpoint, held_by, progress
from .._model.listed import Matrix
from .classes import MOST_MOVES, Classes, KnownClasses
from .emission import Rows
from .moves import ListedMove, Moves

LARGE, NARROWER = 10_000, 3
"""A class of more states than the first gets a part that is smaller by the second factor. A small class gains more from
sharing its vectors. Saved files number their states by these classes, so a change to them needs a migration."""
_GROWTH = 3
"""Of the number of states, over all the classes."""


class _Part(NamedTuple):
    whole: int
    members: Mask
    size: int


def narrowed(classes: KnownClasses, moves: Moves) -> tuple[Classes, Moves]:
    """Only the classes that a history can lead to are kept."""
    if classes.sizes.max() <= LARGE:
        return classes, moves
    parts, start = _Parts(classes, moves), classes.tabulate(classes.dynamics.start) > 0
    used = [parts.holding(c, some) for c in range(classes.count) if (some := start[classes.span(c)]).any()]
    at_start, number, leads_to = len(used), {part: i for i, part in enumerate(used)}, {}
    for own, part in enumerate(used):
        progress("finding the states that a history leaves possible", own / len(used))
        for action in parts.actions(part):
            leads_to[own, action] = np.full(classes.count, own, dtype=np.int32)
            for whole, members in parts.after(parts.all[part], action).items():
                if (later := parts.holding(whole, members, action)) not in number:
                    number[later] = len(used)
                    used.append(later)
                leads_to[own, action][whole] = number[later]
    kept = [parts.all[part] for part in used]
    if all(part.members.all() for part in kept):
        return classes, moves
    states = [np.flatnonzero(part.members).astype(np.int32) for part in kept]
    rank = np.concatenate([classes.rank[classes.span(part.whole)][own] for part, own in zip(kept, states, strict=True)])
    narrow = Classes(classes.ranked, classes.known, rank, np.array([part.size for part in kept], np.int32), at_start)
    packed = [np.packbits(part.members).tobytes() for part in kept]
    restricted, shared = Moves(), dict[object, _Rows]()
    for (own, action), following in leads_to.items():
        checkpoint()
        move = moves[kept[own].whole, action]
        if (rows := shared.get(key := (id(move.transition), packed[own]))) is None:
            rows = shared[key] = _rows(move, states[own])
        restricted[own, action] = _restricted(move, rows, following, states, narrow)
    return narrow, restricted


class _Parts:
    """The whole classes come first."""

    def __init__(self, classes: KnownClasses, moves: Moves) -> None:
        self._classes, self._moves = classes, moves
        self.all = [_Part(c, np.ones(size, dtype=bool), size) for c, size in enumerate(classes.sizes.tolist())]
        self._room = (_GROWTH - 1) * len(classes.rank)
        large = [c for c in range(classes.count) if classes.sizes[c] > LARGE]
        arrivals = [each for c in large for a in self.actions(c) for each in self._among(moves[c, a].landing).items()]
        for whole, members in sorted(arrivals, key=lambda each: -np.count_nonzero(each[1])):
            self.holding(whole, members)

    def actions(self, part: int) -> list[int]:
        return [a for a in range(len(self._classes.dynamics.allowed)) if (self.all[part].whole, a) in self._moves]

    def after(self, part: _Part, action: int) -> dict[int, Mask]:
        """The states that can come next, by whole class."""
        checkpoint()
        move = self._moves[part.whole, action]
        return self._among(move.landing[_rows_of(move, part.members)[2]])

    def _among(self, states: Ints) -> dict[int, Mask]:
        classes, is_one = self._classes, np.zeros(len(self._classes.rank), dtype=bool)
        is_one[states] = True
        return {
            c: is_one[classes.span(c)].copy() for c in np.flatnonzero(np.bincount(classes.class_of[states])).tolist()
        }

    def holding(self, whole: int, members: Mask, action: int | None = None) -> int:
        """The smallest part that has these states. If it is too wide, a new one that repeating `action` keeps to."""
        states = np.flatnonzero(members)
        fitting = (i for i, part in enumerate(self.all) if part.whole == whole and part.members[states].all())
        smallest = min(fitting, key=lambda i: self.all[i].size)
        widest = min(self.all[smallest].size / NARROWER, self._room)
        if self.all[smallest].size <= LARGE or len(self.all) * len(self._classes.dynamics.allowed) >= MOST_MOVES:
            return smallest
        part = _Part(whole, members, len(states))
        while part.size <= widest and action is not None and (whole, action) in self._moves:
            wider = part.members | self.after(part, action).get(whole, False)
            if (size := int(np.count_nonzero(wider))) == part.size:
                break
            part = _Part(whole, wider, size)
        if part.size > widest:
            return smallest
        self.all.append(part)
        self._room -= part.size
        return len(self.all) - 1


class _Rows(NamedTuple):
    row: Ints
    transition: Rows
    arrivals: Ints
    """Those of the whole move that they reach."""


def _rows_of(move: ListedMove, states: Ints | Mask) -> tuple[Mask, Matrix, Mask]:
    """Which rows these states have, those rows, and which arrivals they reach."""
    matrix = move.matrix
    is_taken, is_reached = (np.zeros(size, dtype=bool) for size in matrix.shape)
    is_taken[move.row[states]] = True
    matrix = matrix if is_taken.all() else matrix[np.flatnonzero(is_taken)]
    is_reached[matrix.indices] = True
    return is_taken, matrix, is_reached


def _rows(move: ListedMove, states: Ints) -> _Rows:
    if len(states) == len(move.row):
        return _Rows(move.row, move.transition, np.arange(len(move.state), dtype=np.int32))
    is_taken, matrix, is_reached = _rows_of(move, states)
    row = (is_taken.cumsum(dtype=np.int32) - 1)[move.row[states]]
    column = (is_reached.cumsum(dtype=np.int32) - 1)[matrix.indices]
    held_by(column, 12 * len(column) + 8 * len(row))
    transition = matrix.data, column, matrix.indptr.astype(np.int32)
    return _Rows(row, transition, np.flatnonzero(is_reached).astype(np.int32))


def _restricted(move: ListedMove, rows: _Rows, later: Ints, states: list[Ints], narrow: Classes) -> ListedMove:
    """`later` has the part that follows for each whole class, and `states` each part's own, within its whole."""
    state, kind, next_class = move.state[rows.arrivals], move.kind[rows.arrivals], later[move.next_class]
    _, outcomes, ends = move.emission.rows
    arrives_in = next_class[outcomes[ends[kind]]]
    for part in set(next_class.tolist()):
        state[arrives_in == part] = states[part].searchsorted(state[arrives_in == part])
    held_by(state, 3 * state.nbytes)
    landing = (state + narrow.first[arrives_in]).astype(np.int32)
    return ListedMove(rows.row, rows.transition, state, kind, move.emission, next_class, landing)
