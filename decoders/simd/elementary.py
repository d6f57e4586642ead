"""The exponential and the logarithm of a vector, to about an ulp and with the real infinities."""

import math

from decoders.simd.jit import inline
from decoders.simd.lanes import maximum, minimum, multiply_add, reinterpret, splat, where
from decoders.simd.vector import Vector

# ln 2 in two parts, the first so short that its product with an exponent is exact.
LN2_HIGH = float.fromhex("0x1.62e42fp-1")
LN2_LOW = float.fromhex("0x1.df473de6af279p-26")
ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the lowest bits
SMALLEST_EXPONENT = -708.0
SQRT_HALF_BITS = 0x3FE6A09E667F3BCD

EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
ATANH_SERIES = tuple(2 / (2 * power + 1) for power in range(10, -1, -1))


@inline
def polynomial(x: Vector, coefficients: tuple[float, ...]) -> Vector:
    """From the highest power down. It is Horner's rule in x², twice: the two can run at once."""
    square, last = x * x, len(coefficients) - 1
    earlier, later = splat(coefficients[0]), splat(coefficients[1])
    for index in range(2, last):
        earlier, later = later, multiply_add(earlier, square, coefficients[index])
    return multiply_add(multiply_add(earlier, x, later), x, coefficients[last])


@inline
def exp(x: Vector) -> Vector:
    """eˣ = 2ⁿ·eʳ with |r| ≤ ln(2)/2. Below -708 it gives 0, not a subnormal; x is at most 709."""
    bounded = minimum(maximum(x, SMALLEST_EXPONENT), 709.0)
    shifted = multiply_add(bounded, 1 / math.log(2), ROUNDER)
    n = shifted - ROUNDER
    r = multiply_add(n, -LN2_LOW, multiply_add(n, -LN2_HIGH, bounded))
    power = reinterpret((reinterpret(shifted) + 1023) << 52)
    return where(x >= SMALLEST_EXPONENT, polynomial(r, EXP_SERIES) * power, 0.0)


@inline
def log(x: Vector) -> Vector:
    """ln x = n·ln 2 + 2·atanh((m - 1) / (m + 1)), where x = 2ⁿ·m is finite and not negative."""
    subnormal = x < 2.0**-1022
    bits = reinterpret(where(subnormal, x * 2.0**54, x))
    exponent = (bits - SQRT_HALF_BITS) >> 52
    m = reinterpret(bits - (exponent << 52))
    n = exponent + where(subnormal, -54.0, 0.0)
    s = (m - 1.0) / (m + 1.0)
    rest = multiply_add(n, LN2_LOW, s * polynomial(s * s, ATANH_SERIES))
    return where(x > 0.0, multiply_add(n, LN2_HIGH, rest), -math.inf)
