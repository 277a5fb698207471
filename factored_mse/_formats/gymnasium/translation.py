"""From an environment to a model. There a transition ends the episode, and here a state does."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._compile.assembly import revised
from ..._diagrams import Floats, Manager, Mask
from ..._errors import InputError, ModelError, quoted
from ..._limits import progress
from ..._model.listed import Matrix
from ..._model.model import Model, Precondition, Term
from ..._model.names import Names
from ..array_states import goal_mask
from ..arrays import model_from_arrays
from .table import Table, read_table
from .vocabulary import Vocabulary, vocabulary_of

_GOES_ON = "the precondition of an unfinished episode"
_NOT_THE_RETURN = (
    "An episode that ends outside the goal counts as lost, whatever it earns, "
    "so with no discount or horizon the advice need not have the best return in Gymnasium."
)
_HARMLESS_WRAPPERS = frozenset(
    {"TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "Autoreset", "RecordEpisodeStatistics"}
    | {"RecordVideo", "RenderCollection", "HumanRendering"}
)


def model_from_gymnasium(env: Any, *, discount: float, horizon: int | None, goal: Any) -> Model:
    if not hasattr(env, "unwrapped"):
        raise InputError(f"expected an environment, such as gymnasium.make returns, not {quoted(env)}")
    progress("reading the environment's table")
    table = read_table(env.unwrapped)
    words, start = vocabulary_of(env.unwrapped, table), _start(env.unwrapped, table)
    variables, ends = words.variables, table.terminal | words.success
    arrived = words.success if goal is None else _chosen(words, goal)
    has_a_goal = goal is not None or arrived.any()
    if ends.any() and not has_a_goal and discount == 1 and horizon is None:
        raise ModelError("the lake has no G, so it needs a discount below 1, a horizon or a goal")
    if _needs_a_flag(table, ends, start):
        # The flag comes first, so that an observation is still the number of its state.
        variables = {"ended": ("false", "true"), **variables}
        arrived, ends = np.concatenate([arrived & ~ends, arrived & ends]), np.repeat([False, True], table.states)
        start = None if start is None else np.concatenate([start, 0 * start])
        table = table._replace(states=2 * table.states, target=table.target + table.states * table.terminated)
    model = model_from_arrays(
        [_matrix(table, action, ends) for action in range(table.actions)],
        np.zeros(table.states),
        discount=discount,
        horizon=horizon,
        variables=variables,
        actions=words.actions,
        start=start,
        goal=arrived if has_a_goal else None,
    )
    diagram, costs = partial(model.manager.table, range(model.manager.n)), _costs(table, words.topics, ends)
    integers = frozenset(x for x, values in enumerate(variables.values()) if isinstance(values, range))
    pays_for_arriving_alone = (table.reward == arrived[table.target])[~ends[table.state]].all()
    may_differ = discount == 1 and horizon is None and (ends & ~arrived).any() and not pays_for_arriving_alone
    return revised(
        model,
        names=replace(model.names, integers=integers),
        # Only in a model with a goal does a run end where no action is allowed, so holes alone need an empty one.
        goal=model.manager.zero if ends.any() and not has_a_goal else model.goal,
        reward=[],
        costs=[
            [Term(diagram(cost[action]), topic, topic=topic) for topic, cost in costs.items()]
            for action in range(table.actions)
        ],
        preconditions=[[Precondition(diagram(~ends), _GOES_ON)]] * table.actions,
        phrases={"actions": dict(words.action_phrases)},
        caveats=[*_about_wrappers(env, model.timing.horizon), *[_NOT_THE_RETURN] * bool(may_differ)],
    )


def _start(env: Any, table: Table) -> Floats | None:
    given = getattr(env, "initial_state_distrib", getattr(env, "isd", None))
    if given is None:
        return None
    if (start := np.asarray(given)).shape != (table.states,) or start.dtype.kind not in "biuf":
        raise ModelError(f"the start distribution must be {table.states:,} probabilities, not {quoted(given)}")
    return start.astype(float)


def _chosen(words: Vocabulary, goal: Any) -> Mask:
    names = Names(tuple(words.variables), tuple(tuple(map(str, values)) for values in words.variables.values()), ())
    return goal_mask(names, Manager(names.arities), goal)


def _needs_a_flag(table: Table, ends: Mask, start: Floats | None) -> bool:
    """Whether an episode can go on in a state where another one ends."""
    goes_on_there = ~ends[table.state] & ~table.terminated & ends[table.target]
    return bool(goes_on_there.any() or (start is not None and start[ends].any()))


def _matrix(table: Table, action: int, ends: Mask) -> Matrix:
    """The ends stay where they are, whatever the table says."""
    from scipy.sparse import csr_array, diags_array

    own = (table.action == action) & ~ends[table.state]
    moves = csr_array((table.probability[own], (table.state[own], table.target[own])), shape=(table.states,) * 2)
    return moves + diags_array(ends.astype(float))


def _costs(table: Table, topics: NDArray[np.str_], ends: Mask) -> dict[str, Floats]:
    """For each topic, its expected reward by action and state, negated."""

    def summed(weights: Floats) -> Floats:
        pairs = table.action * table.states + table.state
        return np.bincount(pairs, weights, table.actions * table.states).reshape(table.actions, -1).astype(float)

    # Each topic's chance is a ratio of like sums, so that what is sure to be paid has exactly its level.
    whole, costs = summed(table.probability), {}
    for topic in np.unique(topics[(table.reward != 0) & ~ends[table.state]]).tolist():
        rewards = table.reward * (topics == topic)
        level = rewards[np.abs(rewards).argmax()]
        costs[topic] = -level * (summed(table.probability * (rewards / level)) / np.where(whole > 0, whole, 1))
    return costs


def _about_wrappers(env: Any, horizon: int | None) -> Iterator[str]:
    while env is not env.unwrapped:
        name = type(env).__name__
        if name == "TimeLimit" and (horizon is None or horizon > env._max_episode_steps):
            limit = env._max_episode_steps
            yield f"Gymnasium stops an episode after {limit} steps, which counts here only with a horizon of {limit}."
        elif name not in _HARMLESS_WRAPPERS:
            yield f"The wrapper {name} was ignored: this is the model of the environment inside it."
        env = env.env
