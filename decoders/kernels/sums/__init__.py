"""Forward-backward, in scaled form and in log space, and what is read from its tables."""
