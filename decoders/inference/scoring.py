"""Running totals along a given path, added in Viterbi's order so that they end in its score."""

from decoders.factors.durations import table_number
from decoders.inference.arcs import Arcs, move
from decoders.simd.jit import Floats1, Floats2, Floats3, Ints1, OutFloats1, inline, kernel
from decoders.simd.lanes import item


def _add_up(
    start: Floats1,
    end: Floats1,
    arcs: Arcs,
    lengths: Floats3,
    table: Floats2,
    rows: Ints1,
    first: int,
    path: Ints1,
    segmentation: Ints1,
    totals: OutFloats1,
) -> None:
    """Fill `totals` for the block of steps from `first` on.

    A move counts at the step it enters, a length at its segment's last step, and `end` at the last
    step. `lengths` and `division` are empty for a chain.
    """
    total, states = totals[first - 1] if first else start[path[0]], len(start)
    for t in range(first, first + len(rows)):
        state, last = item(path, t), t == len(path) - 1
        if t and (not len(segmentation) or item(segmentation, t - 1)):
            total += move(arcs, t - 1, item(path, t - 1), state)
        total += item(table, item(rows, t - first) * states + state)
        length = item(segmentation, t) if len(segmentation) else 0
        if length:
            total += lengths[table_number(length <= t, last), state, length - 1]
        totals[t] = total + end[state] if last else total


running_totals, add_up = kernel(_add_up), inline(_add_up)
