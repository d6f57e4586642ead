"""Kernels that follow single paths: to score, enumerate, rank or draw them."""
