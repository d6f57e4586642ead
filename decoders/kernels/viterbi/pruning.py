"""The Viterbi step for a large dense matrix, which skips the sources that cannot win. It is exact.

No arc out of i, its loop aside, gives more than the bound score[i] + ceiling[i]. Each destination
starts from its own loop. Sources are then visited in bands of falling bound, and a panel is done
once the bounds that are left lie below all that it holds.
"""

import math
from typing import NamedTuple

import numpy as np

from decoders.kernels.jit import Floats1, Floats2, Ints1, OutFloats1, OutInts1, inline
from decoders.kernels.lanes import (
    any_lane,
    item,
    lane_bits,
    lane_numbers,
    largest,
    load,
    lowest_bit,
    maximum,
    minimum,
    smallest,
    splat,
    store,
    where,
)
from decoders.kernels.strips import Strips, aligned, padded, panel_of
from decoders.kernels.vector import LANES, Vector
from decoders.kernels.viterbi.fold import relax

PRUNED_FROM = 96  # states; below, the whole matrix is cheaper than the search
BANDS = 8
LOWEST = float(np.finfo(float).min)  # no band holds a source that is unreachable


class Bounds(NamedTuple):
    ceilings: Floats1  # the largest entry of each row, off the diagonal; empty for no pruning
    loops: Floats1  # the diagonal
    depth: float  # of the first band, on the scale of the matrix's own spread


NO_BOUNDS = Bounds(np.empty(0), np.empty(0), 0.0)


def bounds_of(matrix: Floats2) -> Bounds:
    states = len(matrix)
    if states < PRUNED_FROM:
        return NO_BOUNDS
    ceilings, loops = (aligned(padded(states), -math.inf) for _ in range(2))
    ceilings[:states] = matrix.max(axis=1, where=~np.eye(states, dtype=bool), initial=-math.inf)
    loops[:states] = matrix.diagonal()
    some = slice(0, states, states // 16)
    with np.errstate(invalid="ignore"):
        gaps = ceilings[some, None] - matrix[some]
    gaps = np.sort(gaps[np.isfinite(gaps)])
    return Bounds(ceilings, loops, max(float(gaps[len(gaps) // 2]) / 4, 1e-3) if len(gaps) else 1.0)


@inline
def pruned_arrivals(
    strips: Strips, bounds: Bounds, work: OutFloats1, old: int, new: int, spare: int, band: OutInts1
) -> None:
    """From the scores at `work[old]`, put the best arrivals at `work[new]`.

    Their sources go to `work[spare]`, with the bounds after them. `band` is scratch.
    """
    states, size = len(strips.sources), len(bounds.ceilings)
    highest = splat(-math.inf)
    for at in range(0, size, LANES):
        score, state = load(work, old + at), lane_numbers() + at
        bound = score + load(bounds.ceilings, at)
        highest = maximum(bound, highest)
        # Spare lanes are beyond beating, so that they keep no panel open.
        store(work, new + at, where(state < states, score + load(bounds.loops, at), math.inf))
        store(work, spare + at, state)
        store(work, spare + size + at, bound)

    top, upper, floor = largest(highest), math.inf, LOWEST
    for number in range(1, BANDS + 1):
        lower = max(floor, top - bounds.depth * number) if number < BANDS else floor
        count = _select(work, spare + size, size, lower, upper, band)
        floors = splat(math.inf)
        for panel in range(size // LANES):
            at = panel * LANES
            held, holder = load(work, new + at), load(work, spare + at)
            if count and any_lane(held < upper):
                best, source = _fold_band(strips, panel, work, old, band, count)
                wins = (best > held) | ((best == held) & (source < holder))
                held = maximum(best, held)
                store(work, new + at, held)
                store(work, spare + at, where(wins, source, holder))
            floors = minimum(held, floors)
        upper, floor = lower, max(smallest(floors), LOWEST)
        if floor >= lower:
            break


@inline
def _select(
    work: Floats1, bounds: int, size: int, lower: float, upper: float, band: OutInts1
) -> int:
    """List the sources whose bound is from `lower` up to `upper`, in order, and count them."""
    count = 0
    for word in range(0, size, 64):
        bits = 0
        for at in range(word, min(word + 64, size), LANES):
            bound = load(work, bounds + at)
            bits |= lane_bits((bound >= lower) & (bound < upper)) << (at - word)
        while bits:
            band[count] = word + lowest_bit(bits)
            bits &= bits - 1
            count += 1
    return count


@inline
def _fold_band(
    strips: Strips, panel: int, scores: Floats1, zero: int, band: Ints1, count: int
) -> tuple[Vector, Vector]:
    first_weight = panel_of(strips, panel, 0)[2]
    best, source = splat(-math.inf), splat(-1.0)
    for index in range(count):
        row = item(band, index)
        arrival = load(strips.weights, first_weight + row * LANES) + item(scores, zero + row)
        best, source = relax(best, source, arrival, splat(item(strips.origins, row)))
    return best, source
