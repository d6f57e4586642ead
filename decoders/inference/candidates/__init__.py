"""Decodes a lattice of candidates, in time and memory that follow its nodes and arcs."""
