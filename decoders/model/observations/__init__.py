"""Reads observations in all their forms, without a Python loop over steps."""
