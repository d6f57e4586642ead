"""The best path, by the max-plus recursion."""
