"""The sum-product recursion. Backward is forward, from the other end and over reversed factors.

    enter[0][j] = start[j]
    enter[t][j] = sum over i of leave[t-1][i] · move[i][j]
    leave[t][j] = enter[t][j] · obs[t][j]                                          in a chain
    leave[t][j] = sum over l of enter[t-l+1][j] · obs[t-l+1..t][j] · dur[j][l]     if semi-Markov

The forward pass multiplies obs[t] by a scale that keeps the masses near 1. The backward pass takes
the same scales and starts from end / total, so a forward mass times a backward is a probability.
"""

import math

from decoders.inference.forward_backward.course import (
    LEAST,
    LEVEL,
    PEAKS,
    TOTAL,
    Course,
    Credit,
    Scores,
    Tables,
)
from decoders.inference.forward_backward.masses import normalise
from decoders.inference.forward_backward.semi_markov import grow_older, record_running, tally
from decoders.inference.forward_backward.semiring import (
    LOWEST,
    carried,
    drifted,
    one,
    probability,
    rescaling,
    times,
    zero,
)
from decoders.inference.forward_backward.step import Step, step_in
from decoders.inference.forward_backward.sum_step import inflow
from decoders.simd.jit import Floats2, Ints1, OutFloats1, OutFloats2, inline, kernel
from decoders.simd.lanes import (
    item,
    lane_numbers,
    largest,
    load,
    load_some,
    maximum,
    minimum,
    prefetch,
    smallest,
    splat,
    store,
    store_some,
    total,
    where,
)
from decoders.simd.vector import LANES, Vector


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
    logs, backward, states = course.logs, course.backward, len(course.start)
    stop, nothing = scores.first + len(scores.rows), zero(logs)
    for n in range(len(begins)):
        begin, end, outcome = begins[n], ends[n], outcomes[n]
        opening = (-outcome[TOTAL] if logs else 1 / outcome[TOTAL]) if backward else one(logs)
        least = splat(outcome[LEAST])
        for number in range(max(scores.first - begin, 0), min(end, stop) - begin):
            t = end - 1 - number if backward else begin + number
            step = step_in(work, states, t, number, begin + number + 1 == end)
            row, masses = item(scores.rows, t - scores.first), splat(nothing)
            scale = item(scales, t) if backward else one(logs)
            if number:
                inflow(course, work, step)
            for at in range(0, states, LANES):
                if number:
                    enter = load(work, step.enter + at)
                    least = minimum(where(lane_numbers() < states - at, enter, 1.0), least)
                else:
                    enter = times(logs, load_some(course.start, at, states - at, nothing), opening)
                reach = held = enter = enter + floor
                if course.longest:
                    reach, held = grow_older(course, work, step, at, enter, floor)
                obs = load_some(scores.table, row * states + at, states - at, nothing) + floor
                obs = times(logs, obs, scale)
                masses = maximum(times(logs, held, obs), masses)
                store(work, step.enter + at, enter)
                store(work, step.reach + at, reach)
                store(work, step.obs + at, obs)
                store(work, step.leave + at, carried(logs, reach, obs, 0.0))

            if not backward:
                if drifted(logs, masses):
                    scale = _rescale(logs, work, step, masses, outcome)
                if len(scales):
                    scales[t] = scale
                outcome[PEAKS] += 0.0 if logs else item(scores.peaks, row)
            _record(tables.enters, t, work, step.enter)
            _record(tables.leaves, t, work, step.leave)
            if len(tables.running):
                record_running(course, work, step, floor, tables.running)
            if backward and course.longest:
                tally(course, work, step, credit)
            elif backward:
                _fetch_row(credit.forward, t - 4)
                normalise(logs, work, step.enter, credit.forward, t, credit.shares)
            elif step.last:
                _close(course, work, step, floor, outcome)
        if not backward:
            outcome[LEAST] = min(smallest(least), outcome[LEAST])


@inline
def _rescale(
    logs: bool, work: OutFloats1, step: Step, masses: Vector, outcome: OutFloats1
) -> float:
    """The scale goes on obs first, where it cancels a huge score before that can swamp a mass."""
    scale, level = rescaling(logs, masses)
    outcome[LEVEL] += level
    outcome[LEAST] = min(1 / scale, outcome[LEAST])
    for at in range(0, step.size, LANES):
        obs = times(logs, load(work, step.obs + at), scale)
        store(work, step.obs + at, obs)
        store(work, step.leave + at, carried(logs, load(work, step.reach + at), obs, 0.0))
    return scale


@inline
def _record(table: OutFloats2, t: int, work: OutFloats1, vector: int) -> None:
    states = table.shape[1]
    for at in range(0, states, LANES):
        store_some(table, t * states + at, states - at, load(work, vector + at))


@inline
def _fetch_row(table: Floats2, t: int) -> None:
    """The processor does not foresee rows that are each read upward, but visited downward."""
    for cell in range(t * table.shape[1], (t + 1) * table.shape[1], 8):
        prefetch(table, cell)


@inline
def _close(course: Course, work: OutFloats1, step: Step, floor: float, outcome: OutFloats1) -> None:
    logs, states = course.logs, len(course.end)
    peak, terms = LOWEST if logs else 0.0, splat(0.0)
    for at in range(0, states, LANES):
        end = load_some(course.end, at, states - at, zero(logs))
        closing = times(logs, load(work, step.leave + at), end)
        store(work, step.reach + at, closing)
        peak = max(largest(closing), peak) if logs else peak
    for at in range(0, states, LANES):
        terms += probability(logs, load(work, step.reach + at) - peak)
    whole = total(terms) + floor
    outcome[TOTAL] = peak + math.log(whole) if logs else whole
    outcome[LEVEL] += peak + math.log(whole)
    outcome[LEAST] = min(whole, outcome[LEAST])
