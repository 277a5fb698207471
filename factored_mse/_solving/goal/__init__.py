"""Goal problems: no discount and no horizon (docs/goals.md)."""
