"""Rows of masses: from log scores to the scaled form, and from either form to probabilities."""

from decoders.inference.forward_backward.semiring import LOWEST, probability, times, zero
from decoders.simd.elementary import exp
from decoders.simd.jit import Floats1, Floats2, Ints1, OutFloats1, OutFloats2, inline, kernel
from decoders.simd.lanes import item, largest, load_some, maximum, splat, store_some, total
from decoders.simd.vector import LANES, Vector

FEW = 4  # states, for which the largest of a vector costs more than scalar comparisons
CELLS_AT_ONCE = 2048  # what one loop writes is still in the first-level cache for the next


@kernel
def scale_rows(table: Floats2, rows: Ints1, scaled: OutFloats2, peaks: OutFloats1) -> None:
    """scaled[t][j] = exp(table[rows[t]][j] - peaks[t]), where peaks[t] is that row's largest."""
    steps, states = len(rows), table.shape[1]
    span = CELLS_AT_ONCE // states + 1
    for first in range(0, steps, span):
        stop = min(first + span, steps)
        for t in range(first, stop):
            row, highest = item(rows, t) * states, splat(LOWEST)
            if states <= FEW:
                peak = LOWEST
                for j in range(FEW):
                    peak = max(item(table, row + min(j, states - 1)), peak)
                peaks[t] = peak
                for j in range(FEW):
                    scaled[t, min(j, states - 1)] = item(table, row + min(j, states - 1)) - peak
                continue
            for at in range(0, states, LANES):
                highest = maximum(load_some(table, row + at, states - at, LOWEST), highest)
            peaks[t] = peak = largest(highest)
            for at in range(0, states, LANES):
                score = load_some(table, row + at, states - at, LOWEST)
                store_some(scaled, t * states + at, states - at, score - peak)
        for at in range(first * states, stop * states, LANES):  # all lanes full, however few states
            count = stop * states - at
            store_some(scaled, at, count, exp(load_some(scaled, at, count, 0.0)))


@kernel
def normalise_rows(logs: bool, masses: Floats2, shares: OutFloats2) -> None:
    """Each row of `masses`, which may be longer than Q, as probabilities."""
    for t in range(len(shares)):
        normalise(logs, masses, t * masses.shape[1], masses[:0], t, shares)


@inline
def normalise(
    logs: bool, masses: Floats1, first: int, others: Floats2, t: int, shares: OutFloats2
) -> None:
    """Make `shares[t]` sum to 1: the masses from `first` on, times `others[t]` if there are any.

    A row of zeros stays so.
    """
    states, peak, terms = shares.shape[1], 0.0, splat(0.0)
    if logs:
        highest = splat(LOWEST)
        for at in range(0, states, LANES):
            highest = maximum(_mass(logs, masses, first, others, t, at, states), highest)
        peak = largest(highest)
    for at in range(0, states, LANES):
        terms += probability(logs, _mass(logs, masses, first, others, t, at, states) - peak)
    whole = max(total(terms), 2.0**-1022)
    for at in range(0, states, LANES):
        share = probability(logs, _mass(logs, masses, first, others, t, at, states) - peak)
        store_some(shares, t * states + at, states - at, share / whole)


@inline
def _mass(
    logs: bool, masses: Floats1, first: int, others: Floats2, t: int, at: int, states: int
) -> Vector:
    mass = load_some(masses, first + at, states - at, zero(logs))
    if not len(others):
        return mass
    return times(logs, mass, load_some(others, t * states + at, states - at, zero(logs)))
