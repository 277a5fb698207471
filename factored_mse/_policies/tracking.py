"""Simulated runs that note where they go: the time that they spend in some situations, and when events first happen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._diagrams import Forest, Ints, Keys, Mask
from .._limits import checkpoint
from .episodes import Runs
from .policy import Policy
from .simulator import Simulator


class Tracked(NamedTuple):
    """A run's columns are its steps in each situation; whether each holds after any step; and for each event and
    step, whether it has happened by then."""

    situations: Forest
    """A row for each action. Its last columns are the events."""
    after_the_step: Mask
    """By situation: whether it is counted in the state that a step leads to, and not in the one that it leaves."""
    window: int
    """The steps in which situations are counted."""
    events: int
    span: int
    """The steps in which events are."""

    @property
    def steps(self) -> int:
        return max(self.window, self.span)


class Tracking:
    def __init__(self, simulator: Simulator, policy: Policy, tracked: Tracked, steps_left: int | None) -> None:
        self._simulator, self._policy, self._tracked, self._steps_left = simulator, policy, tracked, steps_left
        self.width = 4 * len(tracked.after_the_step) + tracked.events * (tracked.span + 1)

    def run(self, starts: Ints, keys: Keys, first_actions: Sequence[int] | None) -> Runs:
        """Each start has a run for each first action, with one key. A last row is the first's less the second's."""
        assert first_actions
        simulator, tracked, count = self._simulator, self._tracked, len(self._tracked.after_the_step)
        states, keys = np.tile(starts, (len(first_actions), 1)), np.tile(keys, len(first_actions))
        actions = np.repeat(np.array(first_actions, np.int32), len(starts))
        time, ever = np.zeros((2, len(states), count))
        happened = np.zeros((len(states), tracked.events, tracked.span))
        for step in range(tracked.steps + 1):
            checkpoint()
            going_on = ~simulator.ended(states)
            if 0 < step < tracked.steps and going_on.any():
                left = self._steps_left and self._steps_left - step
                actions[going_on] = self._policy.drawn(states[going_on], left, keys[going_on], step)
            holds = tracked.situations.at(states, actions)
            if step <= tracked.window:
                counts = np.where(tracked.after_the_step, step > 0, step < tracked.window)
                time += holds[:, :count] * counts * going_on[:, None]
                ever = np.maximum(ever, holds[:, :count] * (step > 0))
            if 0 < step <= tracked.span:
                happened[:, :, step - 1] = holds[:, count : count + tracked.events]
            if step < tracked.steps:
                states[going_on] = simulator.successors(states[going_on], actions[going_on], keys[going_on], step)
        so_far = np.maximum.accumulate(happened, axis=2).reshape(len(states), tracked.events * tracked.span)
        scores = np.hstack([time, ever, so_far]).reshape(len(first_actions), len(starts), 2 * count + so_far.shape[1])
        difference = scores[0] - scores[min(len(scores) - 1, 1)]
        return Runs(np.concatenate([scores, difference[None]]), np.zeros((2, len(scores))), 0)
