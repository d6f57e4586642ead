"""The algorithms, on arrays alone. Each owns its kernels, their layout and their workspace."""
