"""Checks in one pass that observations lie within their ranges."""

from decoders.simd.jit import Floats2, Ints1, kernel
from decoders.simd.lanes import any_lane, item, load_some, splat, where
from decoders.simd.vector import LANES

WHOLE = 2.0**52  # adding it rounds a count to a whole number


@kernel
def all_within(table: Floats2, low: float, high: float, whole: bool, gaps: bool) -> bool:
    """Whether each cell is from `low` to `high`, whole if need be, and NaN only if `gaps`."""
    worst = splat(0.0)
    for at in range(0, table.size, LANES):
        x = load_some(table, at, table.size - at, low)
        worst = where((x < low) | (x > high), 1.0, worst)
        if whole:
            worst = where(x + WHOLE - WHOLE == x, worst, where(x == x, 1.0, worst))
        if not gaps:
            worst = where(x == x, worst, 1.0)
    return not any_lane(worst > 0.0)


@kernel
def all_below(indices: Ints1, size: int) -> bool:
    """Whether each is an index into `size` entries."""
    signs = 0
    for at in range(len(indices)):
        signs |= item(indices, at) | (size - 1 - item(indices, at))
    return signs >= 0
