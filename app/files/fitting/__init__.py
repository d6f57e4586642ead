"""Learning a model from a file, and judging it."""
