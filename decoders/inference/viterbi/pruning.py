"""The max-plus step for a large dense matrix, which skips the sources that cannot win. It is exact.

No arc out of i, its loop aside, gives more than the bound δ[i] + ceiling[i]. Each destination
starts from its own loop. Sources are then visited in bands of falling bound, until the bounds that
are left lie below all that the destinations hold. Within a band, a panel is only offered the
sources whose largest arc into that panel can reach its floor, the least that it holds.
"""

import math
from typing import NamedTuple

import numpy as np

from decoders.common.memo import derived
from decoders.factors.transitions import DenseTransitions, Transitions
from decoders.inference.strips import Strips, panel_of
from decoders.inference.viterbi.max_step import relax
from decoders.simd.jit import Floats1, Floats2, Ints1, OutFloats1, OutInts1, inline
from decoders.simd.lanes import (
    item,
    lane_bits,
    lane_numbers,
    largest,
    load,
    lowest_bit,
    maximum,
    minimum,
    prefetch,
    smallest,
    splat,
    store,
    where,
)
from decoders.simd.memory import aligned, padded
from decoders.simd.vector import LANES

PRUNED_FROM = 96  # states; below, the whole matrix is cheaper than the search
BANDS = 8
WORD = 64  # bits, one for each of so many sources
HALF_ULP, TINY = 2.0**-53 + 2.0**-105, 5e-324  # x + (|x|·HALF_ULP + TINY) is the next float up
LOWEST = float(np.finfo(float).min)  # no band holds a source that is unreachable


class Bounds(NamedTuple):
    ceilings: Floats1  # the largest entry of each row, off the diagonal; empty for no pruning
    by_panel: Floats2  # the same for each row and panel, with the panels padded to whole vectors
    loops: Floats1  # the diagonal
    depth: float  # of the first band, on the scale of the matrix's own spread


NO_BOUNDS = Bounds(np.empty(0), np.empty((0, 0)), np.empty(0), 0.0)


