"""A hash table of names, which finds many at once so that their cache misses overlap.

Names come as one text in which each ends with a zero byte, and eight more bytes follow the last.
A slot holds a hash's upper half and the place of a record: an index, and then the name's words.
"""

from typing import Annotated, Any

import numpy as np
from numba import types
from numpy.typing import NDArray

from decoders.simd.jit import Ints1, OutInts1, inline, kernel
from decoders.simd.lanes import I64, item, lowest_bit, prefetch
from decoders.simd.vector import Emitter, primitive

Text = Annotated[NDArray[np.uint8], types.Array(types.uint8, 1, "C", readonly=True)]

GROUP = 64  # the names whose look-ups are under way together
ONES, HIGH_BITS, PLACE = 0x0101010101010101, -0x7F7F7F7F7F7F7F80, 0xFFFFFFFF


@primitive(lambda text, at: types.int64)
def _eight_bytes(emit: Emitter, text: Any, at: Any) -> Any:
    address = emit.address(text, emit.scalar(at), I64(8))
    return emit.builder.load(emit.builder.bitcast(address, I64.as_pointer()), align=1)


@inline
def _word(text: Text, at: int) -> tuple[int, int]:
    """The next eight bytes of a name as one integer, and how many of them the name has."""
    word = _eight_bytes(text, at)
    zeros = (word - ONES) & ~word & HIGH_BITS
    return word & (((zeros & -zeros) >> 7 & ONES) - 1), lowest_bit(zeros) >> 3 if zeros else 8


@inline
def _hash(text: Text, at: int, seed: int) -> tuple[int, int]:
    """The hash of the name that begins at byte `at`, and the byte where the next one begins."""
    code, count = seed, 8
    while count == 8:
        word, count = _word(text, at)
        code = (code ^ word) * seed
        code = (code ^ (code >> 29 & PLACE)) * seed
        code ^= code >> 32 & PLACE
        at += count
    return code, at + 1


@inline
def _matches(text: Text, at: int, records: Ints1, place: int) -> bool:
    count = 8
    while count == 8:
        word, count = _word(text, at)
        at, place = at + 8, place + 1
        if word != item(records, place):
            return False
    return True


@inline
def _probe(slots: Ints1, code: int, slot: int) -> int:
    """The first slot from `slot` on that is empty or may hold this hash."""
    slot &= len(slots) - 1
    while item(slots, slot) and (item(slots, slot) ^ code) >> 32:
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@inline
def _index(text: Text, at: int, code: int, slots: Ints1, records: Ints1) -> int:
    slot = _probe(slots, code, code)
    while item(slots, slot):
        place = item(slots, slot) & PLACE
        if _matches(text, at, records, place):
            return int(item(records, place))
        slot = _probe(slots, code, slot + 1)
    return -1


@kernel
def add_names(text: Text, count: int, seed: int, slots: OutInts1, records: OutInts1) -> None:
    """Fill an empty table, which has a power of two of slots and more than names. `seed` is odd."""
    at, place = 0, 1
    for index in range(count):
        code, following = _hash(text, at, seed)
        slot = code & (len(slots) - 1)
        while slots[slot]:
            slot = (slot + 1) & (len(slots) - 1)
        slots[slot], records[place] = code & ~PLACE | place, index
        for word in range(at, following, 8):
            place += 1
            records[place] = _word(text, word)[0]
        at, place = following, place + 1


@kernel
def find_names(text: Text, seed: int, slots: Ints1, records: Ints1, out: OutInts1) -> int:
    """Write each name's index, or -1, and return where the last ended.

    `out` ends in `GROUP` more cells, which hold the places of a group's names.
    """
    at, count = 0, len(out) - GROUP
    for first in range(0, count, GROUP):
        group = range(first, min(first + GROUP, count))
        for n in group:
            out[count + n - first] = at
            out[n], at = _hash(text, at, seed)
            prefetch(slots, out[n] & (len(slots) - 1))
        for n in group:
            prefetch(records, item(slots, _probe(slots, out[n], out[n])) & PLACE)
        for n in group:
            out[n] = _index(text, out[count + n - first], out[n], slots, records)
    return at
