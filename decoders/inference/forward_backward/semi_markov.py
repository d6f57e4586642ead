"""The semi-Markov part of a sum-product step: the segments that are running, by their age.

Each panel of states has a list of vectors. At step t, that of age a is enter[t-a] · obs[t-a..t-1].
Every step multiplies the list and moves it up by one, so no prefix sum is needed.
"""

from typing import NamedTuple

from decoders.inference.forward_backward.course import Course, Credit
from decoders.inference.forward_backward.semiring import (
    LOWEST,
    add_term,
    carried,
    plus,
    probability,
    sum_of,
    times,
    zero,
)
from decoders.inference.forward_backward.step import Step
from decoders.simd.jit import Floats1, OutFloats1, OutFloats2, inline
from decoders.simd.lanes import (
    any_lane,
    item,
    load,
    load_some,
    maximum,
    multiply_add,
    splat,
    store,
    store_some,
)
from decoders.simd.vector import LANES, Vector

# `Course.lengths` has the two pairs of `Durations.tables`, and then the pair for running segments.
RUNNING = 2
PAIRS = 3


class Ages(NamedTuple):
    """One panel's running segments: where they lie in `work`, and their lengths in `lengths`."""

    at: int
    live: int
    later: int
    oldest: int  # as `later`, unless the oldest segment is the one that opens the sequence


@inline
def _ages(course: Course, work: Floats1, step: Step, at: int, pair: int) -> Ages:
    """Those of the panel whose first state is `at`. `pair` says how they end."""
    table, live = step.size * course.longest, int(item(work, step.live + at))
    later = (2 * pair + 1) * table + at * course.longest
    return Ages(step.ages + at * step.room, live, later, later - table * (live > step.number))


@inline
def _length(ages: Ages, age: int) -> int:
    return (ages.later if age + 1 < ages.live else ages.oldest) + age * LANES


@inline
def _ending(course: Course, work: Floats1, ages: Ages) -> Vector:
    """The sum over ages a of the mass of a, times dur[a + 1]."""
    logs, lengths, peak, terms = course.logs, course.lengths, splat(LOWEST), splat(0.0)
    for age in range(ages.live if logs else 0):
        peak = maximum(load(work, ages.at + age * LANES) + load(lengths, _length(ages, age)), peak)
    for age in range(ages.live):
        mass = load(work, ages.at + age * LANES)
        terms = add_term(logs, terms, mass, load(lengths, _length(ages, age)), peak)
    return sum_of(logs, terms, peak)


@inline
def grow_older(
    course: Course, work: OutFloats1, step: Step, at: int, enter: Vector, floor: float
) -> tuple[Vector, Vector]:
    """Pass the segments through the last step's obs, and start another.

    Gives their `_ending`, which the scaled form sums in the same loop, and the largest of them.
    """
    logs, lengths, first = course.logs, course.lengths, step.ages + at * step.room
    kept = min(int(item(work, step.live + at)), course.longest - 1) if step.number else 0
    while kept and not any_lane(load(work, first + (kept - 1) * LANES) > zero(logs)):
        kept -= 1
    work[step.live + at] = kept + 1
    ages, obs = _ages(course, work, step, at, int(step.last)), load(work, step.obs + at)

    held, terms = enter, multiply_add(enter, load(lengths, _length(ages, 0)), floor)
    for age in range(kept, 0, -1):
        mass = carried(logs, load(work, first + (age - 1) * LANES), obs, floor)
        store(work, first + age * LANES, mass)
        held, terms = (
            maximum(mass, held),
            multiply_add(mass, load(lengths, _length(ages, age)), terms),
        )
    store(work, first, enter)
    return _ending(course, work, ages) if logs else terms, held


@inline
def record_running(
    course: Course, work: Floats1, step: Step, floor: float, table: OutFloats2
) -> None:
    states = len(course.start)
    for at in range(0, states, LANES):
        reach = _ending(course, work, _ages(course, work, step, at, RUNNING)) + floor
        running = times(course.logs, reach, load(work, step.obs + at))
        store_some(table, step.t * states + at, states - at, running)


@inline
def tally(course: Course, work: Floats1, step: Step, credit: Credit) -> None:
    """In a backward pass, credit the segments that start at this step.

    Each one's probability goes to its length and to every step that it covers. Nothing is
    subtracted, so an impossible state gets exactly 0 and no error builds up.
    """
    logs, states, shares, counts = course.logs, len(course.start), credit.shares, credit.counts
    for at in range(0, states, LANES):
        ages, covering = _ages(course, work, step, at, int(step.last)), splat(zero(logs))
        enter = load_some(credit.forward, step.t * states + at, states - at, zero(logs))
        before = times(logs, enter, load(work, step.obs + at))
        for age in range(ages.live - 1, -1, -1):
            length, cell = _length(ages, age), (step.t + age) * step.size + at
            mass = times(logs, load(work, ages.at + age * LANES), load(course.lengths, length))
            segment = times(logs, mass, before)
            covering = plus(logs, covering, segment)
            store(shares, cell, plus(logs, load(shares, cell), covering))
            if len(counts):
                store(counts, length, load(counts, length) + probability(logs, segment))
