"""The semi-Markov part of a sum-product step: the segments that are running, by their age.

Each panel of states has a list of vectors. That of age a, at step t, holds enter[t-a] · obs[t-a..t-1].
Every step multiplies the list and moves it up by one, so no prefix sum is needed.
"""

from typing import NamedTuple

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
from decoders.kernels.lanes import any_lane, load, maximum, splat, store
from decoders.kernels.vector import LANES, Vector

RUNNING = 2  # the pair of tables for running segments, after the two pairs of `Lengths.tables`
PAIRS = 3


class Ages(NamedTuple):
    """One panel's running segments: where they lie in `work`, and their lengths in `tables`."""

    at: int
    count: int
    later: int
    oldest: int  # as `later`, unless the oldest segment is the one that opens the sequence


@inline
def ages_of(tables: Floats1, pair: int, row: int, at: int, count: int, step: int) -> Ages:
    """`row` is the panel's place within a table, and `pair` says how the segments end."""
    size = len(tables) // (2 * PAIRS)
    later = (2 * pair + 1) * size + row
    return Ages(at, count, later, later - size if count > step else later)


@inline
def grow_older(
    logs: bool, work: OutFloats1, at: int, count: int, enter: Vector, obs: Vector, floor: float
) -> tuple[int, Vector]:
    """Pass `count` segments through the last step's obs, and start another.

    Gives the number that now run, without the oldest whose mass is gone, and their largest mass.
    """
    held = enter
    for age in range(count, 0, -1):
        mass = carried(logs, load(work, at + (age - 1) * LANES), obs, floor)
        store(work, at + age * LANES, mass)
        held = maximum(mass, held)
    store(work, at, enter)
    while count and not any_lane(load(work, at + count * LANES) > zero(logs)):
        count -= 1
    return count + 1, held


@inline
def _length(ages: Ages, age: int) -> int:
    return (ages.later if age + 1 < ages.count else ages.oldest) + age * LANES


@inline
def ending(logs: bool, tables: Floats1, work: Floats1, ages: Ages) -> Vector:
    """The sum over ages a of the mass of a, times dur[a + 1]."""
    peak, terms = splat(LOWEST), splat(0.0)
    for age in range(ages.count if logs else 0):
        peak = maximum(load(work, ages.at + age * LANES) + load(tables, _length(ages, age)), peak)
    for age in range(ages.count):
        mass = load(work, ages.at + age * LANES)
        terms = add_term(logs, terms, mass, load(tables, _length(ages, age)), peak)
    return sum_of(logs, terms, peak)


@inline
def tally(
    logs: bool,
    tables: Floats1,
    work: Floats1,
    ages: Ages,
    opening: Vector,
    shares: OutFloats1,
    share: int,
    pitch: int,
    counts: OutFloats1,
) -> None:
    """In a backward pass, credit the segments that start here, given the mass `opening` before.

    Each one's probability goes to its length in `counts`, if that is not empty, and to every step
    that it covers: those lie `pitch` apart, from `shares[share]` on. Nothing is subtracted.
    """
    covering = splat(zero(logs))
    for age in range(ages.count - 1, -1, -1):
        length, cell = _length(ages, age), share + age * pitch
        mass = times(logs, load(work, ages.at + age * LANES), load(tables, length))
        segment = times(logs, mass, opening)
        covering = plus(logs, covering, segment)
        store(shares, cell, plus(logs, load(shares, cell), covering))
        if len(counts):
            store(counts, length, load(counts, length) + probability(logs, segment))
