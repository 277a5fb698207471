"""A forecast, as users see it."""

from collections.abc import Callable
from typing import Any

from .._formats.files import PathLike
from .._presenting.advice_json import Json
from .._presenting.extra import write_plot
from .explanation import Report


class Forecast(Report):
    """The chance of an event after each first action. Print it for the table. Get one from `Solution.forecast`."""

    def __init__(
        self, text: str, summary: Json, chart: tuple[str, str, dict[str, str]], shown: Callable[[], str] | None = None
    ) -> None:
        super().__init__(text, summary, shown=shown)
        self._chart = chart

    @property
    def chance(self) -> dict[str, float]:
        """For each allowed action, the probability that the event happens within the time."""
        return dict(self._data["chance"])

    @property
    def steps_until(self) -> dict[str, float | None]:
        """For each, the mean first step at which it does, given that it does. None where it cannot."""
        return dict(self._data["steps_until"])

    def plot(self, path: PathLike) -> None:
        """Draw the chance over time under each action, to a .png, .svg or .pdf `path`. It needs the `plot` extra."""
        title, steps, actions = self._chart
        lines = [(words, self._data["by_step"][action]) for action, words in actions.items()]
        write_plot(path, lambda plots, kind: plots.chance_over_time(title, steps, lines, kind))

    def __reduce__(self) -> tuple[Any, ...]:
        return Forecast, (self._text, self._data, self._chart)
