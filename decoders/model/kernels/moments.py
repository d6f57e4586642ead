"""Weighted sums over steps, from which emissions are estimated.

Step t gives the weight weights[t][w] to the state firsts[t] + w.
"""

from typing import NamedTuple

from decoders.model.kernels.tiles import load_tile, store_tile
from decoders.simd.elementary import exp
from decoders.simd.jit import Floats1, Floats2, Ints1, OutFloats1, OutFloats2, inline, kernel
from decoders.simd.lanes import (
    gather,
    item,
    lane_at,
    lane_numbers,
    load,
    load_some,
    maximum,
    splat,
    store,
    where,
)
from decoders.simd.vector import LANES, Vector

RUN = 128  # steps for the same states are summed together, as many as stay in the cache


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


class Weighted(NamedTuple):
    data: Floats2
    firsts: Ints1
    weights: Floats2
    centres: Floats2  # a row for each state, padded to whole vectors like the rows of the sums


@inline
def _across_features(given: Weighted, first: int, stop: int, full: bool, sums: OutFloats1) -> None:
    """The sums of `add_moments` over some steps, with a feature in each lane."""
    data, firsts, weights, centres = given
    width, padded, span = data.shape[1], centres.shape[1], weights.shape[1]
    for w in range(span):
        state = item(firsts, first) + w
        for n in range(0, width, LANES):
            centre = load(centres, state * padded + n)
            counts = gaps = squares = splat(0.0)
            for t in range(first, stop):
                x = load_some(data, t * width + n, width - n, 0.0)
                gap, weight = x - centre, item(weights, t * span + w)
                counts = where(x == x, counts + weight, counts)
                gaps = where(x == x, gaps + gap * weight, gaps)
                squares = where(x == x, squares + gap * weight * gap, squares)
            at = state * (2 + (width if full else 1)) * padded + n
            _add(sums, at, counts)
            _add(sums, at + padded, gaps)
            if not full:
                _add(sums, at + 2 * padded, squares)
            for i in range(min(n + LANES, width) if full else 0):
                products, middle = splat(0.0), item(centres, state * padded + i)
                for t in range(first, stop):
                    gap = load_some(data, t * width + n, width - n, 0.0) - centre
                    other = (item(data, t * width + i) - middle) * item(weights, t * span + w)
                    products = where(gap == gap, products + gap * other, products)
                _add(sums, at + (2 + i) * padded, products)


@inline
def _across_states(given: Weighted, first: int, stop: int, full: bool, sums: OutFloats1) -> None:
    """The sums of `add_moments` with a state in each lane, for more states than features."""
    data, firsts, weights, centres = given
    width, padded, span = data.shape[1], centres.shape[1], weights.shape[1]
    for w in range(0, span, LANES):
        states = where(lane_numbers() + w < span, lane_numbers() + w, 0) + item(firsts, first)
        for n in range(width):
            for i in range(0 if full else n, n + 1):
                centre, middle = (
                    gather(centres, states * padded + n),
                    gather(centres, states * padded + i),
                )
                counts = gaps = products = splat(0.0)
                for t in range(first, stop):
                    x = item(data, t * width + n)
                    if x == x:
                        weight = load_some(weights, t * span + w, span - w, 0.0)
                        gap = (x - centre) * weight
                        counts += weight
                        gaps += gap
                        products += gap * (item(data, t * width + i) - middle)
                for lane in range(min(span - w, LANES)):
                    at = (2 + (width if full else 1)) * lane_at(states, lane) * padded + n
                    sums[at + (2 + i * full) * padded] += lane_at(products, lane)
                    if i == n:
                        sums[at] += lane_at(counts, lane)
                        sums[at + padded] += lane_at(gaps, lane)


@kernel
def add_moments(given: Weighted, full: bool, sums: OutFloats1) -> None:
    """With d = x - centre, add to each state's rows of Σ weight, Σ weight·d and Σ weight·d².

    A NaN adds nothing. If `full`, a step is all NaN or has none, and the last row gives way to the
    N rows of Σ weight·d·dᵀ, filled from the diagonal on.
    """
    data, firsts, weights, centres = given
    first, dense = 0, weights.shape[1] == len(centres)  # then every step has the same states
    while first < len(data):
        stop, limit = first + 1, min(first + RUN, len(data))
        if dense:
            stop = min(first + max(RUN, 2048 // (data.shape[1] + len(centres))), len(data))
        while stop < limit and item(firsts, stop) == item(firsts, first):
            stop += 1
        if data.shape[1] >= min(weights.shape[1], LANES):
            _across_features(given, first, stop, full, sums)
        else:
            _across_states(given, first, stop, full, sums)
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
