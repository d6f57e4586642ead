"""Sums and products of masses in their two forms: scaled numbers or, with `logs`, logarithms.

`decoders.sums.passes` proves when the scaled form is safe, from the bounds that are set here.
"""

import math

from decoders.kernels.elementary import exp, log
from decoders.kernels.jit import inline
from decoders.kernels.lanes import maximum, minimum, multiply_add, where
from decoders.kernels.vector import Vector

DRIFT = 2.0**32  # a step is rescaled once its largest mass is this far from 1
TINY = 2.0**-1000  # a scaled mass below this becomes 0, since subnormal numbers are slow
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
    product = multiply_add(mass, factor, floor)
    return where(product < TINY, 0.0, minimum(product, HUGE))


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
