"""A survey of explanations, as users see it."""

from .._formats.files import PathLike
from .._presenting import survey_text
from .._presenting.extra import write_plot
from .._questions.survey import Lengths
from .explanation import Report


class Survey(Report):
    """Explanations over many states. Print it for the tables; `to_dict` adds a point for each state."""

    def plot(self, path: PathLike) -> None:
        """Draw the lengths, and length against margin, to a .png, .svg or .pdf `path`. It needs the `plot` extra."""
        data = self.to_dict()  # a pickle keeps nothing else
        proved = [(p["margin"], p["length"]) for p in data["points"] if p["sufficient"] and p["margin"] is not None]
        title = survey_text.heading(data["states"], data["surveyed"], data["population"] == "all", data["seed"])
        write_plot(path, lambda plots, kind: plots.survey(title, Lengths.of(proved, data["error_bound"] / 64), kind))
