"""From tables and rules to a model. Every reader and the builder end in `assembly.assemble`."""
