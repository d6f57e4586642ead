"""Vectors as values in Numba kernels, and how those kernels are compiled and cached."""
