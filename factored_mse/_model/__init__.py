"""Factored MDPs: their names, tables, checks and reward components."""
