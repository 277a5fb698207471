"""A POMDP on listed states, and beliefs over those."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._diagrams import Add, Floats, Ints, KernelPomdp, number_rows
from .._errors import InputError
from .._limits import checkpoint, current_budget, zeros
from .._model.belief import observations_of
from .._model.observations import Observation
from .classes import Classes
from .moves import listed_moves


class Place(NamedTuple):
    """A belief, with the steps left."""

    stage: int
    """Steps left * classes + class."""
    states: Ints
    """The possible ones, numbered within the class."""
    weights: Floats


class ListedModel:
    """What does not depend on the horizon."""

    def __init__(self, classes: Classes) -> None:
        self.classes, self.model = classes, classes.dynamics.model
        self.moves = listed_moves(classes)
        self.last_reward = classes.ranked.total(self.model.reward)[classes.rank]
        self.rewards = zeros(len(self.model.costs), len(classes.rank))
        """By action and state."""
        for row, costs in zip(self.rewards, self.model.costs, strict=True):
            checkpoint()
            row[:] = self.last_reward - classes.ranked.total(costs)[classes.rank]
        self.work = np.zeros((classes.count, len(self.rewards)))
        """Of each move, and 0 where it is forbidden."""
        for pair, move in self.moves.items():
            self.work[pair] = move.work

    def expected(self, values: Floats) -> Floats:
        """E[values(s') | s, a] by state and action, and -inf where the action is forbidden."""
        from scipy.sparse import csr_array

        expected, known = np.full(self.rewards.shape, -np.inf), dict[int, Floats]()
        for (own_class, action), move in self.moves.items():
            checkpoint()
            if id(move.landing) not in known:
                known[id(move.landing)] = (csr_array(move.transition) @ values[move.landing])[move.row]
            expected[action, self.classes.span(own_class)] = known[id(move.landing)]
        return expected.T


class ListedPomdp:
    def __init__(self, listed: ListedModel, horizon: int | None) -> None:
        self.listed, self.classes, self.horizon = listed, listed.classes, horizon
        self.discount, self.levels = listed.model.timing.discount, (horizon or 0) + 1
        self.stages = self.levels * self.classes.count
        self.kernel = KernelPomdp(
            current_budget(), self.classes.first.tolist(), listed.rewards, self.discount, self.levels
        )
        for pair, move in listed.moves.items():
            checkpoint()
            self.kernel.add_move(
                *pair, move.row, move.transition, move.state, move.kind, move.emission.rows, move.next_class
            )

    def is_last(self, stages: Ints) -> np.ndarray:
        """Whether no step is left."""
        return np.asarray((stages < self.classes.count) & (self.horizon is not None))

    def next_stages(self, stage: int, action: int) -> Ints:
        """For each outcome."""
        level, own_class = divmod(stage, self.classes.count)
        return self.listed.moves[own_class, action].next_class + np.int32(max(level - 1, 0) * self.classes.count)

    def place(self, belief: Add, steps_left: int | None) -> Place:
        (belief,) = self.classes.dynamics.manager.transfer([belief])
        rows = belief.states()
        numbers = self.classes.numbers(rows)
        if numbers.min() < 0 or np.ptp(self.classes.class_of[numbers]):
            raise InputError("this belief is of another model: no history leads to it in this one")
        return self._place(numbers, belief.at_each(rows), steps_left)

    def _place(self, numbers: Ints, weights: Floats, steps_left: int | None) -> Place:
        own_class = int(self.classes.class_of[numbers[0]])
        states = (numbers - self.classes.first[own_class]).astype(np.int32)
        return Place((steps_left or 0) * self.classes.count + own_class, states, weights / weights.sum())

    @cached_property
    def starts(self) -> list[tuple[float, Place]]:
        """One for each thing that can be seen before the first action, with its chance. The likeliest is first."""
        weights = self.classes.tabulate(self.classes.dynamics.start_distribution())
        numbers, revealed = np.flatnonzero(weights).astype(np.int32), observations_of(self.listed.model).revealed
        sight = number_rows(self.classes.values[numbers][:, revealed])[0] if revealed else 0 * numbers
        groups = np.split(numbers[np.argsort(sight, kind="stable")], np.bincount(sight).cumsum()[:-1])
        starts = [(float(weights[own].sum()), self._place(own, weights[own], self.horizon)) for own in groups]
        return sorted(starts, key=lambda start: -round(start[0], 12))

    def numbers(self, place: Place) -> Ints:
        """Of its states, among all."""
        return np.asarray(place.states + self.classes.first[place.stage % self.classes.count], dtype=np.int32)

    def marginals(self, place: Place) -> list[Floats]:
        return self._marginals(self.numbers(place), place.weights)

    def next_marginals(self, place: Place, action: int) -> list[Floats]:
        """Before anything is seen."""
        from scipy.sparse import csr_array

        move = self.listed.moves[place.stage % self.classes.count, action]
        return self._marginals(move.landing, place.weights @ csr_array(move.transition)[move.row[place.states]])

    def _marginals(self, numbers: Ints, weights: Floats) -> list[Floats]:
        columns = zip(self.classes.values[numbers].T, self.listed.model.names.arities, strict=True)
        return [(row := np.bincount(column, weights, arity)) / row.sum() for column, arity in columns]

    def observation(self, stage: int, action: int, outcome: int) -> Observation:
        return tuple(self.listed.moves[stage % self.classes.count, action].emission.observations[outcome].tolist())

    def after(self, place: Place, action: int, outcome: int) -> Place:
        states, weights = self.kernel.joint(place, action, outcome)
        return Place(int(self.next_stages(place.stage, action)[outcome]), states, weights / weights.sum())
