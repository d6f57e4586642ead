"""Weighted sums over steps, from which emissions are estimated.

Step t gives the weight weights[t][w] to the state firsts[t] + w.
"""

from decoders.kernels.elementary import exp
from decoders.kernels.jit import Floats1, Floats2, Ints1, OutFloats1, OutFloats2, inline, kernel
from decoders.kernels.lanes import item, load, load_some, maximum, splat, store, where
from decoders.kernels.tiles import load_tile, store_tile
from decoders.kernels.vector import LANES, Vector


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
    the one row of squares gives way to N rows of d·dᵀ, of which the upper triangle is filled.
    """
    width, padded, span = data.shape[1], centres.shape[1], weights.shape[1]
    rows = 2 + (width if full else 1)
    for t in range(len(data)):
        for n in range(0, width, LANES):
            x = load_some(data, t * width + n, width - n, 0.0)
            for w in range(span):
                state, weight = item(firsts, t) + w, item(weights, t * span + w)
                if weight == 0.0:
                    continue
                at = state * rows * padded + n
                gap = where(x == x, x - load(centres, state * padded + n), 0.0)
                _add(sums, at, where(x == x, weight, 0.0))
                _add(sums, at + padded, gap * weight)
                if not full:
                    _add(sums, at + 2 * padded, gap * weight * gap)
                for i in range(min(n + LANES, width) if full else 0):
                    other = item(data, t * width + i) - item(centres, state * padded + i)
                    _add(sums, at + (2 + i) * padded, gap * weight * other)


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
