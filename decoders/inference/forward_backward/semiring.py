"""The two forms in which masses are summed and multiplied. A mass is a sum over partial paths.

scaled   Plain numbers, scaled much as in Rabiner's tutorial, but by a power of two and only at a
         step that has drifted far from 1. This is quick but may underflow; `underflow` proves when
         that does no harm, from the bounds set here.
logs     Logarithms, each a `Split`, so that neither underflow nor a huge score loses anything.

Both use the type `Split`, of which the scaled form fills only `ordinary`. A table of masses has a
plane for each part that its form fills, and in each plane one row of Q cells after another.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np

from decoders.inference.split import Split, add, difference, split, tidy, value
from decoders.simd.elementary import exp, log
from decoders.simd.jit import OutFloats2, inline, shared
from decoders.simd.lanes import (
    any_lane,
    item,
    lane_at,
    largest,
    load,
    load_some,
    maximum,
    minimum,
    multiply_add,
    reinterpret,
    splat,
    store,
    store_some,
    total,
    where,
)
from decoders.simd.vector import LANES, Vector

DRIFT = 2.0**32  # a step is rescaled once its largest mass is this far from 1
TINY = 2.0**-1000  # is taken off a scaled mass, so that it reaches 0 with no slow subnormal stage
AMPLE = 2.0**-160  # beside a scaled mass of at least this, what has underflowed does not count
CEILING = 2.0**800  # a scaled mass stops here, so that it never meets 0 as an infinity

Masses: TypeAlias = OutFloats2  # planes × cells
NO_MASSES = np.empty((1, 0))


def new_masses(logs: bool, cells: int, *, blank: bool = True) -> Masses:
    """A table in which every mass is zero or, unless `blank`, is still to be written."""
    masses = (np.zeros if blank else np.empty)((3 if logs else 1, cells))
    if blank and logs:
        masses[0] = -np.inf
    return masses


@shared
def zero(logs: bool) -> float:
    return -math.inf if logs else 0.0


@inline
def one(logs: bool) -> float:
    return 0.0 if logs else 1.0


@inline
def mass_of(logs: bool, factor: Vector) -> Split:
    """The mass of a factor, which is a plain vector in the same form."""
    return split(factor) if logs else Split(factor, splat(0.0), splat(0.0))


@inline
def plain(logs: bool, mass: Split) -> Vector:
    """The mass as a plain vector in its form."""
    return value(mass) if logs else mass.ordinary


@inline
def probability(logs: bool, number: Vector) -> Vector:
    return exp(minimum(number, 0.0)) if logs else number


# Products


@inline
def times(logs: bool, left: Split, right: Split) -> Split:
    if logs:
        return tidy(add(left, right))
    return Split(left.ordinary * right.ordinary, left.high, left.low)


@inline
def carried(logs: bool, mass: Split, factor: Split, floor: float) -> Split:
    """mass · factor + floor, kept in range: for a mass that the next step takes up."""
    if logs:
        return times(logs, mass, factor)
    product = multiply_add(mass.ordinary, factor.ordinary, floor - TINY)
    return Split(minimum(maximum(product, 0.0), CEILING), mass.high, mass.low)


@inline
def drifted(logs: bool, masses: Vector) -> bool:
    """Whether the largest of these plain masses is so far from 1 that their step needs a scale."""
    low, high = (-math.log(DRIFT), math.log(DRIFT)) if logs else (1 / DRIFT, DRIFT)
    far: bool = any_lane(masses > high) | (not any_lane(masses > low))
    return far


@inline
def rescaling(logs: bool, masses: Vector) -> tuple[float, float]:
    """The scale that brings the largest of these plain masses to about 1, and minus its logarithm.

    The scaled form takes a power of two, which rounds nothing.
    """
    top = largest(masses)
    if logs:
        return (-top, top) if top > -math.inf else (0.0, 0.0)
    exponent = (reinterpret(splat(max(top, TINY))) >> 52) - 1023
    return lane_at(reinterpret((1023 - exponent) << 52), 0), lane_at(exponent, 0) * math.log(2)


# Sums


class Terms(NamedTuple):
    """A sum in the making, lane by lane.

    In logs it is `largest` times `multiple`. Scaled, it is `largest.ordinary + multiple`: the two
    take the terms in turns, since each addition has to wait for the one before it.
    """

    largest: Split
    multiple: Vector


@inline
def no_terms(logs: bool) -> Terms:
    return Terms(Split(splat(zero(logs)), splat(0.0), splat(0.0)), splat(0.0))


@inline
def add_term(logs: bool, terms: Terms, mass: Split, factor: Vector) -> Terms:
    """terms + mass · factor."""
    top, multiple = terms
    if not logs:
        turn = multiply_add(mass.ordinary, factor, top.ordinary)
        return Terms(Split(multiple, top.high, top.low), turn)
    term = add(mass, split(factor))
    lead = difference(term, top)
    leads, ratio = lead > 0.0, exp(minimum(lead, 0.0 - lead))
    top = Split(
        where(leads, term.ordinary, top.ordinary),
        where(leads, term.high, top.high),
        where(leads, term.low, top.low),
    )
    return Terms(top, where(leads, multiply_add(multiple, ratio, 1.0), multiple + ratio))


@inline
def sum_of(logs: bool, terms: Terms) -> Split:
    top, multiple = terms
    return Split(top.ordinary + (log(multiple) if logs else multiple), top.high, top.low)


@inline
def sum_of_lanes(logs: bool, terms: Terms, count: int) -> Split:
    """The sum over all lanes, as floats. Those from `count` on hold no terms."""
    top, multiple = terms
    if not logs:
        return Split(total(top.ordinary + multiple), 0.0, 0.0)
    best = Split(-math.inf, 0.0, 0.0)
    for k in range(min(count, LANES)):
        other = Split(lane_at(top.ordinary, k), lane_at(top.high, k), lane_at(top.low, k))
        best = other if difference(other, best) > 0.0 else best
    whole = total(multiple * exp(difference(top, spread(best))))
    return Split(best.ordinary + math.log(whole), best.high, best.low)


@inline
def spread(mass: Split) -> Split:
    """A mass of floats in every lane."""
    return Split(splat(mass.ordinary), splat(mass.high), splat(mass.low))


@inline
def to_ratios(table: Masses, count: int) -> None:
    """Turn the first `count` log masses into plain ratios to their largest, in plane 0."""
    best = Split(-math.inf, 0.0, 0.0)
    for k in range(count):
        best = cell(table, k) if difference(cell(table, k), best) > 0.0 else best
    for k in range(count):
        table[0, k] = math.exp(difference(cell(table, k), best)) if table[0, k] > -math.inf else 0.0


# Tables


@inline
def read(logs: bool, table: Masses, at: int) -> Split:
    """A whole vector of masses."""
    if not logs:
        return Split(load(table, at), splat(0.0), splat(0.0))
    plane = table.shape[1]
    return Split(load(table, at), load(table, plane + at), load(table, 2 * plane + at))


@inline
def write(logs: bool, table: Masses, at: int, mass: Split) -> None:
    store(table, at, mass.ordinary)
    if logs:
        store(table, table.shape[1] + at, mass.high)
        store(table, 2 * table.shape[1] + at, mass.low)


@inline
def read_some(logs: bool, table: Masses, at: int, count: int) -> Split:
    """Up to `count` masses, and zero in the other lanes."""
    ordinary, plane = load_some(table, at, count, zero(logs)), table.shape[1]
    if not logs:
        return Split(ordinary, splat(0.0), splat(0.0))
    high = load_some(table, plane + at, count, 0.0)
    return Split(ordinary, high, load_some(table, 2 * plane + at, count, 0.0))


@inline
def write_some(logs: bool, table: Masses, at: int, count: int, mass: Split) -> None:
    store_some(table, at, count, mass.ordinary)
    if logs:
        store_some(table, table.shape[1] + at, count, mass.high)
        store_some(table, 2 * table.shape[1] + at, count, mass.low)


@inline
def cell(table: Masses, at: int) -> Split:
    """One log mass, as floats."""
    plane = table.shape[1]
    return Split(item(table, at), item(table, plane + at), item(table, 2 * plane + at))


@inline
def set_cell(table: Masses, at: int, mass: Split) -> None:
    table[0, at], table[1, at], table[2, at] = mass
