"""Weighted sums over steps, from which emissions are estimated.

Step t gives the weight weights[t][w] to the state firsts[t] + w; without `firsts`, to the state w.
"""

from typing import NamedTuple

from decoders.model.kernels.tiles import load_tile, store_tile
from decoders.simd.elementary import exp
from decoders.simd.jit import (
    Floats1,
    Floats2,
    Ints1,
    OutFloats1,
    OutFloats2,
    OutFloats3,
    inline,
    kernel,
)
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
    span = weights.shape[1]
    for t in range(len(symbols)):
        at = item(symbols, t) * counts.shape[1] + (item(firsts, t) if len(firsts) else 0)
        for w in range(span):
            counts.flat[at + w] += item(weights, t * span + w)


class Weighted(NamedTuple):
    data: Floats2  # T×N
    firsts: Ints1
    weights: Floats2
    centres: Floats2  # Q×N
    full: bool


@kernel
def add_moments(given: Weighted, sums: OutFloats3) -> None:
    """With d = x - centre, add to each state's rows of Σ weight, Σ weight·d and Σ weight·d².

    A NaN adds nothing. If `full`, a step is all NaN or has none, and the last row gives way to the
    N rows of Σ weight·d·dᵀ, filled from the diagonal on. The rows are padded to whole vectors.
    """
    data, firsts, weights, _, _ = given
    width, span = data.shape[1], weights.shape[1]
    longest = max(RUN, 4096 // (width + span))
    first = 0
    while first < len(data):
        limit = min(first + longest, len(data))
        lowest = item(firsts, first) if len(firsts) else 0
        stop = first + 1 if len(firsts) else limit
        while stop < limit and item(firsts, stop) == lowest:
            stop += 1
        if span == 1 or width >= min(span + 2, LANES):
            for w in range(span):
                _across_features(given, first, stop, w, lowest + w, sums)
        else:
            together = min(max(LANES // span, 1), stop - first)
            stop -= (stop - first) % together
            for w in range(0, span, LANES):
                _across_states(given, first, stop, together, w, lowest + w, sums)
        first = stop


@inline
def _across_states(
    given: Weighted, first: int, stop: int, together: int, w: int, lowest: int, sums: OutFloats3
) -> None:
    """The lanes hold the weights from column w on, for so many steps `together`."""
    data, _, weights, centres, full = given
    width, span = data.shape[1], weights.shape[1]
    states = min(span - w, LANES)
    steps = lane_numbers() * 0
    for k in range(1, LANES):
        steps = where(lane_numbers() >= k * states, k, steps)
    own = lowest + lane_numbers() - steps * states
    for n in range(width):
        centre = gather(centres, own * width + n)
        for i in range(0 if full else n, n + 1):
            middle = gather(centres, own * width + i)
            counts = gaps = products = splat(0.0)
            for t in range(first, stop, together):
                weight = load_some(weights, t * span + w, together * states, 0.0)
                gap = _by_step(data, t, n, steps, together) - centre
                other = gap if i == n else _by_step(data, t, i, steps, together) - middle
                counts = where(gap == gap, counts + weight, counts)
                gaps = where(gap == gap, gaps + gap * weight, gaps)
                products = where(gap == gap, products + gap * weight * other, products)
            for lane in range(together * states):
                state = lane_at(own, lane)
                sums[state, 2 + i * full, n] += lane_at(products, lane)
                if i == n:
                    sums[state, 0, n] += lane_at(counts, lane)
                    sums[state, 1, n] += lane_at(gaps, lane)


@inline
def _by_step(data: Floats2, first: int, n: int, steps: Vector, count: int) -> Vector:
    """Feature n at each lane's own step, which is one of `count` from `first` on."""
    x = splat(item(data, first * data.shape[1] + n))
    for k in range(1, count):
        x = where(steps == k, item(data, (first + k) * data.shape[1] + n), x)
    return x


@inline
def _across_features(
    given: Weighted, first: int, stop: int, w: int, state: int, sums: OutFloats3
) -> None:
    """The sums of column w of the weights, with a feature in each lane."""
    data, _, weights, centres, full = given
    width, span = data.shape[1], weights.shape[1]
    _, rows, row = sums.shape
    for n in range(0, width, LANES):
        centre = load_some(centres, state * width + n, width - n, 0.0)
        counts = gaps = squares = splat(0.0)
        for t in range(first, stop):
            gap = load_some(data, t * width + n, width - n, 0.0) - centre
            weight = item(weights, t * span + w)
            counts = where(gap == gap, counts + weight, counts)
            gaps = where(gap == gap, gaps + gap * weight, gaps)
            squares = where(gap == gap, squares + gap * weight * gap, squares)
        at = state * rows * row + n
        _add(sums, at, counts)
        _add(sums, at + row, gaps)
        if not full:
            _add(sums, at + 2 * row, squares)
        for i in range(min(n + LANES, width) if full else 0):
            products = splat(0.0)
            middle = item(centres, state * width + i)
            for t in range(first, stop):
                gap = load_some(data, t * width + n, width - n, 0.0) - centre
                other = (item(data, t * width + i) - middle) * item(weights, t * span + w)
                products = where(gap == gap, products + gap * other, products)
            _add(sums, at + (2 + i) * row, products)


@inline
def _add(sums: OutFloats3, at: int, vector: Vector) -> None:
    store(sums, at, load(sums, at) + vector)


@kernel
def split_by_scores(weights: Floats1, scores: OutFloats2, tile: OutFloats1) -> None:
    """Replace each row of log scores by its weight, split in proportion to their exponentials."""
    parts = scores.shape[1]
    for first in range(0, len(scores), LANES):
        load_tile(scores, first, tile)
        top = splat(-1e308)
        whole = splat(0.0)
        for k in range(parts):
            top = maximum(load(tile, k * LANES), top)
        for k in range(parts):
            share = exp(load(tile, k * LANES) - top)
            store(tile, k * LANES, share)
            whole += share
        scale = load_some(weights, first, len(weights) - first, 0.0) / maximum(whole, 1.0)
        for k in range(parts):
            store(tile, k * LANES, load(tile, k * LANES) * scale)
        store_tile(tile, 0, first, scores)
