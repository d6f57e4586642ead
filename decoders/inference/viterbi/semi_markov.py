"""The semi-Markov part of a Viterbi step: the best length for a segment that ends in each cell.

Each panel of states keeps a ring with a vector for every step s at which a running segment may have
started, which holds δ*[s] + b[s..t]. Adding to it step by step needs no prefix sums, which
minus infinity or one huge score would spoil. A start is dropped once the newest one is sure to beat
it at every later step, so the ring is mostly far shorter than D.

Between the pieces of a sequence the same numbers are a plain table, which suits any processor:

    running[l - 1][j] = δ*[s][j] + b[s..t][j]      at the last step t, where s = t - l + 1
"""

import math
from typing import NamedTuple

import numpy as np

from decoders.common.memo import derived
from decoders.factors.durations import Durations, table_number
from decoders.inference.outliers import IMPOSSIBLE, score_at
from decoders.inference.split import difference
from decoders.inference.strips import by_panels
from decoders.simd.jit import (
    Floats1,
    Floats2,
    Floats3,
    Ints1,
    OutFloats1,
    OutFloats3,
    OutInts1,
    inline,
    kernel,
)
from decoders.simd.lanes import any_lane, item, load, maximum, splat, store, where
from decoders.simd.memory import padded
from decoders.simd.vector import LANES, Vector

# A start is only dropped if it trails by this share of the score, far more than rounding can move.
LEAD = 1e-9
PATIENCE = 8  # steps between looks for starts to drop: a steady count keeps branches predictable
GAINS = 4  # the number of the table of gains, after the four of `Durations.tables`


class DurationLayout(NamedTuple):
    tables: Floats1  # [table][panel][length - 1][lane]
    lengths: Floats1  # 1…D
    longest: int  # D; 0 for a chain


NO_DURATION_LAYOUT = DurationLayout(np.empty(0), np.empty(0), 0)


@derived
def duration_layout(durations: Durations) -> DurationLayout:
    tables, running = durations.tables, durations.running.later
    longest, gains = tables.shape[2], np.maximum(_gains(durations.closed.later), _gains(running))
    laid = by_panels(np.stack([*tables, gains]), 0.0)
    return DurationLayout(laid, np.arange(1.0, longest + 1), longest)


@derived
def closed_and_running(durations: Durations) -> Floats3:
    """4×Q×D: the tables of a first and of a later segment, if it is closed and if it runs on."""
    return np.stack([*durations.closed, *durations.running])


def _gains(table: Floats2) -> Floats2:
    """For each l, a bound on d[l + k] - d[1 + k] over all k: the most that a segment of l steps
    can gain on one of a single step, by its length alone.

    One bound adds up the steepest rises ahead, and is exact for a log-concave law. The other sets
    the highest entry ahead against the lowest that a new start can meet meanwhile.
    """

    def highest_ahead(rows: Floats2) -> Floats2:
        return np.fmax.accumulate(rows[:, ::-1], axis=1)[:, ::-1]

    with np.errstate(invalid="ignore", over="ignore"):
        rises = np.pad(highest_ahead(np.diff(table)).cumsum(axis=1), ((0, 0), (1, 0)))
        ranges = highest_ahead(table) - np.minimum.accumulate(table, axis=1)[:, ::-1]
    gains = np.nan_to_num(np.fmin(rises, ranges), nan=math.inf, posinf=math.inf, neginf=-math.inf)
    return np.where(highest_ahead(table) > -math.inf, gains, -math.inf)


def ring_cells(states: int, slots: int) -> int:
    """Each panel has `slots` vectors, and one for the segment that starts the sequence."""
    return padded(states) * (slots + 1)


