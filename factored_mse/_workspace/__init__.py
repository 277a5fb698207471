"""What stands behind the public classes: the choice of engine, the solved regions, and caches."""
