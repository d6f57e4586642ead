"""The checks and look-ups that every observation goes through."""

from decoders.kernels.jit import Floats2, Ints1, OutInts1, kernel
from decoders.kernels.lanes import any_lane, item, load_some, where
from decoders.kernels.vector import LANES

WHOLE = 2.0**52  # adding it rounds a count to a whole number


@kernel
def all_within(table: Floats2, low: float, high: float, whole: bool, gaps: bool) -> bool:
    """Whether each cell is from `low` to `high`, whole if need be, and NaN only if `gaps`."""
    for at in range(0, table.size, LANES):
        x = load_some(table, at, table.size - at, low)
        x = where(x == x, x, low if gaps else 2 * high)
        if any_lane((x < low) | (x > high)):
            return False
        if whole and any_lane((x + WHOLE - WHOLE < x) | (x + WHOLE - WHOLE > x)):
            return False
    return True


@kernel
def all_below(indices: Ints1, size: int) -> bool:
    """Whether each is an index into `size` entries."""
    signs = 0
    for at in range(len(indices)):
        signs |= item(indices, at) | (size - 1 - item(indices, at))
    return signs >= 0


@kernel
def translate(codes: Ints1, keys: Ints1, values: Ints1, unknown: int, out: OutInts1) -> None:
    """The value of each code, by a search without branches in the rising `keys`."""
    for at in range(len(codes)):
        code, low, size = item(codes, at), 0, len(keys)
        while size > 1:
            half = size >> 1
            low += half * (item(keys, low + half) <= code)
            size -= half
        out[at] = item(values, low) if size and item(keys, low) == code else unknown
