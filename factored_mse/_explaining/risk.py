"""Against a rival that may never arrive, the reason is that risk."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple


class Risk(NamedTuple):
    action: int
    probability: float
    """Of arriving after it."""
    facts: Mapping[int, int] = MappingProxyType({})
    lost_there: float = 0.0
    """The probability that the run is lost in a state with these facts."""
