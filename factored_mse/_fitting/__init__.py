"""Fitted values, for models that are too large to solve (docs/approximate.md)."""
