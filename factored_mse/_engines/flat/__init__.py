"""Flat enumeration in numpy and scipy: a block for each state, and no arithmetic on diagrams.

scipy is imported where it is used, to keep it out of start-up.
"""

from .engine import FlatEngine

__all__ = ["FlatEngine"]
