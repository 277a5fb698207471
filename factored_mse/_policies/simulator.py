"""The simulator: a model's tables, applied to many states at once. States are the rows of an array of value numbers.

A run's key alone decides its luck.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._diagrams import Add, Floats, Forest, Ints, Keys, Mask, uniforms
from .._errors import LimitError
from .._limits import checkpoint
from .._model.listed import ListedMoves, sources
from .._model.model import Model

MAX_NEXT_STATES = 1 << 18
_MOST_CELLS = 1 << 22
"""In the next states that are listed at one time."""
_BEAM = 256
_SMALL = 5_000
"""Nodes."""
_FIRST_PLACE_OF_THE_START = 1 << 62


def keys_of(seed: int, first: int, count: int) -> Keys:
    """Those of the runs from number `first` on."""
    return np.random.PCG64(seed).advance(first).random_raw(count)


def drawn_starts(model: Model, keys: Keys) -> Ints:
    numbers = np.stack([uniforms(keys, _FIRST_PLACE_OF_THE_START + x) for x in range(model.manager.n)], axis=1)
    states = model.manager.one.draw(numbers)
    for factor in model.start or ():
        tested = factor.support()
        states[:, tested] = factor.draw(numbers)[:, tested]
    return states


class Outcomes(NamedTuple):
    source: NDArray[np.intp]
    """The row of the state that each comes from."""
    states: Ints
    probability: Floats


class Simulator:
    """It holds copies of the model's tables, so threads and processes can share it."""

    def __init__(self, model: Model) -> None:
        manager = model.manager
        self.names, self.timing = model.names, model.timing
        self.end_visits, self._end_values = model.end_visits, model.end_values
        self._goal = Forest(manager, [[manager.zero if model.goal is None else model.goal]])
        self.moves = _Listed(model.moves, model) if isinstance(model.moves, ListedMoves) else _Factored(model)
        self._restricts = model.has_preconditions
        self._allowed = Forest(manager, [[allowed] for allowed in model.allowed])
        self._going_on = Forest(manager, [list(_unions(model.allowed)) if model.timing.ends else [manager.one]])
        self._own = None if self.timing.giving_up is None else Forest(manager, [list(_unions(model.allowed[:-1]))])
        most = max(map(len, model.costs))
        costs = [[-term.diagram for term in terms] + [manager.zero] * (most - len(terms)) for terms in model.costs]
        self._reward = Forest(manager, [[term.diagram for term in model.reward]])
        self._costs = Forest(manager, costs)

    def ended(self, states: Ints) -> Mask:
        """Where a run is over: at the goal, or in a model with a goal, wherever no action is allowed."""
        return ~np.any(self._going_on.at(states), axis=1) if self.timing.ends else np.zeros(len(states), bool)

    def arrived(self, states: Ints) -> Mask:
        return self._goal.at(states)[:, 0] > 0

    def end_values(self, states: Ints) -> Floats:
        """What a run earns if it ends in each."""
        return np.where(self.arrived(states), *self._end_values)

    def allows(self, states: Ints, actions: Any) -> Mask:
        """Whether each state allows its action, or the one action given."""
        return self._allowed.at(states, actions)[:, 0] > 0 if self._restricts else np.ones(len(states), bool)

    def allowed(self, states: Ints) -> Mask:
        """A column for each action."""
        return np.stack([self.allows(states, action) for action in range(len(self.names.actions))], axis=1)

    def reward(self, states: Ints, actions: Any = None) -> Floats:
        """reward(s) - cost_a(s), or with no action, what a horizon's last state earns."""
        reward: Floats = self._reward.at(states).sum(axis=1)
        return reward if actions is None else reward + self._costs.at(states, actions).sum(axis=1)

    def stuck(self, states: Ints) -> Mask:
        """Where giving up is all that is left."""
        return np.zeros(len(states), bool) if self._own is None else ~np.any(self._own.at(states), axis=1)

    def quits(self, actions: Ints) -> Mask:
        """Those that give up."""
        return np.asarray(actions == self.timing.giving_up)

    def drawn_actions(self, chosen: NDArray[Any], keys: Keys, step: int) -> Ints:
        """From a policy's choices. Each step has a place in the stream for this, and one for each variable."""
        if chosen.ndim == 2:
            cumulative, luck = chosen.cumsum(axis=1), uniforms(keys, step * (len(self.names.variables) + 1))
            chosen = (cumulative > luck[:, None] * cumulative[:, -1:]).argmax(axis=1)
        return chosen.astype(np.int32, copy=False)

    def successors(self, states: Ints, actions: Ints, keys: Keys, step: int) -> Ints:
        """Runs with one key meet the same luck, variable by variable and step by step, whatever they do."""
        return self.moves.draw(states, actions, keys, step * (len(self.names.variables) + 1) + 1)

    def outcomes(self, states: Ints, action: int) -> Iterator[Outcomes]:
        """Every next state of each state, in portions. Raises LimitError if one state has too many."""
        first, size = 0, len(states)
        while first < len(states):
            checkpoint()
            most = MAX_NEXT_STATES if size == 1 else min(MAX_NEXT_STATES, _MOST_CELLS // states.shape[1])
            if (found := self.moves.outcomes(states[first : first + size], action, most)) is not None:
                yield found._replace(source=found.source + first)
                first += size
            elif size > 1:
                size = max(size // 4, 1)
            else:
                raise LimitError(
                    f"{self.names.actions[action]} can lead from one state to over {MAX_NEXT_STATES:,} others, "
                    "which is too many to look ahead through; give Q values, or the policy itself"
                )


def _unions(sets: Iterable[Add]) -> Iterator[Add]:
    """A few sets with the same union, which as one diagram could be huge."""
    union, *others = dict.fromkeys(sets)
    for other in others:
        if union.size() > _SMALL:
            yield union
            union = other
        union |= other
    yield union


class _Factored:
    def __init__(self, model: Model) -> None:
        self._arities, self._cpts = model.names.arities, Forest(model.manager, model.cpts)
        self._each_cpt = Forest(model.manager, [[cpt] for cpts in model.cpts for cpt in cpts])
        orders = model.dependencies.summing_orders(range(model.manager.n))
        self._orders = np.array([order[::-1] for order in orders], dtype=np.int32)

    def draw(self, states: Ints, actions: Ints, keys: Keys, first: int) -> Ints:
        return self._cpts.draw(states, actions, self._orders, keys, first)

    def outcomes(self, states: Ints, action: int, most: int) -> Outcomes | None:
        """None if there are more than `most`."""
        return self._grown(states, action, lambda chances: slice(None) if len(chances) <= most else None)

    def likeliest(self, state: Ints, action: int) -> Outcomes:
        """Of one state, by a beam search. Each probability is exact."""
        found = self._grown(state, action, lambda chances: np.argsort(-chances, kind="stable")[:_BEAM])
        assert found is not None
        return found

    def _grown(self, states: Ints, action: int, kept: Callable[[Floats], Any]) -> Outcomes | None:
        """Variable by variable. `kept` indexes the partial outcomes to go on with, or is None to give up."""
        n, source, probability = len(self._arities), np.arange(len(states)), np.ones(len(states))
        both = np.hstack([states, states])
        for x in self._orders[action]:
            origins, values, chances = [], [], []
            for value in range(self._arities[x]):
                both[:, n + x] = value
                chance = self._each_cpt.at(both, action * n + x)[:, 0]
                origins.append(possible := np.flatnonzero(chance))
                values.append(np.full(len(possible), value))
                chances.append(probability[possible] * chance[possible])
            if (rows := kept(probability := np.concatenate(chances))) is None:
                return None
            origin = np.concatenate(origins)[rows]
            source, both, probability = source[origin], both[origin], probability[rows]
            both[:, n + x] = np.concatenate(values)[rows]
        return Outcomes(source, both[:, n:], probability)


class _Listed:
    def __init__(self, moves: ListedMoves, model: Model) -> None:
        from scipy.sparse import vstack

        self._arities, self._states = model.names.arities, model.names.states
        self._matrix = matrix = vstack(moves.matrices, format="csr")
        matrix.eliminate_zeros()
        # Sums within each row, by doubling: one sum over the whole matrix would round small probabilities away.
        self._cumulative, rows, reach = matrix.data.astype(float), sources(matrix), 1
        while (same := rows[reach:] == rows[:-reach]).any():
            self._cumulative[reach:] += self._cumulative[:-reach] * same
            reach *= 2

    def draw(self, states: Ints, actions: Ints, keys: Keys, first: int) -> Ints:
        rows, chance = self._rows(states, actions), uniforms(keys, first)
        low, high = self._matrix.indptr[rows].astype(np.intp), self._matrix.indptr[rows + 1] - 1
        while (undecided := low < high).any():
            middle = (low + high) // 2
            later = undecided & (self._cumulative[middle] <= chance)
            low, high = np.where(later, middle + 1, low), np.where(later, high, middle)
        return self._unravelled(self._matrix.indices[low])

    def outcomes(self, states: Ints, action: int, most: int) -> Outcomes | None:
        rows = self._rows(states, action)
        if len(rows) > 1 and (self._matrix.indptr[rows + 1] - self._matrix.indptr[rows]).sum() > most:
            return None
        part = self._matrix[rows]
        return Outcomes(sources(part), self._unravelled(part.indices), part.data)

    def likeliest(self, state: Ints, action: int) -> Outcomes:
        part = self._matrix[self._rows(state, action)]
        return Outcomes(sources(part), self._unravelled(part.indices), part.data)

    def _rows(self, states: Ints, actions: Any) -> NDArray[np.intp]:
        return np.asarray(np.ravel_multi_index(tuple(states.T), self._arities) + np.intp(self._states) * actions)

    def _unravelled(self, numbers: NDArray[Any]) -> Ints:
        return np.stack(np.unravel_index(numbers, self._arities), axis=1).astype(np.int32)