@inline
def best_lengths(
    durations: DurationLayout,
    panel: int,
    step: int,
    last: bool,
    enter: Vector,
    emitted: Vector,
    work: OutFloats1,
    rings: int,
    slots: int,
    newest: int,
    live: OutInts1,
) -> tuple[Vector, Vector]:
    """max over l of δ*[s] + b[s..t] + d[l], where s = t - l + 1; and that l, or 0.

    The rings are at `work[rings]`. Step t has slot `newest`, and earlier steps the slots after it,
    wrapping round. `live[panel]` counts the starts that have not been dropped.
    """
    tables, lengths, longest = durations
    size, row = len(tables) // (GAINS + 1), panel * longest * LANES
    first, later = table_number(0, last) * size + row, table_number(1, last) * size + row
    gains = GAINS * size + row
    opening = rings + panel * (slots + 1) * LANES
    ring = opening + LANES
    store(work, ring + newest * LANES if step else opening, enter)
    count = min(item(live, panel) + 1, step, longest)

    # From the oldest start to the newest, so that only the last comparison waits for δ*.
    best, length = splat(-math.inf), splat(0.0)
    if step < longest:
        score = load(work, opening) + emitted
        store(work, opening, score)
        best, length = score + load(tables, first + step * LANES), splat(step + 1.0)
    slot = newest + count
    slot -= slots * (slot > slots)
    for age in range(count - 1, -1, -1):
        slot = (slot if slot else slots) - 1
        score = load(work, ring + slot * LANES) + emitted
        store(work, ring + slot * LANES, score)
        candidate = score + load(tables, later + age * LANES)
        length = where(candidate >= best, item(lengths, age), length)
        best = maximum(candidate, best)
    length = where(best > -math.inf, length, 0.0)

    fresh = enter + emitted
    threshold = fresh - LEAD * maximum(fresh, 0.0 - fresh) - LEAD
    while count > 1 and not step % PATIENCE:
        slot = newest + count - 1
        oldest = ring + (slot - slots if slot >= slots else slot) * LANES
        hope = load(work, oldest) + load(tables, gains + (count - 1) * LANES)
        if any_lane(hope > threshold):  # -inf + inf is NaN, which rightly has no hope
            break
        store(work, oldest, splat(-math.inf))
        count -= 1
    live[panel] = count
    return best, length


@inline
def centre_rings(
    work: OutFloats1, rings: int, slots: int, newest: int, live: Ints1, centre: float
) -> None:
    """Take `centre` out of all running segments, before the step that has the slot `newest`."""
    for panel in range(len(live)):
        opening = rings + panel * (slots + 1) * LANES
        store(work, opening, load(work, opening) - centre)
        for age in range(item(live, panel)):
            slot = newest + 1 + age
            at = opening + (1 + slot - slots * (slot >= slots)) * LANES
            store(work, at, load(work, at) - centre)


@inline
def ring_cell(slots: int, at: int, start: int) -> int:
    """Where in the rings the panel of state `at` keeps the segments that began at step `start`."""
    return at * (slots + 1) + (1 + -start % slots if start else 0) * LANES


@kernel
def drop_hopeless(
    scores: OutFloats3, steps: int, durations: DurationLayout, lengths: Floats3
) -> int:
    """Drop a frontier's segments that cannot lie on the best path. Returns the longest one left.

    The recursion only drops a start once it is beaten in a whole panel. Each one that stays keeps
    its steps unsettled, so here each is held against the newest, and the best, of those after it.
    """
    longest = 0
    for state in range(scores.shape[2]):
        leader = 1
        for length in range(1, scores.shape[1]):
            score, hopeless = score_at(scores, length, state), False
            if score.ordinary == -math.inf:
                continue
            for rival in (1, leader):
                ahead = score_at(scores, rival, state) if rival < length else IMPOSSIBLE
                gain = _gain(durations, lengths, state, length, rival, length == steps)
                slack = LEAD * (abs(ahead.ordinary) + abs(gain) + 1)
                hopeless |= not difference(score, ahead) + gain > -slack
            if hopeless:
                scores[0, length, state] = -math.inf
            else:
                leader = (
                    length if difference(score, score_at(scores, leader, state)) > 0 else leader
                )
                longest = max(longest, length)
    return longest


@inline
def _gain(
    durations: DurationLayout, lengths: Floats3, state: int, length: int, rival: int, opening: bool
) -> float:
    """The most that a segment can gain by dur on a shorter rival; -inf if it cannot end."""
    tables, _, longest = durations
    gain = -math.inf
    if not opening:
        panel, lane = divmod(state, LANES)
        gains = GAINS * len(tables) // (GAINS + 1) + panel * longest * LANES + lane
        gain = item(tables, gains + (length - rival) * LANES)
    for table in range(0, len(lengths) if opening else 0, 2):  # no bounds are kept for its tables
        for more in range(-1, longest - length):
            own = lengths[table, state, length + more]
            if own > -math.inf:
                gain = max(gain, own - lengths[table + 1, state, rival + more])
    return gain
