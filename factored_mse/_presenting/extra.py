"""The libraries that draw are an optional extra."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from .._errors import InputError
from .._formats.files import PathLike
from .certificate import Json


@contextmanager
def needing_plot_extra(what: str) -> Iterator[None]:
    """Enclose the import of a module that draws."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (library := str(error.name).partition(".")[0]) not in ("jinja2", "matplotlib"):
            raise
        raise InputError(f"{what} needs {library}, which is missing; install factored-mse[plot]") from None


def plotter(path: PathLike, chart: str = "survey") -> Callable[[Json], bytes]:
    """What draws one of the charts for this file. Raises InputError if nothing can."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in ("png", "svg", "pdf"):
        raise InputError(f"{path}: the name of a plot must end in .png, .svg or .pdf")
    with needing_plot_extra("a plot"):
        from . import plots
    return partial(getattr(plots, chart), kind=kind)
