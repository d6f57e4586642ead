"""The runners-up to the best path."""
