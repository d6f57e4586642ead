"""Distributions from counts. The tables are small, so NumPy would spend its time on the calls."""

import math

from decoders.simd.jit import Floats2, OutFloats1, OutFloats2, kernel

NOTHING = 1e-200  # a total weight below this is no evidence


@kernel
def relative_frequencies(counts: OutFloats2, pseudocount: float, previous: Floats2) -> None:
    """Turns each row of counts into a distribution. `previous` may have one row for all."""
    for row in range(len(counts)):
        own, old, total = counts[row], previous[row % len(previous)], 0.0
        for m in range(len(own)):
            own[m] = own[m] + pseudocount if old[m] > 0 else 0.0
            total += own[m]
        for m in range(len(own)):
            own[m] = own[m] / total if total > NOTHING else old[m]


@kernel
def sum_logarithms(table: Floats2, factor: float, sums: OutFloats1) -> None:
    """For each row, factor·Σ ln of its positive entries."""
    for row in range(len(table)):
        total, product = 0.0, 1.0
        for value in table[row]:
            if 1e-100 < value < 1e100 and 1e-200 < product < 1e200:
                product *= value
            elif value > 0:
                total, product = total + math.log(product) + math.log(value), 1.0
        sums[row] = factor * (total + math.log(product))
