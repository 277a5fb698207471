"""The domains that ship with the package, by name."""

import importlib

from .._errors import InputError, quoted, suggestion
from .mdp import MDP

EXAMPLES = ("course-advising", "diabetes", "handwashing", "hazard", "sysadmin", "ford", "road")


def example(name: str) -> MDP:
    """A shipped domain at its default size. For other sizes, call `build` in its module of `factored_mse.domains`."""
    if name not in EXAMPLES:
        raise InputError(f"there is no example {quoted(name)}{suggestion(name, EXAMPLES)}")
    mdp: MDP = importlib.import_module(f"factored_mse.domains.{name.replace('-', '_')}").build()
    return mdp
