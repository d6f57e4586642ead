"""Each module has `races(random)`, which yields the `Race`s of one topic."""
