"""Observations are scored a tile of `LANES` steps at a time, with a step in each lane.

So the lanes are full however few the states are, and no step's score depends on its neighbours.
"""

from decoders.kernels.jit import Floats2, OutFloats1, OutFloats2, inline
from decoders.kernels.lanes import gather, item, lane_numbers, splat, store, where
from decoders.kernels.vector import LANES, Vector


@inline
def load_tile(data: Floats2, first: int, tile: OutFloats1) -> Vector:
    """Fill `tile` with a vector for each feature, and count the numbers at each step."""
    steps, width = data.shape
    lanes = lane_numbers() + first
    starts, present = where(lanes < steps, lanes, first) * width, splat(0.0)
    for n in range(width):
        x = gather(data, starts + n)
        store(tile, n * LANES, x)
        present += where(x == x, 1.0, 0.0)
    return present


@inline
def store_tile(tile: OutFloats1, at: int, first: int, out: OutFloats2) -> None:
    """Write the vectors of `tile` from `at` on, one for each state, as rows of `out`."""
    for step in range(first, min(first + LANES, len(out))):
        for state in range(out.shape[1]):
            out[step, state] = item(tile, at + state * LANES + step - first)
