"""Simulating many runs of a policy side by side. A run's key alone decides its luck."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._diagrams import Floats, Forest, Ints, Keys, uniforms
from .._limits import checkpoint
from .asked_policy import AskedPolicy
from .model import Model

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


class Ledger(NamedTuple):
    """What a run is scored on. Its columns are the total, each topic, and whether it reached the goal."""

    components: Forest
    """A row for each action, and a last row for the horizon's last state."""
    topic_of: Sequence[int]
    topics: int


class Runs(NamedTuple):
    scores: Floats
    """By first action, run and column."""
    decisions: NDArray[np.int64]
    """By first action: how often the policy was asked."""
    unfinished: int
    """The runs that were cut off."""


class Episodes:
    """Runs with `steps_left`, of which at most `steps` are simulated."""

    def __init__(self, policy: AskedPolicy, ledger: Ledger, steps_left: int | None, steps: int) -> None:
        self.policy, self.ledger, self.steps_left, self.steps = policy, ledger, steps_left, steps
        self._batches = policy.batches

    def run(self, starts: Ints, keys: Keys, first_actions: Sequence[int] | None = None) -> Runs:
        """Follow the policy from each start. With `first_actions`, each start has a run for each, with the same key.

        The scores are then those of the first action less each one's. Two runs that meet in a state stay together from
        there on, so their difference is final, and they are simulated no further.
        """
        arms, count, batches = len(first_actions or [None]), len(starts), self._batches
        arm, run = np.divmod(np.arange(arms * count), count)
        states, scores = starts[run], np.zeros((arms, count, self.ledger.topics + 2))
        apart, met = np.ones((arms, count), bool), np.zeros_like(scores)
        decisions, weight, rows = np.zeros(arms, np.int64), 1.0, scores.reshape(arms * count, -1)
        for step in range(self.steps + 1):
            checkpoint()
            going_on = ~(ended := batches.ended(states))
            if ended.any():
                scores[arm[ended], run[ended], -1] = arrived = batches.arrived(states[ended])
                if any(batches.end_visits):  # the steps that are cut off are not ours to count
                    visits = np.where(arrived, *batches.end_visits).clip(
                        max=batches.objective.mass(self.steps - step + batches.objective.by_probability)
                    )
                    scores[arm[ended], run[ended], 1:-1] += weight * visits[:, None] * self._earned(states[ended], 0)
            if first_actions and step:
                meeting = np.flatnonzero(going_on & _with_the_first(states, arm, run, count))
                places = arm[meeting], run[meeting]
                apart[places], met[places] = False, scores[0, run[meeting]] - scores[places]
                apart[0] = apart[1:].any(axis=0)
                going_on &= apart[arm, run]
            if not going_on.all():
                states, arm, run = states[going_on], arm[going_on], run[going_on]
            if step == self.steps or not len(states):
                break
            if first_actions and not step:
                actions = np.array(first_actions, np.int32)[arm]
            else:
                actions = self._actions(states, keys[run], step)
                decisions += np.bincount(arm, minlength=arms)
            rows[arm * count + run, 1:-1] += weight * self._earned(states, actions)
            states = batches.successors(states, actions, keys[run], step)
            weight *= batches.objective.discount
        if whole := self.steps == self.steps_left:
            scores[arm, run, 1:-1] += weight * self._earned(states, len(batches.names.actions))
        if first_actions:
            scores = np.where(apart[..., None], scores[0] - scores, met)
        scores[..., 0] = scores[..., 1:-1].sum(axis=-1)
        return Runs(scores, decisions, 0 if whole else len(states))

    def _actions(self, states: Ints, keys: Keys, step: int) -> Ints:
        chosen = self.policy.choices(states, None if self.steps_left is None else self.steps_left - step)
        if chosen.ndim == 2:
            cumulative = chosen.cumsum(axis=1)
            chosen = (cumulative > self._batches.chance(keys, step)[:, None] * cumulative[:, -1:]).argmax(axis=1)
        return chosen.astype(np.int32, copy=False)

    def _earned(self, states: Ints, actions: Ints | int) -> Floats:
        return self.ledger.components.sums(states, actions, self.ledger.topic_of, self.ledger.topics)


def _with_the_first(states: Ints, arm: NDArray[np.intp], run: NDArray[np.intp], count: int) -> NDArray[np.bool_]:
    """The rows of other first actions that are in the same state as their run of the first. Its rows come first."""
    row_of, firsts = np.full(count, -1), int(np.searchsorted(arm, 1))
    row_of[run[:firsts]] = np.arange(firsts)
    whole = np.ascontiguousarray(states).view(f"V{states.itemsize * states.shape[1]}").ravel()
    return np.asarray((arm > 0) & (row_of[run] >= 0) & (whole == whole[row_of[run]]))
