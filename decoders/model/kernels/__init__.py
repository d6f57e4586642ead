"""Checking and scoring observations, and the sums from which emissions are fitted."""
