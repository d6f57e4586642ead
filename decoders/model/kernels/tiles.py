"""Observations are scored a tile of `LANES` steps at a time, with a step in each lane.

So the lanes are full however few the states are, and no step's score depends on its neighbours.
In the last tile, the lanes past the last step hold anything. A tile is kept in a workspace as one
vector for each feature, then one for each covariate, then one for each state's scores.
"""

import math
from typing import NamedTuple

import numpy as np

from decoders.common.arrays import Floats
from decoders.simd.elementary import exp, log
from decoders.simd.jit import Floats2, OutFloats1, OutFloats2, inline
from decoders.simd.lanes import item, load, load_some, maximum, multiply_add, splat, store, where
from decoders.simd.transpose import SIDE, columns_to_lanes, lanes_to_columns
from decoders.simd.vector import LANES, Vector

ROWS = np.arange(LANES)


def workspace(vectors: int) -> Floats:
    """Room for a tile of so many vectors, for a cache line's start, and for transposing."""
    return np.empty(LANES * (vectors + SIDE + 1))


@inline
def load_tile(data: Floats2, first: int, tile: OutFloats1) -> None:
    """Fill `tile` with a vector for each column of `data`, from the row `first` on."""
    if data.shape[1] == 1:
        store(tile, 0, load_some(data, first, len(data) - first, 0.0))
        return
    for n in range(0, data.shape[1], SIDE):
        columns_to_lanes(data, None, ROWS, first, n, tile, n * LANES, data.shape[1] - n)


@inline
def store_tile(tile: OutFloats1, at: int, first: int, out: OutFloats2) -> None:
    """Write the vectors of `tile` from `at` on, one for each state, as rows of `out`."""
    # The last states come first, since their spare columns spill into the next row.
    for state in range((out.shape[1] - 1) // SIDE * SIDE, -1, -SIDE):
        lanes_to_columns(tile, at + state * LANES, out[first : first + LANES], ROWS, state)


class Tiling(NamedTuple):
    """A kernel's input: T×N values that give T×Q scores, or tiles of values that give tiles."""

    values: Floats2  # in tiles, (tiles·N)×LANES, and the scores are (tiles·Q)×LANES
    covariates: Floats2  # C×T, measured from their centres; in tiles, C×(tiles·LANES)
    tiles: int
    tiled: bool

    @classmethod
    def of(cls, values: Floats2, covariates: Floats2) -> "Tiling":
        return cls(values, covariates, -(-len(values) // LANES), False)


@inline
def load_steps(tiling: Tiling, number: int, width: int, tile: OutFloats1) -> None:
    """Fill `tile` with features and covariates. A step that lacks a covariate has no features."""
    values, covariates, _, tiled = tiling
    steps, first = covariates.shape[1], number * LANES
    if tiled:
        for n in range(width):
            store(tile, n * LANES, load(values, (number * width + n) * LANES))
    else:
        load_tile(values, first, tile)
    for c in range(len(covariates)):
        covariate = load_some(covariates, c * steps + first, steps - first, 0.0)
        store(tile, (width + c) * LANES, covariate)
        for n in range(width):
            store(tile, n * LANES, where(covariate == covariate, load(tile, n * LANES), math.nan))


@inline
def store_scores(
    tiling: Tiling, number: int, states: int, tile: OutFloats1, at: int, out: OutFloats2
) -> None:
    """Write the scores, which lie in `tile` from `at` on, in the form that `tiling` asks for."""
    if tiling.tiled:
        for state in range(states):
            store(out, (number * states + state) * LANES, load(tile, at + state * LANES))
    else:
        store_tile(tile, at, number * LANES, out)


@inline
def shift_of(slopes: Floats2, row: int, tile: OutFloats1, at: int) -> Vector:
    """slopes[row]·x, for the covariates x that lie in `tile` from `at` on."""
    count, shift = slopes.shape[1], splat(0.0)
    for c in range(count):
        shift = multiply_add(load(tile, at + c * LANES), item(slopes, row * count + c), shift)
    return shift


@inline
def log_sum(tile: OutFloats1, at: int, count: int) -> Vector:
    """ln Σ exp of the `count` vectors from `at` on."""
    top, total = splat(-1e308), splat(0.0)
    for k in range(count):
        top = maximum(load(tile, at + k * LANES), top)
    for k in range(count):
        total += exp(load(tile, at + k * LANES) - top)
    return top + log(total)
