"""The engine that lists states, with a sparse row for each action that a state allows."""

from .cost import ListingCost
from .engine import ExplicitEngine, FlatEngine
from .visited import on_few_visited_states, on_visited_states

__all__ = ["ExplicitEngine", "FlatEngine", "ListingCost", "on_few_visited_states", "on_visited_states"]
