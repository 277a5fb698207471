"""Factored MDPs: their names, tables and timing, conditions, sets of states and reachability."""
