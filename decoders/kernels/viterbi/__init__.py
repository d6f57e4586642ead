"""The best path: one driver, and the step primitives that it chooses by size."""
