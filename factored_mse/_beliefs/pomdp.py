"""A POMDP on listed states, and beliefs over those."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._diagrams import Floats, Ints, KernelPomdp, number_rows
from .._errors import InputError
from .._limits import checkpoint, current_budget, zeros
from .._model.belief import Posterior, observations_of
from .._model.dynamics import Dynamics
from .._model.observations import Observation
from .classes import Classes, KnownClasses
from .moves import Moves, listed_moves
from .narrowing import narrowed


class Place(NamedTuple):
    """A belief, with the steps left."""

    stage: int
    """Steps left * classes + class."""
    states: Ints
    """The possible ones, numbered within the class."""
    weights: Floats


class ListedModel:
    """What does not depend on the horizon."""

    def __init__(self, classes: Classes, moves: Moves) -> None:
        self.classes, self.model, self.moves = classes, classes.dynamics.model, moves
        self.last_reward = classes.ranked.total(self.model.reward)[classes.rank]
        self.rewards = zeros(len(self.model.costs), len(classes.rank))
        """By action and state."""
        for row, costs in zip(self.rewards, self.model.costs, strict=True):
            checkpoint()
            row[:] = self.last_reward - classes.ranked.total(costs)[classes.rank]
        self.unit = min(float(np.abs(self.rewards).max()) or 1, 1)
        """Tolerances shrink by this, where all rewards are small."""
        self.work = np.zeros((classes.count, len(self.rewards)))
        """Of each move, and 0 where it is forbidden."""
        self.emitting = np.zeros(classes.count)
        """By class: the chances of an outcome that all its moves have, which each step of lookahead goes through."""
        for pair, move in self.moves.items():
            self.work[pair] = move.work
            self.emitting[pair[0]] += len(move.emission.rows[0])
        self.node_work = np.maximum(self.work, self.emitting[:, None] / 8)
        """What a node adds to each step of a controller, or else a share of the work of linking it."""

    @staticmethod
    def of(dynamics: Dynamics, known: list[int] | None = None) -> "ListedModel":
        classes = KnownClasses(dynamics, known)
        return ListedModel(*narrowed(classes, listed_moves(classes)))

    def expected(self, values: Floats) -> Floats:
        """E[values(s') | s, a] by state and action, and -inf where the action is forbidden."""
        expected, known = np.full(self.rewards.shape, -np.inf), dict[int, Floats]()
        for (own_class, action), move in self.moves.items():
            checkpoint()
            if id(move.landing) not in known:
                known[id(move.landing)] = (move.matrix @ values[move.landing])[move.row]
            expected[action, self.classes.span(own_class)] = known[id(move.landing)]
        return expected.T


class ListedPomdp:
    def __init__(self, listed: ListedModel, horizon: int | None) -> None:
        self.listed, self.classes, self.horizon = listed, listed.classes, horizon
        self.discount, self.levels = listed.model.timing.discount, (horizon or 0) + 1
        self._revealed = list(observations_of(listed.model).revealed)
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

    def place(self, belief: Posterior, steps_left: int | None) -> Place:
        """Its history decides its class."""
        (weights,) = self.classes.dynamics.manager.transfer([belief.weights])
        rows, foreign = weights.states(), InputError("this belief is of another model: no history leads to it here")
        if (start := self._starts.get(tuple(belief.first_seen.get(x, -1) for x in self._revealed))) is None:
            raise foreign
        own_class = start[1].stage % self.classes.count
        for action, seen in belief.history:
            move = self.listed.moves.get((own_class, action))
            if move is None or not (is_seen := (move.emission.observations == seen).all(axis=1)).any():
                raise foreign
            own_class = int(move.next_class[is_seen.argmax()])
        if (states := self.classes.within(own_class, rows)).min() < 0:
            raise foreign
        return self._place(own_class, states, weights.at_each(rows), steps_left)

    def _place(self, own_class: int, states: Ints, weights: Floats, steps_left: int | None) -> Place:
        return Place((steps_left or 0) * self.classes.count + own_class, states, weights / weights.sum())

    @cached_property
    def starts(self) -> list[tuple[float, Place]]:
        """One for each thing that can be seen before the first action, with its chance. The likeliest is first."""
        return sorted(self._starts.values(), key=lambda start: -round(start[0], 12))

    @cached_property
    def _starts(self) -> dict[tuple[int, ...], tuple[float, Place]]:
        classes, starts = self.classes, {}
        weights = classes.tabulate(classes.dynamics.start_distribution())[: classes.first[classes.at_start]]
        numbers = np.flatnonzero(weights).astype(np.int32)
        sight = number_rows(classes.values[numbers][:, self._revealed])[0] if self._revealed else 0 * numbers
        for own in np.split(numbers[np.argsort(sight, kind="stable")], np.bincount(sight).cumsum()[:-1]):
            own_class, seen = int(classes.class_of[own[0]]), tuple(classes.values[own[0], self._revealed].tolist())
            place = self._place(own_class, own - np.int32(classes.first[own_class]), weights[own], self.horizon)
            starts[seen] = float(weights[own].sum()), place
        return starts

    def numbers(self, place: Place) -> Ints:
        """Of its states, among all."""
        return np.asarray(place.states + self.classes.first[place.stage % self.classes.count], dtype=np.int32)

    def marginals(self, place: Place) -> list[Floats]:
        return self._marginals(self.numbers(place), place.weights)

    def next_marginals(self, place: Place, action: int) -> list[Floats]:
        """Before anything is seen."""
        move = self.listed.moves[place.stage % self.classes.count, action]
        return self._marginals(move.landing, place.weights @ move.matrix[move.row[place.states]])

    def _marginals(self, numbers: Ints, weights: Floats) -> list[Floats]:
        columns = zip(self.classes.values[numbers].T, self.listed.model.names.arities, strict=True)
        return [(row := np.bincount(column, weights, arity)) / row.sum() for column, arity in columns]

    def observation(self, stage: int, action: int, outcome: int) -> Observation:
        return tuple(self.listed.moves[stage % self.classes.count, action].emission.observations[outcome].tolist())

    def after(self, place: Place, action: int, outcome: int) -> Place:
        states, weights = self.kernel.joint(place, action, outcome)
        return Place(int(self.next_stages(place.stage, action)[outcome]), states, weights / weights.sum())
