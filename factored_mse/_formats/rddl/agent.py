"""A policy as an agent for pyRDDLGym's simulator, and an agent as a policy. It works from the model's names alone."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..._errors import InputError, quoted
from ..._model.names import Names
from .extra import import_pyrddlgym
from .spelling import changed_by, simulator_name, simulator_value

Advice = Callable[..., str | None]
"""From a state, and `steps_left` by keyword, to an action's name."""


def agent_for(names: Names, horizon: int | None, advice: Advice) -> Any:
    """A pyRDDLGym `BaseAgent`. It counts the steps left itself, and `reset()` starts a new episode."""
    import_pyrddlgym()
    from pyRDDLGym.core.policy import BaseAgent

    return type("Agent", (_Agent, BaseAgent), {})(names, horizon, advice)


class _Agent:
    def __init__(self, names: Names, horizon: int | None, advice: Advice) -> None:
        self._names, self._horizon, self._advice = names, horizon, advice
        self._variables = {
            simulator_name(variable): (variable, {simulator_value(value): value for value in values})
            for variable, values in zip(names.variables, names.values, strict=True)
        }
        self.reset()

    def __reduce__(self) -> tuple[Any, ...]:
        """The class is made only when pyRDDLGym is imported, so it has no name to be pickled by."""
        return agent_for, (self._names, self._horizon, self._advice), {"_steps_left": self._steps_left}

    def reset(self) -> None:
        self._steps_left = self._horizon

    def sample_action(self, state: Mapping[str, Any]) -> dict[str, bool | int | str]:
        """The action fluents that the recommended action takes off their defaults."""
        action = self._advice(self._named(state), steps_left=self._steps_left)
        if action is None:
            cause = "the horizon is used up" if self._steps_left == 0 else "the run has ended in this state"
            raise InputError(f"{cause}: call reset() before each episode")
        if self._steps_left is not None:
            self._steps_left -= 1
        return {simulator_name(fluent): simulator_value(value) for fluent, value in changed_by(action).items()}

    def _named(self, state: Mapping[str, Any]) -> dict[str, str]:
        named = {}
        for key, (variable, values) in self._variables.items():
            if key not in state:
                raise InputError(
                    f"the simulator's state lacks {quoted(key)}: "
                    "the agent needs the same instance, fully observed and not vectorized"
                )
            if getattr(state[key], "ndim", 0) or state[key] not in values:
                raise InputError(f"{variable} has no value {quoted(state[key])}")
            named[variable] = values[state[key]]
        return named


def as_function(agent: Any, names: Names, horizon: int | None) -> tuple[Advice, tuple[str, ...]]:
    """An agent's choice as a function of the state, and any caveat about taking it so."""
    if isinstance(agent, _Agent):
        if agent._horizon is None:
            return _Timeless(agent._advice), ()
        if agent._horizon != horizon:
            has = "none" if horizon is None else horizon
            raise InputError(f"the agent counts down from a horizon of {agent._horizon}, but the model has {has}")
        return agent._advice, ()
    if any(kind.__name__ == "RandomAgent" for kind in type(agent).__mro__):
        raise InputError(
            "a random agent gives one draw, not its probabilities: "
            'pass those, as in {"otherwise": dict.fromkeys(mdp.actions, 1 / len(mdp.actions))}'
        )
    if getattr(agent, "use_tensor_obs", False):
        raise InputError("the agent must take a state that is not vectorized; wrap it in a function of the state")
    caveat = (
        "The agent was taken to be a function of the state alone. "
        "If it draws at random, counts steps or remembers, these figures are not its own."
    )
    return _Foreign(agent, names), (caveat,)


class _Timeless:
    def __init__(self, advice: Advice) -> None:
        self._advice = advice

    def __call__(self, state: Mapping[str, str]) -> str | None:
        return self._advice(state)


class _Foreign:
    """Another's agent, which may also list fluents that it leaves at their defaults."""

    def __init__(self, agent: Any, names: Names) -> None:
        self._agent = agent
        self._variables = [
            (variable, simulator_name(variable), {value: simulator_value(value) for value in values})
            for variable, values in zip(names.variables, names.values, strict=True)
        ]
        self._actions = {
            frozenset((simulator_name(fluent), simulator_value(v)) for fluent, v in changed_by(action).items()): action
            for action in names.actions
        }
        self._changes = frozenset().union(*self._actions)
        self._fluents = {fluent for fluent, _ in self._changes}

    def __call__(self, state: Mapping[str, str]) -> str:
        given = self._agent.sample_action({key: values[state[variable]] for variable, key, values in self._variables})
        pairs = {(fluent, np.asarray(value).item()) for fluent, value in given.items()}
        # Names do not give the defaults. One is taken to be a value that no action sets, unless it is a number but 0.
        changed = frozenset(
            (fluent, value)
            for fluent, value in pairs
            if (fluent, value) in self._changes
            or (value and not (fluent in self._fluents and isinstance(value, bool | str)))
        )
        if changed not in self._actions:
            raise InputError(f"no action of the model is {quoted(dict(sorted(changed)))}")
        return self._actions[changed]
