"""Compiled loops: arrays in, arrays out. Callers allocate, and validate every index beforehand."""