@derived
def bounds_of(transitions: Transitions) -> Bounds:
    states, dense = transitions.n_states, isinstance(transitions, DenseTransitions)
    if states < PRUNED_FROM or not dense or transitions.per_step:
        return NO_BOUNDS
    matrix = transitions.weights[0]
    ceilings, loops = (aligned(padded(states), -math.inf) for _ in range(2))
    others = np.where(np.eye(states, dtype=bool), -math.inf, matrix)
    tops = np.maximum.reduceat(others, np.arange(0, states, LANES), axis=1)
    by_panel = aligned(states * padded(tops.shape[1]), -math.inf).reshape(states, -1)
    by_panel[:, : tops.shape[1]], ceilings[:states] = tops, tops.max(axis=1)
    loops[:states] = matrix.diagonal()
    some = slice(0, states, states // 16)
    with np.errstate(invalid="ignore"):
        gaps = ceilings[some, None] - matrix[some]
    gaps = np.sort(gaps[np.isfinite(gaps)])
    depth = max(float(gaps[len(gaps) // 2]) / 3, 1e-3) if len(gaps) else 1.0
    return Bounds(ceilings, by_panel, loops, depth)


class Scratch(NamedTuple):
    """Parts of `notes`. All but the first have a cell for each panel, padded to whole vectors."""

    band: OutInts1  # the sources of one band
    floors: OutFloats1  # the least score that the panel holds
    holders: OutFloats1  # no source that it holds is above this
    reached: OutInts1  # a bit for each source on offer that can reach its floor
    queue: OutInts1  # the panels that some source reaches


@inline
def pruned_max_step(
    strips: Strips,
    bounds: Bounds,
    work: OutFloats1,
    old: int,
    new: int,
    spare: int,
    notes: OutInts1,
) -> None:
    """From δ at `work[old]`, put the max over i of δ[i] + a[i][j] at `work[new]`.

    Each one's i goes to `work[spare]`, with the bounds after them. `notes` has 2·Q cells.
    """
    states, size, panels = len(strips.sources), len(bounds.ceilings), bounds.by_panel.shape[1]
    floats, rest = notes[states:].view(np.float64), notes[states + 2 * panels :]
    scratch = Scratch(notes, floats[:panels], floats[panels : 2 * panels], rest, rest[panels:])
    floats[: 2 * panels], highest = math.inf, splat(-math.inf)
    for at in range(0, size, LANES):
        score, state = load(work, old + at), lane_numbers() + at
        bound = score + load(bounds.ceilings, at)
        highest = maximum(bound, highest)
        # Spare lanes are beyond beating, so that they lower no floor.
        held = where(state < states, score + load(bounds.loops, at), math.inf)
        scratch.floors[at // LANES] = smallest(held)
        store(work, new + at, held)
        store(work, spare + at, state)
        store(work, spare + size + at, bound)

    top, upper, floor = largest(highest), math.inf, LOWEST
    for number in range(1, BANDS + 1):
        lower = max(floor, top - bounds.depth * number) if number < BANDS else floor
        count = _select(work, spare + size, size, lower, upper, scratch.band)
        for first in range(0, count, WORD):
            sources = scratch.band[first : min(first + WORD, count)]
            queued = _reach(bounds.by_panel, work, old, sources, scratch)
            _offer(strips, work, (old, new, spare), sources, queued, scratch)
        least = splat(math.inf)
        for group in range(0, panels, LANES):
            least = minimum(load(scratch.floors, group), least)
        upper, floor = lower, max(smallest(least), LOWEST)
        if floor >= lower:
            break


@inline
def _reach(by_panel: Floats2, work: Floats1, old: int, sources: Ints1, scratch: Scratch) -> int:
    """Find the panels that up to a word of sources can reach, and return their number."""
    panels, queued = by_panel.shape[1], 0
    for group in range(0, panels, LANES):
        reached, floor = splat(0), load(scratch.floors, group)
        # A tie goes to the lowest source, so where all that are held are lower, it takes more.
        above = floor + (maximum(floor, 0.0 - floor) * HALF_ULP + TINY)
        lower = load(scratch.holders, group) < item(sources, 0)
        floor = where(lower & (above > floor), above, floor)
        for k in range(len(sources)):
            row = item(sources, k)
            hope = load(by_panel, row * panels + group) + item(work, old + row)
            reached = where(hope >= floor, reached | (1 << k), reached)
        store(scratch.reached, group, reached)
    for panel in range(panels):
        scratch.queue[queued] = panel
        queued += item(scratch.reached, panel) != 0
    return queued


@inline
def _offer(
    strips: Strips,
    work: OutFloats1,
    vectors: tuple[int, int, int],
    sources: Ints1,
    queued: int,
    scratch: Scratch,
) -> None:
    """Offer each panel in the queue the sources that reach it, and fetch a later one's weights."""
    old, new, spare = vectors
    for place in range(queued):
        panel, later = item(scratch.queue, place), item(scratch.queue, min(place + 2, queued - 1))
        bits, later_bits = item(scratch.reached, panel), item(scratch.reached, later)
        weights, later_weights = panel_of(strips, panel, 0)[2], panel_of(strips, later, 0)[2]
        best, source, at = splat(-math.inf), splat(-1.0), panel * LANES
        while bits:
            row = item(sources, lowest_bit(bits))
            arrival = load(strips.weights, weights + row * LANES) + item(work, old + row)
            best, source = relax(best, source, arrival, splat(item(strips.origins, row)))
            row = item(sources, lowest_bit(later_bits | 1 << len(sources) - 1))
            for line in range(0, LANES, 8):
                prefetch(strips.weights, later_weights + row * LANES + line)
            bits, later_bits = bits & bits - 1, later_bits & later_bits - 1
        held, holder = load(work, new + at), load(work, spare + at)
        holder = where((best > held) | ((best == held) & (source < holder)), source, holder)
        store(work, spare + at, holder)
        store(work, new + at, maximum(best, held))
        scratch.floors[panel] = smallest(maximum(best, held))
        # Only in a crowded band is it worth knowing.
        scratch.holders[panel] = largest(holder) if len(sources) == WORD else math.inf


@inline
def _select(
    work: Floats1, bounds: int, size: int, lower: float, upper: float, band: OutInts1
) -> int:
    """List the sources whose bound is from `lower` up to `upper`, in order, and count them."""
    count = 0
    for word in range(0, size, WORD):
        bits = 0
        for at in range(word, min(word + WORD, size), LANES):
            bound = load(work, bounds + at)
            bits |= lane_bits((bound >= lower) & (bound < upper)) << (at - word)
        while bits:
            band[count] = word + lowest_bit(bits)
            bits &= bits - 1
            count += 1
    return count
