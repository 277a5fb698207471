"""A survey of explanations, as users see it."""

from .._formats.files import PathLike, writing
from .._presenting import survey_text
from .._presenting.extra import plot_format
from .._questions.survey import Lengths
from .explanation import Report


class Survey(Report):
    """Explanations over many states. Print it for the tables; `to_dict` adds a point for each state."""

    def plot(self, path: PathLike) -> None:
        """Draw the lengths, and length against margin, to a .png, .svg or .pdf `path`. It needs the `plot` extra."""
        kind, data = plot_format(path), self.to_dict()  # a pickle keeps nothing else
        from .._presenting import plots

        proved = [(p["margin"], p["length"]) for p in data["points"] if p["sufficient"] and p["margin"] is not None]
        title = survey_text.heading(data["states"], data["surveyed"], data["population"] == "all", data["seed"])
        image = plots.survey(title, Lengths.of(proved, data["error_bound"] / 64), kind)
        with writing(path) as file:
            file.write(image)
