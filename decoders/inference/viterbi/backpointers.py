"""Viterbi's backpointers, and the trace-back that follows them.

    source[t][j]   the best state before a segment of j that starts at step t; -1 if there is none
    length[t][j]   the best length for a segment of j that ends at step t; 0 if there is none

In a chain every segment is one step long, so `source` is Rabiner's ψ and no lengths are kept.
"""

from typing import NamedTuple

import numpy as np

from decoders.common.arrays import Array
from decoders.factors.factors import Factors
from decoders.simd.jit import OutInts1, OutShorts1, inline, kernel
from decoders.simd.lanes import item, store, word
from decoders.simd.vector import LANES, Vector

SHORT, LONG = np.dtype(np.int16), np.dtype(np.int64)


class Backpointers(NamedTuple):
    cells: OutShorts1  # T×Q sources and, if semi-Markov, T×Q lengths; each with a vector to spare
    wide: bool  # whether an entry is an int32, and so takes two cells
    n_states: int
    lengths_at: int  # the entry at which the lengths begin; 0 for a chain


def new_backpointers(factors: Factors, steps: int) -> Backpointers:
    states, durations = factors.n_states, factors.durations
    wide = states >= 2**15 or (durations is not None and durations.longest >= 2**15)
    entries = steps * states + LANES
    lengths_at = 0 if durations is None else entries
    cells = np.empty((entries + lengths_at) << wide, SHORT)
    return tuple.__new__(Backpointers, (cells, wide, states, lengths_at))  # twice as quick


def tables_of(backpointers: Backpointers) -> Array:
    """A view of the sources as 1×T×Q or, with the lengths, as 2×T×Q."""
    cells, wide, states, lengths_at = backpointers
    entries = cells.view(np.int32) if wide else cells
    if not lengths_at:
        return entries[:-LANES].reshape(1, -1, states)
    return entries.reshape(2, -1)[:, :-LANES].reshape(2, -1, states)


@inline
def record(backpointers: Backpointers, at: int, vector: Vector) -> None:
    """Write a panel's entries from `at` on. Spare lanes spill into the next row, which is later."""
    if backpointers.wide:
        store(backpointers.cells.view(np.int32), at, vector)
    else:
        store(backpointers.cells, at, vector)


@inline
def record_one(backpointers: Backpointers, at: int, entry: int) -> None:
    if backpointers.wide:
        backpointers.cells.view(np.int32)[at] = entry
    else:
        backpointers.cells[at] = entry


@inline
def _entry(backpointers: Backpointers, at: int) -> int:
    cells = backpointers.cells
    entry: int = item(cells.view(np.int32), at) if backpointers.wide else item(cells, at)
    return entry


@inline
def source_of(backpointers: Backpointers, t: int, state: int) -> int:
    return _entry(backpointers, t * backpointers.n_states + state)


@inline
def length_of(backpointers: Backpointers, t: int, state: int) -> int:
    first = backpointers.lengths_at
    return _entry(backpointers, first + t * backpointers.n_states + state) if first else 1


@inline
def trace_chain(
    sources: OutShorts1, states: int, first: int, stop: int, state: int, path: OutInts1
) -> int:
    """path[t - 1] = ψ[t][path[t]], from `state` at `stop - 1`. Returns the one before `first`."""
    for t in range(stop - 1, first - 1, -1):
        path[t] = state
        if states <= 4 and t > first:  # a row fits one word, whose load need not wait for the state
            state = word(sources, t * states) >> (16 * state & 63) & 0xFFFF
        else:
            state = item(sources, t * states + state)
    return state


def _trace(
    backpointers: Backpointers,
    first: int,
    stop: int,
    state: int,
    left: int,
    path: OutInts1,
    segmentation: OutInts1,
) -> tuple[int, int]:
    """Fill the path from step `stop - 1` back to `first`, and if semi-Markov its segmentation.

    The path is in `state` at `stop - 1`, in a segment that has `left` steps up to there; 0 stands
    for one that ends there, with its best length. The same pair is returned for step `first - 1`.
    """
    if not (backpointers.lengths_at or backpointers.wide):
        return trace_chain(backpointers.cells, backpointers.n_states, first, stop, state, path), 0
    for t in range(stop - 1, first - 1, -1):
        path[t] = state
        if backpointers.lengths_at:
            segmentation[t] = 0 if left else length_of(backpointers, t, state)
            left = (left or segmentation[t]) - 1
        if not backpointers.lengths_at or not left:
            state, left = source_of(backpointers, t, state), 0
    return state, left


trace_back = kernel(_trace)  # for Python
trace = inline(_trace)  # for other kernels
