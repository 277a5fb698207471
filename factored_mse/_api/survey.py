"""A survey of explanations, as users see it."""

from .._formats.files import PathLike, writing
from .._presenting.extra import plotter
from .explanation import Report


class Survey(Report):
    """Explanations over many states. Print it for the tables; `to_dict` adds a point for each state."""

    def plot(self, path: PathLike) -> None:
        """Draw the lengths, and length against margin, to a .png, .svg or .pdf file. Needs the `plot` extra."""
        image = plotter(path)(self.to_dict())
        with writing(path) as file:
            file.write(image)
