"""Example domains, written to be copied. Each module has one function, `build`, which returns an MDP."""
