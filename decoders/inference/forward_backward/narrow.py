"""The driver for a scaled chain whose dense matrix fits one panel, with the masses in registers.

With so few states the processor mostly waits for each step's result, and a trip through memory
would double that wait.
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
from decoders.inference.forward_backward.semiring import carried, drifted, rescaling
from decoders.inference.strips import Strips
from decoders.simd.jit import Ints1, OutFloats1, OutFloats2, inline, kernel
from decoders.simd.lanes import (
    item,
    lane_at,
    lane_numbers,
    load,
    load_some,
    minimum,
    multiply_add,
    smallest,
    splat,
    store,
    store_some,
    total,
    where,
)
from decoders.simd.vector import LANES, Vector


@inline
def _inflow(strips: Strips, step: int, leave: Vector, states: int, floor: float) -> Vector:
    weights, stride, at = strips.weights, strips.stride, step * strips.per_step
    even, odd = splat(floor), splat(0.0)
    for i in range(0, LANES, 2):  # a fixed count, so that it is unrolled
        if i >= states:
            break
        even = multiply_add(lane_at(leave, i), load(weights, at + i * stride), even)
        if i + 1 >= states:
            break
        odd = multiply_add(lane_at(leave, i + 1), load(weights, at + (i + 1) * stride), odd)
    return even + odd


@inline
def _record(tables: Tables, t: int, states: int, enter: Vector, leave: Vector) -> None:
    if len(tables.enters):
        store_some(tables.enters, t * states, states, enter)
    if len(tables.leaves):
        store_some(tables.leaves, t * states, states, leave)


@kernel
def narrow_forward(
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
    states, stop = len(course.start), scores.first + len(scores.rows)
    for n in range(len(begins)):
        begin, end, outcome = begins[n], ends[n], outcomes[n]
        leave, least, peaks = load(work, 0), splat(outcome[LEAST]), outcome[PEAKS]
        for t in range(max(begin, scores.first), min(end, stop)):
            if t == begin:
                enter = load_some(course.start, 0, states, 0.0) + floor
            else:
                enter = _inflow(course.strips, t - 1, leave, states, floor)
                least = minimum(enter, least)
            row = item(scores.rows, t - scores.first)
            obs = load_some(scores.table, row * states, states, 0.0) + floor
            leave, scale = carried(False, enter, obs, 0.0), 1.0
            if drifted(False, leave):
                scale, level = rescaling(False, leave)
                leave, least = carried(False, enter, obs * scale, 0.0), minimum(least, 1 / scale)
                outcome[LEVEL] += level
            peaks += item(scores.peaks, row)
            if len(scales):
                scales[t] = scale
            _record(tables, t, states, enter, leave)
        store(work, 0, leave)
        outcome[PEAKS], outcome[LEAST] = peaks, smallest(where(lane_numbers() < states, least, 1.0))
        if max(begin, scores.first) < end <= stop:
            outcome[TOTAL] = whole = total(leave * load_some(course.end, 0, states, 0.0)) + floor
            outcome[LEVEL] += math.log(whole)
            outcome[LEAST] = min(outcome[LEAST], whole)


@kernel
def narrow_backward(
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
    states = len(course.start)
    for n in range(len(begins)):
        begin, enter = begins[n], load_some(course.start, 0, states, 0.0) / outcomes[n, TOTAL]
        for t in range(ends[n] - 1, begin - 1, -1):
            obs = load_some(scores.table, item(scores.rows, t) * states, states, 0.0)
            leave = carried(False, enter, obs * item(scales, t), 0.0)
            shares = enter * load_some(credit.forward, t * states, states, 0.0)
            store_some(credit.shares, t * states, states, shares / total(shares))
            _record(tables, t, states, enter, leave)
            enter = _inflow(course.strips, max(t - 1, 0), leave, states, 0.0)
