"""The semi-Markov part of a Viterbi step: the best length for a segment that ends in each cell.

Each panel of states keeps a ring with a vector for every step s at which a running segment may have
started, which holds enter[s] + obs[s..t]. Adding to it step by step needs no prefix sums, which
minus infinity or one huge score would spoil. A start is dropped once the newest one is sure to beat
it at every later step, so the ring is mostly far shorter than D.

Between the pieces of a sequence the same numbers are a plain table, which suits any processor:

    running[l - 1][j] = enter[s][j] + obs[s..t][j]      at the last step t, where s = t - l + 1
"""

import math
from typing import NamedTuple

import numpy as np

from decoders.common.memo import derived
from decoders.factors.durations import Durations, table_number
from decoders.inference.strips import by_panels
from decoders.simd.jit import (
    Floats1,
    Floats2,
    Floats3,
    OutFloats1,
    OutFloats2,
    OutInts1,
    inline,
    kernel,
)
from decoders.simd.lanes import (
    any_lane,
    item,
    load,
    load_some,
    maximum,
    splat,
    store,
    store_some,
    where,
)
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


def _gains(table: Floats2) -> Floats2:
    """For each l, a bound on dur[l + k] - dur[1 + k] over all k: the most that a segment of l steps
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
    obs: Vector,
    work: OutFloats1,
    rings: int,
    slots: int,
    newest: int,
    live: OutInts1,
) -> tuple[Vector, Vector]:
    """max over l of enter[s] + obs[s..t] + dur[l], where s = t - l + 1; and that l, or 0.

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

    # From the oldest start to the newest, so that only the last comparison waits for `enter`.
    best, length = splat(-math.inf), splat(0.0)
    if step < longest:
        score = load(work, opening) + obs
        store(work, opening, score)
        best, length = score + load(tables, first + step * LANES), splat(step + 1.0)
    slot = newest + count
    slot -= slots * (slot > slots)
    for age in range(count - 1, -1, -1):
        slot = (slot if slot else slots) - 1
        score = load(work, ring + slot * LANES) + obs
        store(work, ring + slot * LANES, score)
        candidate = score + load(tables, later + age * LANES)
        length = where(candidate >= best, item(lengths, age), length)
        best = maximum(candidate, best)
    length = where(best > -math.inf, length, 0.0)

    fresh = enter + obs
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
def _cell(slots: int, at: int, start: int) -> int:
    """Where the panel of state `at` keeps the segments that began at step `start`."""
    return at * (slots + 1) + (1 + -start % slots if start else 0) * LANES


@kernel
def fill_rings(running: Floats2, steps: int, rings: OutFloats1, slots: int) -> None:
    ages, states = running.shape
    for at in range(0, states, LANES):
        for age in range(ages):
            scores = load_some(running, age * states + at, states - at, -math.inf)
            store(rings, _cell(slots, at, steps - 1 - age), scores)


@kernel
def read_rings(
    rings: Floats1,
    slots: int,
    steps: int,
    durations: DurationLayout,
    lengths: Floats3,
    running: OutFloats2,
) -> int:
    """Read the segments that may yet lie on the best path. The longest one's length is returned.

    The recursion only drops a start once it is beaten in a whole panel. Each one that stays keeps
    its steps unsettled, so here each is held against the newest, and the best, of those after it.
    """
    ages, states = running.shape
    for at in range(0, states, LANES):
        for age in range(ages):
            scores = load(rings, _cell(slots, at, steps - 1 - age))
            store_some(running, age * states + at, states - at, scores)
    longest = 0
    for state in range(states):
        leader = 0
        for age in range(ages):
            if item(running, age * states + state) == -math.inf:
                continue
            if _hopeless(running, state, age, leader, age == steps - 1, durations, lengths):
                running[age, state] = -math.inf
            else:
                leader = age if running[age, state] > running[leader, state] else leader
                longest = max(longest, age + 1)
    return longest


@inline
def _hopeless(
    running: Floats2,
    state: int,
    age: int,
    leader: int,
    opening: bool,
    durations: DurationLayout,
    lengths: Floats3,
) -> bool:
    """Whether a segment cannot end, or trails a younger one wherever the two may end."""
    tables, _, longest = durations
    panel, lane = divmod(state, LANES)
    gains = GAINS * len(tables) // (GAINS + 1) + panel * longest * LANES + lane
    for rival in (0, leader):
        gain = -math.inf
        if opening:  # it has its own table, for which no bounds are kept
            for more in range(longest - age):
                if lengths[0, state, age + more] > -math.inf:
                    gain = max(
                        gain, lengths[0, state, age + more] - lengths[1, state, rival + more]
                    )
        else:
            gain = item(tables, gains + (age - rival) * LANES)
        ahead = running[rival, state] if rival < age else -math.inf
        if not running[age, state] + gain > ahead - LEAD * abs(ahead) - LEAD:
            return True
    return False
