"""The core's peak rate of add-and-max, with nothing to load and no index to keep."""

import timeit

import numba

from decoders.simd.lanes import largest, maximum, splat
from decoders.simd.vector import LANES

ROUNDS = 10**7
CHAINS = 6  # independent ones, enough to hide the latency without running out of registers


@numba.njit
def _spin(seed, step):
    a, b, c = splat(seed), splat(2 * seed), splat(3 * seed)
    d, e, f = splat(4 * seed), splat(5 * seed), splat(6 * seed)
    for _ in range(ROUNDS):
        a, b, c = maximum(a + step, seed), maximum(b + step, seed), maximum(c + step, seed)
        d, e, f = maximum(d + step, seed), maximum(e + step, seed), maximum(f + step, seed)
    return largest(a + b + c + d + e + f)


def cells_per_nanosecond() -> float:
    _spin(1.0, 0.5)
    seconds = min(timeit.repeat(lambda: _spin(1.0, 0.5), number=1, repeat=9))
    return ROUNDS * CHAINS * LANES / seconds / 1e9
