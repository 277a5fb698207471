"""The explicit engine: single states, and a sparse row for each action that a state allows."""

from .cost import ListingCost
from .engine import ExplicitEngine

__all__ = ["ExplicitEngine", "ListingCost"]
