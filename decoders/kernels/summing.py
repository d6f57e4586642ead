"""The sum-product recursion. Backward is forward, from the other end and over reversed factors.

    enter[0][j] = start[j]
    enter[t][j] = sum over i of leave[t-1][i] · move[i][j]
    leave[t][j] = enter[t][j] · obs[t][j]                                          in a chain
    leave[t][j] = sum over l of enter[t-l+1][j] · obs[t-l+1..t][j] · dur[j][l]     if semi-Markov

The forward pass multiplies obs[t] by a scale that keeps the masses near 1. The backward pass takes
the same scales, so a forward mass times a backward mass is a probability.
"""

import math
from typing import NamedTuple

import numpy as np

from decoders.kernels.ages import RUNNING, ages_of, ending, grow_older, tally
from decoders.kernels.forms import DRIFT, LOWEST, TINY, carried, one, probability, times, zero
from decoders.kernels.inflow import inflow
from decoders.kernels.jit import Floats1, Floats2, Ints1, OutFloats1, OutFloats2, inline, kernel
from decoders.kernels.lanes import (
    any_lane,
    item,
    lane_numbers,
    largest,
    load,
    load_some,
    maximum,
    minimum,
    smallest,
    splat,
    store,
    store_some,
    total,
    where,
)
from decoders.kernels.strips import MARGIN, Strips, padded
from decoders.kernels.vector import LANES

# The columns of `outcomes`. The log-likelihood is PEAKS + LEVEL.
PEAKS = 0  # the sum of what was taken out of obs beforehand
LEVEL = 1  # minus the log of all scales, plus the log of the total
TOTAL = 2  # the sum over j of leave[T-1][j] · end[j]
LEAST = 3  # the least of every enter past step 0, every step's largest mass, and the total

VECTORS = 6  # leave of even and odd steps; enter, reach and obs of this step; the counts of ages


class Course(NamedTuple):
    """The factors in one form, for one direction."""

    start: Floats1
    end: Floats1
    strips: Strips
    lengths: Floats1  # [table][panel][length - 1][lane]
    longest: int  # D; 0 for a chain
    logs: bool
    backward: bool


class Scores(NamedTuple):
    """Step `first + t` has obs `table[rows[t]]`, from which `peaks[rows[t]]` was taken out."""

    table: Floats2
    peaks: Floats1
    rows: Ints1
    first: int


class Tables(NamedTuple):
    """What a pass records, as flat T×Q tables. Those that are empty are left out."""

    enters: OutFloats1
    leaves: OutFloats1
    running: OutFloats1  # as `leaves`, for the segments that are still running


class Tally(NamedTuple):
    """Where a semi-Markov backward pass credits segments. All are empty for no tally."""

    openings: Floats1  # the forward pass's `enters`
    shares: OutFloats1  # T×Q, in whole panels
    counts: OutFloats1  # laid out as `Course.lengths`, or empty


def work_cells(states: int, longest: int) -> int:
    return 8 + MARGIN + VECTORS * (padded(states) + MARGIN) + padded(states) * longest


@kernel
def sum_paths(
    course: Course,
    scores: Scores,
    begins: Ints1,
    ends: Ints1,
    floor: float,
    work: OutFloats1,
    scales: OutFloats1,
    outcomes: OutFloats2,
    tables: Tables,
    credit: Tally,
) -> None:
    """Run sequence n, whose steps are from `begins[n]` up to `ends[n]`, as far as `scores` goes.

    floor     is added to every scaled sum and product: 0, or enough to make the pass an upper bound.
    work      holds the form's zero at first, and carries a forward pass on to the next call.
    scales    one for each step, which forward writes unless it is empty, and backward reads.
    outcomes  a row for each sequence, which forward writes and backward reads.
    """
    for n in range(len(begins)):
        steps = begins[n], ends[n]
        if course.logs:
            _run(True, course, scores, steps, 0.0, work, scales, outcomes[n], tables, credit)
        else:
            _run(False, course, scores, steps, floor, work, scales, outcomes[n], tables, credit)


