"""The libraries that draw, and those that serve the explorer, are optional extras."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .._errors import InputError
from .._formats.files import PathLike, writing

_EXTRAS = {"matplotlib": "plot", "starlette": "explore", "uvicorn": "explore"}


@contextmanager
def needing_an_extra(what: str) -> Iterator[None]:
    """Enclose the import of a module that uses one."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (library := str(error.name).partition(".")[0]) not in _EXTRAS:
            raise
        raise InputError(
            f"{what} needs {library}, which is missing; install factored-mse[{_EXTRAS[library]}]"
        ) from None


def write_plot(path: PathLike, draw: Callable[[Any, str], bytes]) -> None:
    """`draw` is given the module of plots, and the format."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in ("png", "svg", "pdf"):
        raise InputError(f"{path}: the name of a plot must end in .png, .svg or .pdf")
    with needing_an_extra("a plot"):
        from . import plots
    image = draw(plots, kind)
    with writing(path) as file:
        file.write(image)
