"""Factored MDPs: their names, tables, objective, sets of states, reachability and simulator."""