@inline
def _run(
    logs: bool,
    course: Course,
    scores: Scores,
    steps: tuple[int, int],
    floor: float,
    work: OutFloats1,
    scales: OutFloats1,
    outcome: OutFloats1,
    tables: Tables,
    credit: Tally,
) -> None:
    begin, end = steps
    states, size = len(course.start), len(course.strips.panels) * LANES
    backward, longest, lengths = course.backward, course.longest, course.lengths
    pitch, nothing = size + MARGIN, zero(logs)
    even = MARGIN + (-int(np.int64(work.ctypes.data)) >> 3 & 7)
    enters, reaches, factors = even + 2 * pitch, even + 3 * pitch, even + 4 * pitch
    live, ages = even + 5 * pitch, even + VECTORS * pitch
    room = (len(work) - ages) // size  # for ages: D, or fewer if no sequence is as long
    peaks, level, least = outcome[PEAKS], outcome[LEVEL], splat(outcome[LEAST])
    low, high = (-math.log(DRIFT), math.log(DRIFT)) if logs else (1 / DRIFT, DRIFT)
    opening = one(logs)
    if backward:
        opening = -outcome[TOTAL] if logs else 1 / outcome[TOTAL]
    stop = min(end, scores.first + len(scores.rows))

    for step in range(max(scores.first - begin, 0), stop - begin):
        t = end - 1 - step if backward else begin + step
        old, new = even + (~step & 1) * pitch, even + (step & 1) * pitch
        row, last = item(scores.rows, t - scores.first), step == end - begin - 1
        scale = item(scales, t) if backward else one(logs)
        mass = splat(nothing)
        for at in range(0, size, LANES):
            if step:
                enter = inflow(logs, course.strips, at // LANES, t - 1 + backward, work, old)
                enter += floor
                least = minimum(where(lane_numbers() < states - at, enter, 1.0), least)
            else:
                enter = times(logs, load_some(course.start, at, states - at, nothing), opening)
                enter += floor
            reach = held = enter
            if longest:
                count = min(int(item(work, live + at)), longest - 1) if step else 0
                before = load(work, factors + at)
                count, held = grow_older(logs, work, ages + at * room, count, enter, before, floor)
                work[live + at] = count
                some = ages_of(lengths, int(last), at * longest, ages + at * room, count, step)
                reach = ending(logs, lengths, work, some) + floor
            obs = load_some(scores.table, row * states + at, states - at, nothing) + floor
            factor = times(logs, obs, scale)
            mass = maximum(times(logs, held, factor), mass)
            store(work, enters + at, enter)
            store(work, reaches + at, reach)
            store(work, factors + at, factor)
            store(work, new + at, carried(logs, reach, factor, 0.0))

        if not backward:
            if any_lane(mass > high) or not any_lane(mass > low):
                top = max(largest(mass), LOWEST if logs else TINY)
                scale = -top if logs else 1 / top
                level += top if logs else math.log(top)
                least = minimum(least, top)
                for at in range(0, size, LANES):
                    factor = times(logs, load(work, factors + at), scale)
                    store(work, factors + at, factor)
                    store(work, new + at, carried(logs, load(work, reaches + at), factor, 0.0))
            if len(scales):
                scales[t] = scale
            peaks += 0.0 if logs else item(scores.peaks, row)

        for at in range(0, size, LANES):
            cell = t * states + at
            if len(tables.enters):
                store_some(tables.enters, cell, states - at, load(work, enters + at))
            if len(tables.leaves):
                store_some(tables.leaves, cell, states - at, load(work, new + at))
            if len(tables.running) or len(credit.shares):
                count, factor = int(item(work, live + at)), load(work, factors + at)
                pair = int(last) if backward else RUNNING
                some = ages_of(lengths, pair, at * longest, ages + at * room, count, step)
                if backward:
                    before = times(
                        logs, load_some(credit.openings, cell, states - at, nothing), factor
                    )
                    tally(
                        logs,
                        lengths,
                        work,
                        some,
                        before,
                        credit.shares,
                        t * size + at,
                        size,
                        credit.counts,
                    )
                else:
                    running = times(logs, ending(logs, lengths, work, some) + floor, factor)
                    store_some(tables.running, cell, states - at, running)

    if backward:
        return
    outcome[PEAKS], outcome[LEVEL], outcome[LEAST] = peaks, level, smallest(least)
    if begin < stop == end:
        final = even + (~(end - begin) & 1) * pitch
        peak, terms = LOWEST if logs else 1.0, splat(0.0)
        for at in range(0, size if logs else 0, LANES):
            peak = max(
                peak,
                largest(load(work, final + at) + load_some(course.end, at, states - at, nothing)),
            )
        for at in range(0, size, LANES):
            closing = times(
                logs, load(work, final + at), load_some(course.end, at, states - at, nothing)
            )
            terms += probability(logs, closing - peak if logs else closing)
        whole = total(terms) + floor
        outcome[TOTAL] = peak + math.log(whole) if logs else whole
        outcome[LEVEL] += outcome[TOTAL] if logs else math.log(whole)
        outcome[LEAST] = min(outcome[LEAST], whole)
