"""Simulating many runs of a policy side by side."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._diagrams import Floats, Forest, Ints, Keys, number_rows
from .._limits import checkpoint
from .policy import Policy
from .simulator import Simulator


class Ledger(NamedTuple):
    """What a run is scored on. Its columns are the total, each topic, and whether it reached the goal."""

    components: Forest
    """A row for each action, and a last row for the horizon's last state."""
    topic_of: Sequence[int]
    topics: int


class Runs(NamedTuple):
    scores: Floats
    """By first action, run and column."""
    decisions: Floats
    """By first action: how often the policy was asked; and in a second row, its share of the distinct states."""
    unfinished: int
    """The runs that were cut off."""


class Episodes:
    """Runs with `steps_left`, of which at most `steps` are simulated."""

    def __init__(self, simulator: Simulator, policy: Policy, ledger: Ledger, steps_left: int | None, steps: int):
        self._simulator, self.policy, self.ledger = simulator, policy, ledger
        self.steps_left, self.steps, self.width = steps_left, steps, ledger.topics

    def run(self, starts: Ints, keys: Keys, first_actions: Sequence[int] | None = None) -> Runs:
        """Follow the policy from each start. With `first_actions`, each start has a run for each, with the same key.

        The scores are then those of the first action less each one's. Two runs that meet in a state stay together from
        there on, so their difference is final, and they are simulated no further.
        """
        arms, count, simulator = len(first_actions or [None]), len(starts), self._simulator
        arm, run = np.divmod(np.arange(arms * count), count)
        states, scores = starts[run], np.zeros((arms, count, self.ledger.topics + 2))
        apart, met = np.ones((arms, count), bool), np.zeros_like(scores)
        decisions, weight, rows = np.zeros((2, arms)), 1.0, scores.reshape(arms * count, -1)
        for step in range(self.steps + 1):
            checkpoint()
            going_on = ~(ended := simulator.ended(states))
            if ended.any():
                scores[arm[ended], run[ended], -1] = arrived = simulator.arrived(states[ended])
                if any(simulator.end_visits):
                    at_goal, stuck = simulator.end_visits  # but the steps that are cut off are not ours to count
                    visits = np.where(arrived, at_goal, min(stuck, simulator.timing.mass(self.steps - step)))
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
                distinct = len(number_rows(states)[1]) / len(states) if self.policy.work else 1
                decisions += np.outer([1, distinct], np.bincount(arm, minlength=arms))
            rows[arm * count + run, 1:-1] += weight * self._earned(states, actions)
            states = simulator.successors(states, actions, keys[run], step)
            if (quits := simulator.quits(actions)).any():
                states, arm, run = states[~quits], arm[~quits], run[~quits]
            weight *= simulator.timing.discount
        if whole := self.steps == self.steps_left:
            scores[arm, run, 1:-1] += weight * self._earned(states, len(simulator.names.actions))
        if first_actions:
            scores = np.where(apart[..., None], scores[0] - scores, met)
        scores[..., 0] = scores[..., 1:-1].sum(axis=-1)
        return Runs(scores, decisions, 0 if whole else len(states))

    def _actions(self, states: Ints, keys: Keys, step: int) -> Ints:
        steps_left, stuck = None if self.steps_left is None else self.steps_left - step, self._simulator.stuck(states)
        if not stuck.any():
            return self.policy.drawn(states, steps_left, keys, step)
        actions = np.full(len(states), self._simulator.timing.giving_up, np.int32)
        actions[~stuck] = self._actions(states[~stuck], keys[~stuck], step)
        return actions

    def _earned(self, states: Ints, actions: Ints | int) -> Floats:
        return self.ledger.components.sums(states, actions, self.ledger.topic_of, self.ledger.topics)


def _with_the_first(states: Ints, arm: NDArray[np.intp], run: NDArray[np.intp], count: int) -> NDArray[np.bool_]:
    """The rows of other first actions that are in the same state as their run of the first. Its rows come first."""
    row_of, firsts = np.full(count, -1), int(np.searchsorted(arm, 1))
    row_of[run[:firsts]] = np.arange(firsts)
    whole = np.ascontiguousarray(states).view(f"V{states.itemsize * states.shape[1]}").ravel()
    return np.asarray((arm > 0) & (row_of[run] >= 0) & (whole == whole[row_of[run]]))
