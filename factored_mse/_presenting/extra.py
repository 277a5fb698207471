"""The libraries that draw are an optional extra."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .._errors import InputError
from .._formats.files import PathLike


@contextmanager
def needing_plot_extra(what: str) -> Iterator[None]:
    """Enclose the import of a module that draws."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (library := str(error.name).partition(".")[0]) not in ("jinja2", "matplotlib"):
            raise
        raise InputError(f"{what} needs {library}, which is missing; install factored-mse[plot]") from None


def plot_format(path: PathLike) -> str:
    """Raises InputError if no plot can be written there."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in ("png", "svg", "pdf"):
        raise InputError(f"{path}: the name of a plot must end in .png, .svg or .pdf")
    with needing_plot_extra("a plot"):
        importlib.import_module(".plots", __package__)
    return kind
