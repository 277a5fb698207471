"""Solving a POMDP from both sides: a controller whose values are exact, and a ceiling (docs/hidden-state.md)."""
