"""The baseline: flat enumeration in numpy and scipy, with no arithmetic on diagrams. It plugs in as an engine."""

from .engine import FlatEngine

__all__ = ["FlatEngine"]
