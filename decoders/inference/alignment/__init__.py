"""Aligns a transcript under a first-order chain, with no table of steps by positions."""
