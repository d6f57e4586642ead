"""Arrays that suit vectors: padded to whole ones, and starting on a cache line."""

import numpy as np

from decoders.simd.jit import Floats1, inline
from decoders.simd.vector import LANES


def padded(states: int) -> int:
    """The number of states, rounded up to whole panels."""
    return -(-states // LANES) * LANES


def aligned(cells: int, fill: float) -> Floats1:
    """A new array that starts on a cache line, so that no load of a register spans two."""
    return on_cache_line(np.full(cells + 8, fill))


def on_cache_line(block: Floats1) -> Floats1:
    """All but eight cells of `block`, from its `first_aligned` on."""
    return block[-block.ctypes.data // 8 % 8 :][: len(block) - 8]


@inline
def first_aligned(work: Floats1) -> int:
    """The first cell of any array that is on a cache line: one of the first eight."""
    return -int(np.int64(work.ctypes.data)) >> 3 & 7
