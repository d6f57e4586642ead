"""The semi-Markov part of a sum-product step: the segments that are running, by their age.

Each panel of states has a list of vectors. At step t, that of age a holds enter[t-a] · obs[t-a..t-1].
Every step multiplies the list and moves it up by one, so no prefix sum is needed.
"""

from typing import NamedTuple

from decoders.kernels.course import Course, Credit, Places
from decoders.kernels.forms import (
    LOWEST,
    add_term,
    carried,
    plus,
    probability,
    sum_of,
    times,
    zero,
)
from decoders.kernels.jit import Floats1, OutFloats1, inline
from decoders.kernels.lanes import any_lane, item, load, maximum, multiply_add, splat, store
from decoders.kernels.vector import LANES, Vector

# `Course.lengths` has the two pairs of `Lengths.tables`, and then the pair for running segments.
RUNNING = 2
PAIRS = 3


class Ages(NamedTuple):
    """One panel's running segments: where they lie in `work`, and their lengths in `lengths`."""

    at: int
    count: int
    later: int
    oldest: int  # as `later`, unless the oldest segment is the one that opens the sequence


@inline
def start_one(
    logs: bool, course: Course, places: Places, work: OutFloats1, at: int, step: int
) -> None:
    """Count a new segment in, and out those that are too long or whose mass is gone."""
    count = min(int(item(work, places.live + at)), course.longest - 1) if step else 0
    ages = places.ages + at * places.room
    while count and not any_lane(load(work, ages + (count - 1) * LANES) > zero(logs)):
        count -= 1
    work[places.live + at] = count + 1


@inline
def ages_of(course: Course, places: Places, work: Floats1, at: int, step: int, pair: int) -> Ages:
    """Those of the panel whose first state is `at`. `pair` says how they end."""
    size, count = len(course.lengths) // (2 * PAIRS), int(item(work, places.live + at))
    later = (2 * pair + 1) * size + at * course.longest
    return Ages(places.ages + at * places.room, count, later, later - size * (count > step))


@inline
def _length(ages: Ages, age: int) -> int:
    return (ages.later if age + 1 < ages.count else ages.oldest) + age * LANES


@inline
def grow_older(
    logs: bool,
    lengths: Floats1,
    work: OutFloats1,
    ages: Ages,
    enter: Vector,
    obs: Vector,
    floor: float,
) -> tuple[Vector, Vector]:
    """Pass the segments through the last step's `obs`. Gives their `ending`, and the largest."""
    held, terms = enter, splat(floor)
    for age in range(ages.count - 1, 0, -1):
        mass = carried(logs, load(work, ages.at + (age - 1) * LANES), obs, floor)
        store(work, ages.at + age * LANES, mass)
        held = maximum(mass, held)
        terms = multiply_add(mass, load(lengths, _length(ages, age)), terms)
    store(work, ages.at, enter)
    if logs:
        return ending(logs, lengths, work, ages), held
    return multiply_add(enter, load(lengths, _length(ages, 0)), terms), held


@inline
def ending(logs: bool, lengths: Floats1, work: Floats1, ages: Ages) -> Vector:
    """The sum over ages a of the mass of a, times dur[a + 1]."""
    peak, terms = splat(LOWEST), splat(0.0)
    for age in range(ages.count if logs else 0):
        peak = maximum(load(work, ages.at + age * LANES) + load(lengths, _length(ages, age)), peak)
    for age in range(ages.count):
        mass = load(work, ages.at + age * LANES)
        terms = add_term(logs, terms, mass, load(lengths, _length(ages, age)), peak)
    return sum_of(logs, terms, peak)


@inline
def tally(
    logs: bool,
    lengths: Floats1,
    work: Floats1,
    ages: Ages,
    before: Vector,
    credit: Credit,
    t: int,
    at: int,
) -> None:
    """In a backward pass, credit the segments that start at t, which the mass `before` leads to.

    Each one's probability goes to its length and to every step that it covers. Nothing is
    subtracted, so an impossible state gets exactly 0 and no error builds up.
    """
    shares, counts, covering = credit.shares, credit.counts, splat(zero(logs))
    for age in range(ages.count - 1, -1, -1):
        length, cell = _length(ages, age), (t + age) * shares.shape[1] + at
        mass = times(logs, load(work, ages.at + age * LANES), load(lengths, length))
        segment = times(logs, mass, before)
        covering = plus(logs, covering, segment)
        store(shares, cell, plus(logs, load(shares, cell), covering))
        if len(counts):
            store(counts, length, load(counts, length) + probability(logs, segment))
