"""The domains that ship with the package, by name."""

import importlib

from .._errors import InputError, quoted, suggestion
from .mdp import MDP

EXAMPLES = ("course-advising", "diabetes", "handwashing", "hazard", "sysadmin", "ford", "road")
HIDDEN_EXAMPLES = ("tiger", "handwashing-hidden")
"""Those that have observations."""
_VARIANTS = {"handwashing-hidden": ("handwashing", {"hidden": True})}


def example(name: str) -> MDP:
    """A shipped domain at its default size. For other sizes, call `build` in its module of `factored_mse.domains`."""
    if name not in (known := (*EXAMPLES, *HIDDEN_EXAMPLES)):
        raise InputError(f"there is no example {quoted(name)}{suggestion(name, known)}")
    module, options = _VARIANTS.get(name, (name.replace("-", "_"), {}))
    mdp: MDP = importlib.import_module(f"factored_mse.domains.{module}").build(**options)
    return mdp
