"""The sum-product recursion. Backward is forward, from the other end and over reversed factors.

    enter[0][j] = start[j]
    enter[t][j] = sum over i of leave[t-1][i] · move[i][j]
    leave[t][j] = enter[t][j] · obs[t][j]                                          in a chain
    leave[t][j] = sum over l of enter[t-l+1][j] · obs[t-l+1..t][j] · dur[j][l]     if semi-Markov

The forward pass multiplies obs[t] by a scale that keeps the masses near 1. The backward pass takes
the same scales, and starts from end / total: so a forward mass times a backward one is a probability.
"""

import math

from decoders.kernels.ages import RUNNING, ages_of, ending, grow_older, start_one, tally
from decoders.kernels.course import (
    LEAST,
    LEVEL,
    PEAKS,
    TOTAL,
    Course,
    Credit,
    Places,
    Scores,
    Tables,
    places_in,
)
from decoders.kernels.forms import (
    LOWEST,
    carried,
    drifted,
    one,
    probability,
    rescaling,
    times,
    zero,
)
from decoders.kernels.inflow import inflow
from decoders.kernels.jit import Ints1, OutFloats1, OutFloats2, inline, kernel
from decoders.kernels.lanes import (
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
from decoders.kernels.masses import normalise
from decoders.kernels.vector import LANES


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
    credit: Credit,
) -> None:
    """Run sequence n, whose steps are from `begins[n]` up to `ends[n]`, as far as `scores` goes.

    floor     is added to every scaled sum and product: 0, or enough to give an upper bound.
    work      holds the form's zero at first, and carries a forward pass on to the next call.
    scales    one for each step, which forward writes unless it is empty, and backward reads.
    outcomes  each `FRESH` at first. Forward writes them, and backward reads them.
    """
    places = places_in(work, len(course.strips.panels) * LANES)
    for n in range(len(begins)):
        bounds, outcome = (begins[n], ends[n]), outcomes[n]
        if course.logs:
            _steps(True, course, scores, bounds, 0.0, work, places, scales, outcome, tables, credit)
        else:
            _steps(
                False, course, scores, bounds, floor, work, places, scales, outcome, tables, credit
            )
        if bounds[0] < bounds[1] <= scores.first + len(scores.rows) and not course.backward:
            last = places.even if (bounds[1] - bounds[0]) & 1 else places.odd
            _close(course, floor, work, last, outcome)


@inline
def _steps(
    logs: bool,
    course: Course,
    scores: Scores,
    bounds: tuple[int, int],
    floor: float,
    work: OutFloats1,
    places: Places,
    scales: OutFloats1,
    outcome: OutFloats1,
    tables: Tables,
    credit: Credit,
) -> None:
    """`step` counts from where the pass begins, and t from the first step of all sequences."""
    begin, end = bounds
    states, size = len(course.start), len(course.strips.panels) * LANES
    backward, longest, lengths, nothing = (
        course.backward,
        course.longest,
        course.lengths,
        zero(logs),
    )
    opening = (-outcome[TOTAL] if logs else 1 / outcome[TOTAL]) if backward else one(logs)
    least = splat(outcome[LEAST])

    for step in range(
        max(scores.first - begin, 0), min(end, scores.first + len(scores.rows)) - begin
    ):
        t = end - 1 - step if backward else begin + step
        old, new = (places.even, places.odd) if step & 1 else (places.odd, places.even)
        row, last = item(scores.rows, t - scores.first), int(step == end - begin - 1)
        scale, mass = item(scales, t) if backward else one(logs), splat(nothing)
        for panel in range(0, size, LANES):
            at = size - LANES - panel if step & 1 else panel  # first what is still in the cache
            if step:
                enter = (
                    inflow(logs, course.strips, at // LANES, t - 1 + backward, work, old) + floor
                )
                least = minimum(where(lane_numbers() < states - at, enter, 1.0), least)
            else:
                enter = (
                    times(logs, load_some(course.start, at, states - at, nothing), opening) + floor
                )
            reach = held = enter
            if longest:
                start_one(logs, course, places, work, at, step)
                ages = ages_of(course, places, work, at, step, last)
                reach, held = grow_older(
                    logs, lengths, work, ages, enter, load(work, places.obs + at), floor
                )
            obs = times(
                logs,
                load_some(scores.table, row * states + at, states - at, nothing) + floor,
                scale,
            )
            mass = maximum(times(logs, held, obs), mass)
            store(work, new + at, carried(logs, reach, obs, 0.0))
            store(work, places.enter + at, enter)
            store(work, places.reach + at, reach)
            store(work, places.obs + at, obs)

        if not backward:
            if drifted(logs, mass):
                scale, level = rescaling(logs, mass)
                least = minimum(least, 1 / scale)
                outcome[LEVEL] += level
                for at in range(0, size, LANES):
                    obs = times(logs, load(work, places.obs + at), scale)
                    store(work, places.obs + at, obs)
                    store(work, new + at, carried(logs, load(work, places.reach + at), obs, 0.0))
            if len(scales):
                scales[t] = scale
            if not logs:
                outcome[PEAKS] += item(scores.peaks, row)
        _record(tables.enters, t, work, places.enter)
        _record(tables.leaves, t, work, new)
        if backward and not longest:
            normalise(logs, work, places.enter, credit.forward, t, credit.shares)
        elif backward or len(tables.running):
            _segments(logs, course, t, step, last, floor, work, places, tables, credit)
    if not backward:
        outcome[LEAST] = smallest(least)


@inline
def _record(table: OutFloats2, t: int, work: OutFloats1, vector: int) -> None:
    states = table.shape[1]
    for at in range(0, states, LANES):
        store_some(table, t * states + at, states - at, load(work, vector + at))


@inline
def _segments(
    logs: bool,
    course: Course,
    t: int,
    step: int,
    last: int,
    floor: float,
    work: OutFloats1,
    places: Places,
    tables: Tables,
    credit: Credit,
) -> None:
    """Backward, credit the segments that start at t. Forward, sum those that still run."""
    states = len(course.start)
    for at in range(0, states, LANES):
        cell, obs = t * states + at, load(work, places.obs + at)
        ages = ages_of(course, places, work, at, step, last if course.backward else RUNNING)
        if course.backward:
            before = times(logs, load_some(credit.forward, cell, states - at, zero(logs)), obs)
            tally(logs, course.lengths, work, ages, before, credit, t, at)
        else:
            running = ending(logs, course.lengths, work, ages) + floor
            store_some(tables.running, cell, states - at, times(logs, running, obs))


@inline
def _close(course: Course, floor: float, work: OutFloats1, leave: int, outcome: OutFloats1) -> None:
    logs, states = course.logs, len(course.end)
    peak, terms = LOWEST if logs else 0.0, splat(0.0)
    for at in range(0, states, LANES):
        end = load_some(course.end, at, states - at, zero(logs))
        closing = times(logs, load(work, leave + at), end)
        store(work, leave + at, closing)
        peak = max(largest(closing), peak) if logs else peak
    for at in range(0, states, LANES):
        terms += probability(logs, load(work, leave + at) - peak)
    whole = total(terms) + floor
    outcome[TOTAL] = peak + math.log(whole) if logs else whole
    outcome[LEVEL] += peak + math.log(whole)
    outcome[LEAST] = min(outcome[LEAST], whole)
