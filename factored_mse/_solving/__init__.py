"""Structured value iteration and occupancy frequencies, on compiled diagrams (docs/method.md)."""
