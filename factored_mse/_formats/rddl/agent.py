"""A policy as an agent for pyRDDLGym's simulator, and an agent as a policy. Both work from the model's names."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..._diagrams import Ints
from ..._errors import InputError, quoted
from ..._model.asked_policy import FunctionPolicy
from ..._model.asking import at_state
from ..._model.batches import Batches
from ..._model.names import Names
from .choices import Choices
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
            simulator_name(variable): (variable, _by_simulator_value(values))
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


def _by_simulator_value(values: Sequence[str]) -> dict[object, str]:
    """The observation space, and a simulator with `objects_as_strings=False`, give an object as its index."""
    found: dict[object, str] = {simulator_value(value): value for value in values}
    if all(isinstance(key, str) for key in found):
        found.update(enumerate(values))
    return found


_TRIALS = 64
"""How often an agent is asked about its first state, to see that it always answers alike."""


def as_policy(agent: Any, batches: Batches, memory: int | None) -> FunctionPolicy:
    """An agent's choice as a function of the state. Its answers are remembered: all, or up to `memory` bytes."""
    if isinstance(agent, _Agent):
        if agent._horizon is None:
            return FunctionPolicy(batches, _Timeless(agent._advice), memory)
        if agent._horizon != (horizon := batches.objective.horizon):
            has = "none" if horizon is None else horizon
            raise InputError(f"the agent counts down from a horizon of {agent._horizon}, but the model has {has}")
        return FunctionPolicy(batches, agent._advice, memory)
    if any(kind.__name__ == "RandomAgent" for kind in type(agent).__mro__):
        raise InputError(
            "a random agent gives one draw, not its probabilities: "
            'pass those, as in {"otherwise": dict.fromkeys(mdp.actions, 1 / len(mdp.actions))}'
        )
    return _ForeignPolicy(batches, agent, memory)


class _Timeless:
    def __init__(self, advice: Advice) -> None:
        self._advice = advice

    def __call__(self, state: Mapping[str, str]) -> str | None:
        return self._advice(state)


class _ForeignPolicy(FunctionPolicy):
    """Another's agent."""

    caveats = (
        "The agent was taken to be a function of the state alone. "
        "If it draws at random, counts steps or remembers, these figures are not its own.",
    )

    def __init__(self, batches: Batches, agent: Any, memory: int | None) -> None:
        super().__init__(batches, _Environment(agent, batches.names), memory)
        self._choices, self._is_steady = Choices(batches.names), False

    def _choose(self, states: Ints, steps_left: int | None) -> Any:
        if not self._is_steady:
            if len(set(self._function.each(states[:1].repeat(_TRIALS, axis=0), steps_left, self._read))) > 1:
                raise InputError(
                    f"the agent gives different actions {at_state(self.names, states[0], None)}, so it draws at random "
                    "or remembers; pass a function of the state, and of steps_left, that gives its probabilities"
                )
            self._is_steady = True
        return super()._choose(states, steps_left)

    def _read(self, answer: object) -> int:
        return self.names.action(self._choices.action(answer))


class _Environment:
    """Calls an agent as `BaseAgent.evaluate` does: after `reset()`, and with the state as `RDDLEnv` gives it.

    The values are numpy's, on which `~` and `+` do not mean what they do on Python's bools.
    """

    def __init__(self, agent: Any, names: Names) -> None:
        self._agent, self._is_reset = agent, not hasattr(agent, "reset")
        self._variables = [
            (variable, simulator_name(variable), {value: np.asarray(simulator_value(value))[()] for value in values})
            for variable, values in zip(names.variables, names.values, strict=True)
        ]
        groundings: dict[str, dict[str, list[str]]] = {}
        for variable, key, _ in self._variables if getattr(agent, "use_tensor_obs", False) else ():
            name, _, objects = variable.removesuffix(")").partition("(")
            groundings.setdefault(name, {})[key] = objects.split(",")
        self._tensors = [
            (name, list(own), [len(set(column)) for column in zip(*own.values(), strict=True)])
            for name, own in groundings.items()
        ]
        """For a vectorized agent: each fluent's groundings, in row-major order, and its shape, which is never ()."""

    def __call__(self, state: Mapping[str, str]) -> object:
        if not self._is_reset:
            self._agent.reset()
            self._is_reset = True
        ground = {key: values[state[variable]] for variable, key, values in self._variables}
        tensors = {name: np.reshape([ground[key] for key in keys], shape) for name, keys, shape in self._tensors}
        return self._agent.sample_action(tensors or ground)
