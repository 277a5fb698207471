"""Proofs as sentences, text, JSON, plots and pages."""
