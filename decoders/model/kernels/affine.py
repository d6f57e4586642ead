"""Scores that are sums of one linear term for each feature: Bernoulli and Poisson."""

import math

import numpy as np

from decoders.model.kernels.tiles import load_tile, store_tile
from decoders.simd.elementary import log
from decoders.simd.jit import (
    Floats2,
    Floats3,
    OutFloats1,
    OutFloats2,
    inline,
    kernel,
)
from decoders.simd.lanes import (
    gather,
    item,
    load,
    minimum,
    multiply_add,
    reinterpret,
    splat,
    store,
    where,
)
from decoders.simd.memory import first_aligned
from decoders.simd.vector import LANES, Vector

TABULATED = 64  # from here on, three terms of Stirling's series are exact in float64
LOG_FACTORIALS = np.array([math.lgamma(count + 1) for count in range(TABULATED + 1)])


@inline
def _log_factorial(count: Vector) -> Vector:
    """ln(count!), and 0 for NaN."""
    x = where(count > 1.0, count, 1.0)
    small = gather(LOG_FACTORIALS, reinterpret(minimum(x, TABULATED) + 2.0**52) & 0xFF)
    r = 1.0 / x
    series = r * (1 / 12 - r * r * (1 / 360 - r * r * (1 / 1260)))
    return where(x < TABULATED, small, (x + 0.5) * log(x) - x + (series + math.log(math.tau) / 2))


@kernel
def affine_scores(
    data: Floats2, terms: Floats3, counts: bool, cells: OutFloats1, out: OutFloats2
) -> None:
    """obs[t][j] = Σₙ (slope·x + offset, or at_zero where x is 0), less ln x! for counts.

    `terms` is Q×N×(slope, offset, at_zero). A NaN adds nothing. `cells` holds N + Q + 1 vectors.
    """
    states, width, tile = len(terms), data.shape[1], cells[first_aligned(cells) :]
    for first in range(0, len(data), LANES):
        load_tile(data, first, tile)
        shared = splat(0.0)
        for n in range(width if counts else 0):
            shared -= _log_factorial(load(tile, n * LANES))
        for state in range(states):
            score = shared
            for n in range(width):
                x, at = load(tile, n * LANES), 3 * (state * width + n)
                term = multiply_add(x, item(terms, at), item(terms, at + 1))
                score = where(x == x, score + where(x == 0.0, item(terms, at + 2), term), score)
            store(tile, (width + state) * LANES, score)
        store_tile(tile, width * LANES, first, out)
