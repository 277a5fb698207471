"""Compares factored_mse with flat enumeration and with Storm. Run `python -m benchmarks --help` in the checkout."""
