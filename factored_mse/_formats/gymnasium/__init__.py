"""Gymnasium's tabular environments (docs/gymnasium.md). Only their attributes are read, so it is never imported."""

from .policy import ObservationPolicy
from .translation import model_from_gymnasium

__all__ = ["ObservationPolicy", "model_from_gymnasium"]
