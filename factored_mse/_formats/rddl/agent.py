"""A policy as an agent for pyRDDLGym's simulator. It works from the model's names."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..._errors import InputError, quoted
from ..._model.names import Names
from .extra import import_pyrddlgym
from .spelling import changed_by, simulator_name, simulator_value

Advice = Callable[..., str | None]
"""From a state, and `steps_left` by keyword, to an action's name."""


def agent_for(names: Names, horizon: int | None, advice: Advice, start: Callable[[], Any] | None = None) -> Any:
    """A pyRDDLGym `BaseAgent`. It counts the steps left itself, and `reset()` starts a new episode.

    For a model with observations, `start` gives the start belief.
    """
    import_pyrddlgym()
    from pyRDDLGym.core.policy import BaseAgent

    return type("Agent", (AdviceAgent, BaseAgent), {})(names, horizon, advice, start)


class AdviceAgent:
    def __init__(self, names: Names, horizon: int | None, advice: Advice, start: Callable[[], Any] | None) -> None:
        self._names, self.horizon, self.advice, self.start = names, horizon, advice, start
        self._variables = _by_simulator_name(dict(zip(names.variables, names.values, strict=True)))
        self.reset()

    def __reduce__(self) -> tuple[Any, ...]:
        """The class is made only when pyRDDLGym is imported, so it has no name to be pickled by."""
        return (
            agent_for,
            (self._names, self.horizon, self.advice, self.start),
            {"_steps_left": self._steps_left, "_last": self._last},
        )

    def reset(self) -> None:
        self._steps_left = self.horizon
        self._last: tuple[Any, str] | None = None
        """The belief at the last step, and the action that was taken."""

    def sample_action(self, state: Mapping[str, Any]) -> dict[str, bool | int | str]:
        """The action fluents that the recommended action takes off their defaults."""
        belief = None if self.start is None or self._variables.keys() <= state.keys() else self._believed(state)
        action = self.advice(belief or _named(self._variables, state), steps_left=self._steps_left)
        if action is None:
            cause = "the horizon is used up" if self._steps_left == 0 else "the run has ended in this state"
            raise InputError(f"{cause}: call reset() before each episode")
        if self._steps_left is not None:
            self._steps_left -= 1
        self._last = belief and (belief, action)
        return {simulator_name(fluent): simulator_value(value) for fluent, value in changed_by(action).items()}

    def _believed(self, observation: Mapping[str, Any]) -> Any:
        """Nothing is seen before the first action."""
        assert self.start is not None
        if self._last is None:
            return self.start()
        belief, action = self._last
        if any(value is None for value in observation.values()):
            raise InputError("the simulator has begun a new episode: call reset() before each")
        return belief.after(action, _named(_by_simulator_name(belief.mdp.observations), observation))


_Variables = dict[str, tuple[str, dict[object, str]]]


def _by_simulator_name(variables: Mapping[str, Sequence[str]]) -> _Variables:
    return {simulator_name(variable): (variable, _by_simulator_value(values)) for variable, values in variables.items()}


def _named(variables: _Variables, state: Mapping[str, Any]) -> dict[str, str]:
    named = {}
    for key, (variable, values) in variables.items():
        if key not in state:
            raise InputError(
                f"the simulator's state lacks {quoted(key)}: the agent needs the same instance, not vectorized, "
                "and fully observed unless it keeps a belief"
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
