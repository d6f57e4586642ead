"""One step of a sum-product pass, and where its vectors lie in the pass's `work`."""

from typing import NamedTuple

from decoders.inference.strips import MARGIN
from decoders.simd.jit import Floats1, inline
from decoders.simd.memory import first_aligned, padded
from decoders.simd.vector import LANES

VECTORS = 6


class Step(NamedTuple):
    t: int  # from the first step of all sequences
    number: int  # from where the pass enters its sequence
    last: bool
    size: int  # of a vector over the states, in whole panels

    old: int  # leave, of the step before
    leave: int
    enter: int
    reach: int  # leave, before this step's obs
    obs: int  # with its scale
    live: int  # in each panel's first lane, the number of its running segments

    ages: int  # those segments
    room: int  # the most that a panel can hold


def work_cells(states: int, longest: int) -> int:
    return 8 + MARGIN + VECTORS * (padded(states) + MARGIN) + padded(states) * longest


@inline
def step_in(work: Floats1, states: int, t: int, number: int, last: bool) -> Step:
    size = (states + LANES - 1) & -LANES
    at, pitch = MARGIN + first_aligned(work), size + MARGIN
    old, leave, ages = at + (~number & 1) * pitch, at + (number & 1) * pitch, at + VECTORS * pitch
    vectors = at + 2 * pitch, at + 3 * pitch, at + 4 * pitch, at + 5 * pitch
    return Step(t, number, last, size, old, leave, *vectors, ages, (len(work) - ages) // size)
