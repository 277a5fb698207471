"""An agent for pyRDDLGym's simulator, as a policy."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._diagrams import Ints
from .._errors import InputError
from .._formats.rddl.agent import Advice, AdviceAgent
from .._formats.rddl.choices import ActionReader
from .._formats.rddl.spelling import simulator_name, simulator_value
from .._model.names import Names
from .calls import at_state
from .functions import FunctionPolicy
from .simulator import Simulator

_TRIALS = 64
"""How often an agent is asked about its first state, to see that it always answers alike."""


def agent_policy(agent: Any, simulator: Simulator, memory: int | None) -> FunctionPolicy:
    """An agent's choice as a function of the state. Its answers are remembered: all, or up to `memory` bytes."""
    if isinstance(agent, AdviceAgent):
        if agent.start is not None:
            raise InputError(
                "this agent acts on beliefs, but here a policy is shown the state: for what it earns, use "
                "solution.simulate or pyRDDLGym; for an agent that sees the state, solve with fully_observed=True"
            )
        if agent.horizon is None:
            return FunctionPolicy(simulator, _Timeless(agent.advice), memory)
        if agent.horizon != (horizon := simulator.timing.horizon):
            has = "none" if horizon is None else horizon
            raise InputError(f"the agent counts down from a horizon of {agent.horizon}, but the model has {has}")
        return FunctionPolicy(simulator, agent.advice, memory)
    if any(kind.__name__ == "RandomAgent" for kind in type(agent).__mro__):
        raise InputError(
            "a random agent gives one draw, not its probabilities: "
            'pass those, as in {"otherwise": dict.fromkeys(mdp.actions, 1 / len(mdp.actions))}'
        )
    return _ForeignPolicy(simulator, agent, memory)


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

    def __init__(self, simulator: Simulator, agent: Any, memory: int | None) -> None:
        super().__init__(simulator, _Environment(agent, simulator.names), memory)
        self._choices, self._is_steady = ActionReader(simulator.names), False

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
