"""A discounted POMDP as the textbook has it, for a peer: T(s, a, s'), Z(s', a, o), R(s, a) and one start belief.

Where what is seen depends on the state left as well, the state arrived in has a copy for each distribution of what is
seen. Where something is seen before the first action, one more state comes first, and any action there reveals it.
"""

from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise

import factored_mse as fm
from factored_mse._beliefs.classes import KnownClasses
from factored_mse._beliefs.emission import Rows
from factored_mse._beliefs.moves import listed_moves
from factored_mse._beliefs.pomdp import ListedModel, ListedPomdp
from factored_mse._model.dynamics import dynamics_of

from .prism import UnsupportedError

Chances = list[tuple[int, float]]
Tell = Callable[[float, float, float], None]
"""Takes the `time.monotonic` at which a peer had the whole model, and its lower and upper bounds so far. One that
it lacks is infinite."""


class FlatPomdp:
    """States, actions and observations are numbers. No reward is negative, so `original` must convert a value back."""

    def __init__(self, mdp: fm.MDP) -> None:
        if mdp.horizon is not None or mdp._model.has_preconditions:
            raise UnsupportedError("it has a horizon or preconditions")
        classes = KnownClasses(dynamics_of(mdp._model))
        listed = ListedModel(classes, listed_moves(classes))
        self.discount, self.actions, self._listed_states = mdp.discount, len(mdp.actions), len(listed.classes.rank)
        self._least_reward = min(float(listed.rewards.min()), 0.0)
        self._rewards: list[list[float]] = (listed.rewards - self._least_reward).T.tolist()
        self._successors: dict[tuple[int, int], Chances] = {}
        self._sights: dict[tuple[int, int], list[Chances]] = defaultdict(list)
        self._add_moves(listed)
        self._delayed = False
        self.start = self._start(ListedPomdp(listed, None))

    def successors(self, state: int, action: int) -> Chances:
        return self._successors[self._listed(state), action]

    def observations(self, arrival: int, action: int) -> Chances:
        return self._sights[self._listed(arrival), action][arrival // (self._listed_states + 1)]

    def reward(self, state: int, action: int) -> float:
        return self._rewards[self._listed(state)][action]

    @property
    def scale(self) -> float:
        """A difference of values here, over the same in the model."""
        return self.discount if self._delayed else 1.0

    def original(self, value: float) -> float:
        """The model's value at the start, from this one's."""
        return value / self.scale + self._least_reward / (1 - self.discount)

    def _listed(self, state: int) -> int:
        """The state that this is a copy of."""
        return state % (self._listed_states + 1)

    def _arrival(self, state: int, action: int, seen: Chances) -> int:
        """The copy of a state that shows this."""
        sights = self._sights[state, action]
        if seen not in sights:
            sights.append(seen)
        return state + sights.index(seen) * (self._listed_states + 1)

    def _add_moves(self, listed: ListedModel) -> None:
        numbers: dict[tuple[int, ...], int] = {}
        for (own_class, action), move in listed.moves.items():
            outcomes = [numbers.setdefault(tuple(seen), len(numbers)) for seen in move.emission.observations.tolist()]
            kinds = _chances(move.emission.rows, outcomes)
            pairs = zip(move.landing.tolist(), move.kind.tolist(), strict=True)
            rows = _chances(move.transition, [self._arrival(state, action, kinds[kind]) for state, kind in pairs])
            for state, row in enumerate(move.row.tolist(), listed.classes.span(own_class).start):
                self._successors[state, action] = rows[row]

    def _start(self, pomdp: ListedPomdp) -> Chances:
        starts = [
            list(zip(pomdp.numbers(place).tolist(), (chance * place.weights).tolist(), strict=True))
            for chance, place in pomdp.starts
        ]
        if len(starts) == 1:
            return starts[0]
        self._delayed = True
        self._rewards.append([0.0] * self.actions)
        for action in range(self.actions):
            self._successors[self._listed_states, action] = [
                (self._arrival(state, action, [(seen, 1.0)]), chance)
                for seen, start in enumerate(starts)
                for state, chance in start
            ]
        return [(self._listed_states, 1.0)]


def _chances(matrix: Rows, labels: list[int]) -> list[Chances]:
    """Each row, with a label in place of each column. Columns with one label are added."""
    chances, columns, ends = (array.tolist() for array in matrix)
    rows = []
    for first, end in pairwise(ends):
        row: dict[int, float] = defaultdict(float)
        for i in range(first, end):
            row[labels[columns[i]]] += chances[i]
        rows.append(list(row.items()))
    return rows
