"""Reward less cost as components, and their leaves as scenarios."""
