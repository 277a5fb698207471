"""Models in and out. Each format knows the model and nothing above it."""
