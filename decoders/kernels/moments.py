"""Weighted sums over steps, from which emissions are estimated.

Step t gives the weight weights[t][w] to the state firsts[t] + w.
"""

from decoders.kernels.elementary import exp
from decoders.kernels.jit import Floats1, Floats2, Ints1, OutFloats1, OutFloats2, inline, kernel
from decoders.kernels.lanes import item, load, load_some, maximum, splat, store, where
from decoders.kernels.tiles import load_tile, store_tile
from decoders.kernels.vector import LANES, Vector

RUN = 64


@kernel
def add_symbols(symbols: Ints1, firsts: Ints1, weights: Floats2, counts: OutFloats2) -> None:
    """counts[symbol][state] += weight."""
    for t in range(len(symbols)):
        row = counts[item(symbols, t), item(firsts, t) :]
        for w in range(weights.shape[1]):
            row[w] += weights[t, w]


@inline
def _add(sums: OutFloats1, at: int, vector: Vector) -> None:
    store(sums, at, load(sums, at) + vector)


@kernel
def add_moments(
    data: Floats2, firsts: Ints1, weights: Floats2, centres: Floats2, full: bool, sums: OutFloats1
) -> None:
    """With d = x - centre, add up each state's weight, weight·d and weight·d² for each feature.

    A NaN adds nothing. The rows of `centres` and `sums` are padded to whole vectors. If `full`,
    there is no NaN, and the squares give way to N rows of d·dᵀ, filled above the diagonal.
    """
    width, padded, span = data.shape[1], centres.shape[1], weights.shape[1]
    rows, first = 2 + (width if full else 1), 0
    while first < len(data):
        stop = first + 1  # of a run of steps for the same states, which stays in the cache
        while stop < min(first + RUN, len(data)) and item(firsts, stop) == item(firsts, first):
            stop += 1
        for w in range(span):
            state = item(firsts, first) + w
            for n in range(0, width, LANES):
                centre, at = load(centres, state * padded + n), state * rows * padded + n
                counts = gaps = squares = splat(0.0)
                for t in range(first, stop):
                    x = load_some(data, t * width + n, width - n, 0.0)
                    gap, weight = x - centre, item(weights, t * span + w)
                    counts = where(x == x, counts + weight, counts)
                    gaps = where(x == x, gaps + gap * weight, gaps)
                    squares = where(x == x, squares + gap * weight * gap, squares)
                _add(sums, at, counts)
                _add(sums, at + padded, gaps)
                if not full:
                    _add(sums, at + 2 * padded, squares)
                for i in range(min(n + LANES, width) if full else 0):
                    products, middle = splat(0.0), item(centres, state * padded + i)
                    for t in range(first, stop):
                        gap = load_some(data, t * width + n, width - n, 0.0) - centre
                        other = (item(data, t * width + i) - middle) * item(weights, t * span + w)
                        products += gap * other
                    _add(sums, at + (2 + i) * padded, products)
        first = stop


@kernel
def split_by_scores(weights: Floats1, scores: OutFloats2, tile: OutFloats1) -> None:
    """Replace each row of log scores by its weight, split in proportion to their exponentials."""
    parts = scores.shape[1]
    for first in range(0, len(scores), LANES):
        load_tile(scores, first, tile)
        top, total = splat(-1e308), splat(0.0)
        for k in range(parts):
            top = maximum(load(tile, k * LANES), top)
        for k in range(parts):
            share = exp(load(tile, k * LANES) - top)
            store(tile, k * LANES, share)
            total += share
        scale = load_some(weights, first, len(weights) - first, 0.0) / maximum(total, 1.0)
        for k in range(parts):
            store(tile, k * LANES, load(tile, k * LANES) * scale)
        store_tile(tile, 0, first, scores)
