"""The Viterbi step for a large dense matrix, which skips the sources that cannot win. It is exact.

No arc out of i, its loop aside, gives more than the bound score[i] + ceiling[i]. Each destination
starts from its own loop. Sources are then visited in bands of falling bound, and a panel is done
once the bounds that are left lie below all that it holds.
"""

import math
from typing import NamedTuple

import numpy as np

from decoders.kernels.fold import relax
from decoders.kernels.jit import Floats1, Floats2, OutFloats1, OutInts1, inline
from decoders.kernels.lanes import (
    item,
    lane_numbers,
    largest,
    load,
    maximum,
    smallest,
    splat,
    store,
    where,
)
from decoders.kernels.strips import Strips, aligned, padded, panel_of
from decoders.kernels.vector import LANES

PRUNED_FROM = 96  # states; below, the whole matrix is cheaper than the search
BANDS = 6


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


def pruning_cells(states: int) -> int:
    """The length of `notes`: a source for each destination, and the list of one band."""
    return 2 * padded(states) + 1


@inline
def pruned_arrivals(
    strips: Strips,
    bounds: Bounds,
    work: OutFloats1,
    old: int,
    new: int,
    spare: int,
    notes: OutInts1,
) -> None:
    """From the scores at `work[old]`, put the best arrivals at `work[new]`.

    Their sources go in `notes`. The bounds are kept at `work[spare]`.
    """
    states, size = len(strips.sources), len(bounds.ceilings)
    highest = splat(-math.inf)
    for at in range(0, size, LANES):
        score, state = load(work, old + at), lane_numbers() + at
        bound = score + load(bounds.ceilings, at)
        highest = maximum(bound, highest)
        store(work, spare + at, bound)
        # Spare lanes are beyond beating, so that they keep no panel open.
        store(work, new + at, where(state < states, score + load(bounds.loops, at), math.inf))
        store(notes, at, state)

    top, upper, floor = largest(highest), math.inf, -math.inf
    for band in range(1, BANDS + 1):
        lower = max(floor, top - bounds.depth * band) if band < BANDS else floor
        count = 0
        for source in range(states):
            bound = item(work, spare + source)
            notes[np.uint64(size + count)] = source
            count += (bound >= lower) & (bound < upper) & (bound > -math.inf)
        floor = math.inf
        for panel in range(size // LANES):
            floor = min(floor, _visit(strips, panel, work, old, new, notes, size, count, upper))
        if floor >= lower:
            break
        upper = lower


@inline
def _visit(
    strips: Strips,
    panel: int,
    work: OutFloats1,
    old: int,
    new: int,
    notes: OutInts1,
    band: int,
    count: int,
    upper: float,
) -> float:
    """Offer a panel the `count` sources at `notes[band]`, whose bounds are below `upper`."""
    at = panel * LANES
    held = load(work, new + at)
    floor: float = smallest(held)
    if floor >= upper or not count:
        return floor
    first_weight = panel_of(strips, panel, 0)[2]
    best, source = splat(-math.inf), splat(-1)
    for index in range(band, band + count):
        origin = item(notes, index)
        weight = load(strips.weights, first_weight + origin * LANES)
        best, source = relax(best, source, weight + item(work, old + origin), splat(origin))
    holder = load(notes, at)
    wins = (best > held) | ((best == held) & (source < holder))
    store(notes, at, where(wins, source, holder))
    store(work, new + at, maximum(best, held))
    return float(smallest(maximum(best, held)))
