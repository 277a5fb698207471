"""How near to 1 the probabilities in Cassandra's format and in POMDPX must sum."""

from collections.abc import Callable

from .._compile.checks import AUTHOR_ROUNDING
from .._errors import ModelError

_USUAL_ROUNDING = 1e-5
"""pomdp-solve's tolerance. Many published files need it, so it deserves no warning."""


def check_sum(total: float, subject: Callable[[], str], notes: list[str]) -> None:
    """Refuse a sum that is far from 1, and note the first that its author rounded. `subject` begins the message."""
    if abs(total - 1) > AUTHOR_ROUNDING:
        raise ModelError(f"{subject()} sum to {total:.10g}, not 1")
    if abs(total - 1) > _USUAL_ROUNDING and not notes:
        notes.append(f"{subject()} sum to {total:.10g}; all such rows were rescaled")
