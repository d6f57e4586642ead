"""Sums and products of masses in their two forms: scaled numbers or, with `logs`, logarithms.

`safety` proves when the scaled form is safe, from the bounds that are set here.
"""

import math

from decoders.simd.elementary import exp, log
from decoders.simd.jit import inline
from decoders.simd.lanes import (
    any_lane,
    lane_at,
    largest,
    maximum,
    minimum,
    multiply_add,
    reinterpret,
    splat,
)
from decoders.simd.vector import Vector

DRIFT = 2.0**32  # a step is rescaled once its largest mass is this far from 1
TINY = 2.0**-1000  # is taken off a scaled mass, so that it reaches 0 with no slow subnormal stage
HUGE = 2.0**800  # a scaled mass stops here, so that it never meets 0 as an infinity
LOWEST = -1e300  # stands for a peak of minus infinity, which could not be subtracted


@inline
def zero(logs: bool) -> float:
    return -math.inf if logs else 0.0


@inline
def one(logs: bool) -> float:
    return 0.0 if logs else 1.0


@inline
def times(logs: bool, left: Vector, right: Vector) -> Vector:
    return left + right if logs else left * right


@inline
def carried(logs: bool, mass: Vector, factor: Vector, floor: float) -> Vector:
    """mass · factor + floor, kept in range: for a mass that the next step takes up."""
    if logs:
        return mass + factor
    return minimum(maximum(multiply_add(mass, factor, floor - TINY), 0.0), HUGE)


@inline
def drifted(logs: bool, masses: Vector) -> bool:
    """Whether the largest of the masses is so far from 1 that their step needs a scale."""
    low, high = (-math.log(DRIFT), math.log(DRIFT)) if logs else (1 / DRIFT, DRIFT)
    far: bool = any_lane(masses > high) | (not any_lane(masses > low))
    return far


@inline
def rescaling(logs: bool, masses: Vector) -> tuple[float, float]:
    """The scale that brings the largest mass to about 1, and minus its logarithm.

    The scaled form takes a power of two, which rounds nothing.
    """
    top = max(largest(masses), LOWEST if logs else TINY)
    if logs:
        return -top, top
    exponent = (reinterpret(splat(top)) >> 52) - 1023
    return lane_at(reinterpret((1023 - exponent) << 52), 0), lane_at(exponent, 0) * math.log(2)


@inline
def plus(logs: bool, left: Vector, right: Vector) -> Vector:
    if not logs:
        return left + right
    peak = maximum(left, right)
    return peak + log(exp(minimum(left, right) - maximum(peak, LOWEST)) + 1.0)


@inline
def add_term(logs: bool, terms: Vector, left: Vector, right: Vector, peak: Vector) -> Vector:
    """Add left · right to a sum. Logarithms are summed as shares of `peak`, their largest."""
    if logs:
        return terms + exp(left + right - peak)
    return multiply_add(left, right, terms)


@inline
def sum_of(logs: bool, terms: Vector, peak: Vector) -> Vector:
    """The mass that `add_term` has gathered."""
    return peak + log(terms) if logs else terms


@inline
def probability(logs: bool, mass: Vector) -> Vector:
    return exp(minimum(mass, 0.0)) if logs else mass
