"""Opening a model, whatever its format."""

from .._formats.files import PathLike
from .._formats.spudd_reader import read_spudd
from .._limits import watching
from .mdp import MDP


def load(
    path: PathLike,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    max_memory: int | str | None = None,
    time_limit: float | None = None,
) -> MDP:
    """Read a SPUDD file in any dialect, plain or gzipped. `discount` and `horizon` replace the file's own.

    Raises InputError (ParseError or ModelError, if the file could be read) or LimitError.
    """
    with watching(max_memory, time_limit):
        return MDP(read_spudd(path, discount=discount, horizon=horizon))
