"""Arrays that suit vectors: padded to whole ones, and starting on a cache line."""

import numpy as np

from decoders.simd.jit import Floats1, inline, kernel
from decoders.simd.vector import LANES


def padded(states: int) -> int:
    """The number of states, rounded up to whole panels."""
    return -(-states // LANES) * LANES


def aligned(cells: int, fill: float) -> Floats1:
    """A new array that starts on a cache line, so that no load of a register spans two."""
    return on_cache_line(np.full(cells + 8, fill))


def on_cache_line(block: Floats1) -> Floats1:
    """All but eight cells of `block`, from its `first_aligned` on."""
    first = _first_aligned(block)
    return block[first : first + len(block) - 8]


def keep_pages(cells: int) -> None:
    """Spare later calls the page faults of tables of so many cells, which outlast filling them.

    glibc keeps freed memory up to twice the largest block, below 32 MiB, that it has seen freed.
    So this has the effect of allocating the tables in one piece.
    """
    np.empty(min(cells, 31 * 2**17))  # its pages are never touched


@inline
def first_aligned(work: Floats1) -> int:
    """The first cell of any array that is on a cache line: one of the first eight."""
    return -int(np.int64(work.ctypes.data)) >> 3 & 7


@kernel
def _first_aligned(block: Floats1) -> int:
    """Several times as quick as NumPy's `ctypes.data`."""
    return first_aligned(block)
