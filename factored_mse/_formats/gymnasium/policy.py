"""A policy in Gymnasium's numbers. It works from the model's names alone."""

from collections.abc import Callable
from typing import SupportsIndex

from ..._errors import InputError
from ..._model.names import Names
from ..._options import whole


class ObservationPolicy:
    """From an observation, which is a state's row-major index, to an action's number."""

    def __init__(self, names: Names, advice: Callable[..., str | None]) -> None:
        self._names, self._advice = names, advice
        self._known: dict[tuple[int, int | None], int] = {}

    @property
    def advice(self) -> Callable[..., str | None]:
        """The same policy as a function of the state."""
        return self._advice

    def __call__(self, observation: SupportsIndex, steps_left: SupportsIndex | None = None) -> int:
        steps = None if steps_left is None else whole(steps_left, "steps_left", 0)
        asked = whole(observation, "the observation", 0, self._names.states - 1), steps
        if asked not in self._known:
            self._known[asked] = self._decided(*asked)
        return self._known[asked]

    def _decided(self, observation: int, steps_left: int | None) -> int:
        values, rest = [], observation
        for arity in reversed(self._names.arities):
            rest, value = divmod(rest, arity)
            values.append(value)
        action = self._advice(self._names.named(values[::-1]), steps_left=steps_left)
        if action is None:
            raise InputError(f"there is no action at observation {observation}: the run has ended")
        return self._names.action(action)
