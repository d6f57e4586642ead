"""Log scores in which a huge term costs the ordinary ones no digits.

In one float, -1e18 + 0.3 is -1e18, so an outlier would erase the differences between all paths
that share it. A `Split` sums the huge terms apart, in two floats, so that equal ones cancel
exactly. Each function here takes floats or vectors alike.
"""

import math
import sys
from typing import NamedTuple

from decoders.simd.jit import inline
from decoders.simd.lanes import where
from decoders.simd.vector import Vector

HUGE = 2.0**20  # a term up to this size rounds a sum by about 1e-10
UNIT = 2.0**64  # of the huge part, so that no sum of finite terms overflows
LARGEST = sys.float_info.max


class Split(NamedTuple):
    """The number ordinary + (high + low) · UNIT. Only `ordinary` is ever minus infinity."""

    ordinary: Vector
    high: Vector
    low: Vector  # what rounding took from `high`


@inline
def is_huge(term: Vector) -> Vector:
    return (term > HUGE) | ((term < -HUGE) & (term > -math.inf))


@inline
def split(term: Vector) -> Split:
    huge = is_huge(term)
    high = where(huge, term / UNIT, 0.0)
    return Split(where(huge, 0.0, term), high, where(huge, 0.0, 0.0))


@inline
def add(left: Split, right: Split) -> Split:
    high, error = _two_sum(left.high, right.high)
    high, low = _two_sum(high, error + (left.low + right.low))
    return Split(left.ordinary + right.ordinary, high, low)


@inline
def difference(left: Split, right: Split) -> Vector:
    """left - right as one float. It is NaN where both are minus infinity."""
    huge = (left.high - right.high) + (left.low - right.low)
    return _finite(huge * UNIT) + (left.ordinary - right.ordinary)


@inline
def value(score: Split) -> Vector:
    """The nearest float, which is finite if the score is."""
    return _finite(score.high * UNIT) + score.ordinary


@inline
def tidy(score: Split) -> Split:
    """The same number, where a long sum has made the ordinary part huge or the huge part small."""
    ordinary, high, low = add(Split(0.0, score.high, score.low), split(score.ordinary))
    small = (high < 2 * HUGE / UNIT) & (high > -2 * HUGE / UNIT)
    ordinary += where(small, high * UNIT, 0.0)
    return Split(ordinary, where(small, 0.0, high), where(small, 0.0, low))


@inline
def _two_sum(left: Vector, right: Vector) -> tuple[Vector, Vector]:
    """The rounded sum and its exact error, after Knuth."""
    rounded = left + right
    part = rounded - left
    return rounded, (left - (rounded - part)) + (right - part)


@inline
def _finite(number: Vector) -> Vector:
    return where(number > LARGEST, LARGEST, where(number < -LARGEST, -LARGEST, number))
