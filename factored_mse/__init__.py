"""Solve factored Markov decision processes on decision diagrams, and prove each recommended action in words.

The names exported here are the public interface. Modules whose names start with an underscore are private.
"""

import pkgutil

# In a checkout, the source shadows the installed package, which is where the compiled kernel is.
__path__ = pkgutil.extend_path(__path__, __name__)

from ._api.explanation import Explanation
from ._api.loading import load
from ._api.mdp import MDP
from ._api.solution import Solution, solve
from ._errors import (
    Error,
    InputError,
    LimitError,
    MemoryLimitError,
    ModelError,
    ModelWarning,
    ParseError,
    TimeLimitError,
)

__all__ = [
    "MDP",
    "Error",
    "Explanation",
    "InputError",
    "LimitError",
    "MemoryLimitError",
    "ModelError",
    "ModelWarning",
    "ParseError",
    "Solution",
    "TimeLimitError",
    "load",
    "solve",
]
