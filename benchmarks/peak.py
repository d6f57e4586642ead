"""The core's peak rate of add-and-max, with nothing to load and no index to keep."""

import timeit

import numba

from decoders.kernels.lanes import largest, maximum, splat
from decoders.kernels.vector import LANES

ROUNDS = 10**7
CHAINS = 4


@numba.njit
def _spin(seed, step):
    a, b, c, d = splat(seed), splat(2 * seed), splat(3 * seed), splat(4 * seed)
    for _ in range(ROUNDS):
        a, b = maximum(a + step, seed), maximum(b + step, seed)
        c, d = maximum(c + step, seed), maximum(d + step, seed)
    return largest(a + b + c + d)


def cells_per_nanosecond() -> float:
    _spin(1.0, 0.5)
    seconds = min(timeit.repeat(lambda: _spin(1.0, 0.5), number=1, repeat=9))
    return ROUNDS * CHAINS * LANES / seconds / 1e9
