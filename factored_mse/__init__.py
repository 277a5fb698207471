"""Solve factored Markov decision processes on decision diagrams, and prove each recommended action in words.

The names exported here are the public interface. Modules whose names start with an underscore are private.
"""

# ruff: noqa: E402
from . import _interrupts

_interrupts.leave_at_once()

import pkgutil

# In a checkout, the source shadows the installed package, which is where the compiled kernel is.
__path__ = pkgutil.extend_path(__path__, __name__)

from ._api import old_pickles
from ._api.answers import Step
from ._api.belief import Belief
from ._api.builder import Builder
from ._api.cases import Cases
from ._api.diagram import Diagram, Occupancy
from ._api.estimate import Estimate, estimate
from ._api.evaluation import Evaluation, evaluate
from ._api.explanation import Explanation, Report, Why
from ._api.explorer import Explorer
from ._api.forecast import Forecast
from ._api.loading import from_arrays, from_gymnasium, limits, load, load_solution
from ._api.mdp import MDP
from ._api.plan import Plan, approximate
from ._api.policies import batched, greedy, load_rules
from ._api.solution import Solution, solve
from ._api.summary import Summary
from ._api.survey import Survey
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

old_pickles.register()

__version__ = "0.2.0"

__all__ = [
    "MDP",
    "Belief",
    "Builder",
    "Cases",
    "Diagram",
    "Error",
    "Estimate",
    "Evaluation",
    "Explanation",
    "Explorer",
    "Forecast",
    "InputError",
    "LimitError",
    "MemoryLimitError",
    "ModelError",
    "ModelWarning",
    "Occupancy",
    "ParseError",
    "Plan",
    "Report",
    "Solution",
    "Step",
    "Summary",
    "Survey",
    "TimeLimitError",
    "Why",
    "approximate",
    "batched",
    "estimate",
    "evaluate",
    "from_arrays",
    "from_gymnasium",
    "greedy",
    "limits",
    "load",
    "load_rules",
    "load_solution",
    "solve",
]
