"""Value iteration, its error bounds, policies and frequencies, written once over `protocols` (docs/method.md)."""
