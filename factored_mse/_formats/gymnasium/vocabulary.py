"""What an environment's numbers mean. An observation is the row-major index of the variables' values."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._diagrams import Mask
from ..._errors import InputError
from .table import Table

MAX_REWARD_LEVELS = 12
"""More topics than this would say less than two do."""

_STEP = "each step"
_STANDS = ("red", "green", "yellow", "blue")


class Vocabulary(NamedTuple):
    variables: Mapping[str, Sequence[str | int]]
    actions: Sequence[str]
    topics: NDArray[np.str_]
    """For each outcome, what its reward is for."""
    success: Mask
    """For each state, whether it is a goal to end there."""
    action_phrases: Mapping[str, str]


def vocabulary_of(env: Any, table: Table) -> Vocabulary:
    """A subclass of a known environment keeps its words, as long as they fit its table."""
    known = {"TaxiEnv": _taxi, "FrozenLakeEnv": _frozen_lake, "CliffWalkingEnv": _cliff_walking}
    for kind in type(env).__mro__:
        if kind.__module__.startswith("gymnasium.") and kind.__name__ in known:
            words = known[kind.__name__](env, table)
            if words and len(words.actions) == table.actions:
                return words
    actions = [str(action) for action in range(table.actions)]
    return Vocabulary({"state": range(table.states)}, actions, _by_level(table, {}), table.terminal, {})


def _taxi(env: Any, table: Table) -> Vocabulary | None:
    if getattr(env, "fickle_passenger", False) and getattr(env, "fickle_probability", 1):
        raise InputError(
            "Taxi's table leaves out the fickle passenger, whose change of mind is hidden from the observation: "
            "make the environment with fickle_passenger=False"
        )
    if table.states != math.prod(shape := (5, 5, 5, 4)):
        return None
    _, _, passenger, destination = np.unravel_index(np.arange(table.states), shape)
    moves = "south", "north", "east", "west"
    return Vocabulary(
        {"row": range(5), "column": range(5), "passenger": (*_STANDS, "aboard"), "destination": _STANDS},
        (*moves, "pickup", "dropoff"),
        _by_level(table, {-1: _STEP, -10: "illegal pick-up or drop-off", 20: "delivery"}),
        passenger == destination,
        _going(moves) | {"pickup": "picking up", "dropoff": "dropping off"},
    )


def _frozen_lake(env: Any, table: Table) -> Vocabulary | None:
    if table.states != env.desc.size:
        return None
    goal, hole = (env.desc.ravel() == letter for letter in (b"G", b"H"))
    topics = np.select([goal, hole], ["reaching the goal", "falling into a hole"], _STEP)[table.target]
    return _grid(env.desc.shape, ("left", "down", "right", "up"), topics, goal)


def _cliff_walking(env: Any, table: Table) -> Vocabulary | None:
    if table.states != math.prod(env.shape):
        return None
    topics = _by_level(table, {-1: _STEP, -100: "falling off the cliff"})
    return _grid(env.shape, ("up", "right", "down", "left"), topics, table.terminal)


def _grid(shape: Sequence[int], moves: Sequence[str], topics: NDArray[np.str_], success: Mask) -> Vocabulary:
    return Vocabulary({"row": range(shape[0]), "column": range(shape[1])}, moves, topics, success, _going(moves))


def _going(moves: Sequence[str]) -> dict[str, str]:
    return {move: f"going {move}" for move in moves}


def _by_level(table: Table, known: Mapping[float, str]) -> NDArray[np.str_]:
    levels, which = np.unique(table.reward, return_inverse=True)
    if np.count_nonzero(levels) > MAX_REWARD_LEVELS:
        return np.where(table.reward > 0, "positive rewards", "negative rewards")
    return np.array([known.get(level, f"reward of {level:g}") for level in levels.tolist()])[which]
