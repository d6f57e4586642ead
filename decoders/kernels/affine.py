"""Scores that are sums of one linear term for each feature: Bernoulli, Poisson and linear."""

import math

import numpy as np

from decoders.kernels.elementary import log
from decoders.kernels.jit import (
    Floats1,
    Floats2,
    Floats3,
    Ints1,
    OutFloats1,
    OutFloats2,
    inline,
    kernel,
)
from decoders.kernels.lanes import (
    gather,
    item,
    load,
    load_some,
    minimum,
    multiply_add,
    reinterpret,
    splat,
    store,
    store_some,
    where,
)
from decoders.kernels.tiles import load_tile, store_tile
from decoders.kernels.vector import LANES, Vector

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
    data: Floats2, terms: Floats3, bias: Floats1, counts: bool, tile: OutFloats1, out: OutFloats2
) -> None:
    """obs[t][j] = bias[j] + Σₙ (slope·x + offset, or at_zero where x is 0), less ln x! for counts.

    `terms` is Q×N×(slope, offset, at_zero). A NaN adds nothing, and a step of NaNs scores 0.
    `tile` has room for N + Q vectors.
    """
    states, width = len(terms), data.shape[1]
    for first in range(0, len(data), LANES):
        present, shared = load_tile(data, first, tile), splat(0.0)
        for n in range(width if counts else 0):
            shared -= _log_factorial(load(tile, n * LANES))
        for state in range(states):
            score = shared + item(bias, state)
            for n in range(width):
                x, at = load(tile, n * LANES), 3 * (state * width + n)
                term = multiply_add(x, item(terms, at), item(terms, at + 1))
                score = where(x == x, score + where(x == 0.0, item(terms, at + 2), term), score)
            store(tile, (width + state) * LANES, where(present > 0.0, score, 0.0))
        store_tile(tile, width * LANES, first, out)


@kernel
def sparse_scores(
    starts: Ints1, features: Ints1, values: Floats1, weights: Floats2, out: OutFloats2
) -> None:
    """obs[t] = Σ value·weights[feature], over the entries from starts[t] to starts[t + 1]."""
    states = weights.shape[1]
    for step in range(len(out)):
        for state in range(0, states, LANES):
            score = splat(0.0)
            for entry in range(item(starts, step), item(starts, step + 1)):
                row = load_some(
                    weights, item(features, entry) * states + state, states - state, 0.0
                )
                score += row * item(values, entry)
            store_some(out, step * states + state, states - state, score)
