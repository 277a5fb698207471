"""Compares factored_mse with other solvers. Run `python -m benchmarks --help` in the checkout."""
