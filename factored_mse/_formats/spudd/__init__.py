"""SPUDD in every dialect (docs/spudd.md)."""
