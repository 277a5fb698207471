"""Opening a model, whatever its format, and opening a saved solution."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from .._compile.goals import awaiting_goal, with_goal
from .._errors import InputError, blaming, quoted
from .._formats import saved
from .._formats.arrays import model_from_arrays
from .._formats.files import PathLike
from .._formats.gymnasium import model_from_gymnasium
from .._formats.reading import read_model, refuse_instance
from .._limits import progress, watching
from .._model.conditions import states_where
from .examples import example
from .mdp import MDP
from .plan import opened_plan
from .solution import Solution, opened

EXAMPLE = "example:"


def load(
    path: PathLike,
    *,
    instance: PathLike | None = None,
    discount: float | None = None,
    horizon: int | None = None,
    goal: str | None = None,
    max_memory: int | str | None = None,
    time_limit: float | None = None,
) -> MDP:
    """Read a `path`: a model's file, an RDDL or PPDDL domain with its `instance`, `example:NAME`, or a saved solution.

    A file may be SPUDD, Cassandra's .pomdp or POMDPX, plain or gzipped.
    `discount` and `horizon` replace the model's own, and so does `goal`, a condition such as
    "place = home". `max_memory` and `time_limit` are as for `solve`.
    Raises InputError (ParseError or ModelError, if the file could be read) or LimitError.

    >>> fm.load("example:ford", horizon=5)
    <MDP: 2 variables, 8 states, 3 actions; discount 0.9, horizon 5>
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"load takes a path, not {quoted(path)}")
    with watching(max_memory, time_limit):
        progress(f"reading {path}")
        if isinstance(path, str) and path.startswith(EXAMPLE):
            refuse_instance(path, instance)
            model = example(path.removeprefix(EXAMPLE))._model
            model = (model if goal is None else awaiting_goal(model)).overridden(discount, horizon)
        else:
            model = read_model(path, instance, discount, horizon, ends=goal is not None)
        if goal is not None:
            with blaming("the goal"):
                states = states_where(model.names, model.manager, goal)
            model = with_goal(model, states)
        return MDP(model)


def load_solution(
    path: PathLike, *, max_memory: int | str | None = None, time_limit: float | None = None
) -> Solution | Any:
    """Open the `path` that `Solution.save` wrote, without solving again; or the `Plan` that `Plan.save` wrote.

    Raises InputError if it is damaged or too new. `max_memory` and `time_limit` are as for `solve`.
    """
    with watching(max_memory, time_limit):
        progress(f"opening {path}")
        packed = saved.read(path)
        return opened_plan(packed, path) if saved.holds_a_plan(packed) else opened(packed, path, time_limit)


def from_arrays(
    transitions: Any,
    rewards: Any,
    *,
    discount: float = 1.0,
    horizon: int | None = None,
    states: Sequence[str] | None = None,
    actions: Sequence[str] | None = None,
    variables: Mapping[str, Iterable[object]] | None = None,
    start: Any = None,
    goal: Any = None,
    max_memory: int | str | None = None,
    time_limit: float | None = None,
) -> MDP:
    """A flat MDP in pymdptoolbox's convention, dense or sparse. A reward of -inf forbids the action.

    Args:
        transitions: By action, state and next state.
        rewards: By state; by state and action; or by action, state and next state.
        discount: One of 1 needs a goal or a horizon.
        horizon: The number of decisions.
        states: Their names, as the values of the one variable, "state".
        actions: Their names.
        variables: Each one's values, if the states are their product, with the last changing fastest.
        start: A state's name or index, or a distribution.
        goal: A condition, names or indices of states, or a boolean mask.
        max_memory: As for `solve`.
        time_limit: As for `solve`.
    """
    with watching(max_memory, time_limit):
        return MDP(
            model_from_arrays(
                transitions,
                rewards,
                discount=discount,
                horizon=horizon,
                states=states,
                actions=actions,
                variables=variables,
                start=start,
                goal=goal,
            )
        )


def from_gymnasium(env: Any, *, discount: float = 1.0, horizon: int | None = None, goal: Any = None) -> MDP:
    """The model in the transition table of a Gymnasium `env`, with a `discount` and `horizon`.

    States and actions keep Gymnasium's order. The goal is to end the episode, but not in one of FrozenLake's holes.
    `goal`, in any form that `from_arrays` takes, replaces that. A time limit is no horizon unless you pass it as one.
    """
    with watching():
        return MDP(model_from_gymnasium(env, discount=discount, horizon=horizon, goal=goal))


def limits(
    *,
    max_memory: int | str | None = None,
    time_limit: float | None = None,
    threads: int | None = None,
    progress: Callable[[str, float | None], None] | None = None,
) -> AbstractContextManager[object]:
    """Put all the work in a `with` block under one `max_memory`, `time_limit` and number of `threads`, as for `solve`.

    `progress` is told each stage in words, and the share of it that is done if that is known.
    What it raises stops the work.
    """
    return watching(max_memory, time_limit, progress, threads)
