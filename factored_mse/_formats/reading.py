"""Reading a model from a file in any of the formats, each of which recognises its own files."""

from .._errors import InputError
from .._model.model import Model
from . import saved
from .files import PathLike, read_text
from .ppddl import is_ppddl, read_ppddl
from .rddl import is_rddl, read_rddl
from .spudd.reader import parse_spudd


def read_model(path: PathLike, instance: PathLike | None, discount: float | None, horizon: int | None) -> Model:
    """`discount` and `horizon` replace the model's own. What no other format claims is taken for SPUDD."""
    if saved.is_saved(path):
        refuse_instance(path, instance)
        return saved.unpacked_model(saved.read(path), path).overridden(discount, horizon)
    if is_ppddl(text := read_text(path)):
        return read_ppddl(text, path, instance, discount=discount, horizon=horizon)
    if instance is not None or is_rddl(text):
        return read_rddl(path, instance, discount=discount, horizon=horizon)
    return parse_spudd(text, str(path), discount=discount, horizon=horizon)


def refuse_instance(path: PathLike, instance: PathLike | None) -> None:
    if instance is not None:
        raise InputError(f"{path}: only an RDDL or PPDDL domain takes an instance")
