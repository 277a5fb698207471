"""Reading a model from a file in any of the formats, each of which recognises its own files."""

from .._compile.goals import awaiting_goal
from .._errors import InputError
from .._model.model import Model
from . import saved
from .cassandra import is_cassandra, parse_cassandra
from .files import AlreadyRead, PathLike, decoded, read_data
from .pomdpx import is_pomdpx, parse_pomdpx
from .ppddl import is_ppddl, read_ppddl
from .rddl import is_rddl, read_rddl
from .spudd.reader import parse_spudd


def read_model(
    path: PathLike, instance: PathLike | None, discount: float | None, horizon: int | None, *, ends: bool = False
) -> Model:
    """`discount` and `horizon` replace the model's own. What no other format claims is taken for SPUDD.

    `ends` says that the caller will add a goal, so a discount of 1 needs no horizon.
    """
    if saved.is_saved(path):
        refuse_instance(path, instance)
        model = saved.unpacked_model(saved.read(path), path)
        return (awaiting_goal(model) if ends else model).overridden(discount, horizon)
    if is_pomdpx(data := read_data(path)):
        refuse_instance(path, instance)
        return parse_pomdpx(data, str(path), discount=discount, horizon=horizon, ends=ends)
    path = AlreadyRead(path, text := decoded(data))
    del data
    if is_cassandra(text):
        refuse_instance(path, instance)
        return parse_cassandra(text, str(path), discount=discount, horizon=horizon, ends=ends)
    if is_ppddl(text):
        return read_ppddl(path, instance, discount=discount, horizon=horizon, ends=ends)
    if instance is not None or is_rddl(text):
        return read_rddl(path, instance, discount=discount, horizon=horizon, ends=ends)
    return parse_spudd(text, str(path), discount=discount, horizon=horizon, ends=ends)


def refuse_instance(path: PathLike, instance: PathLike | None) -> None:
    if instance is not None:
        raise InputError(f"{path}: only an RDDL or PPDDL domain takes an instance")
