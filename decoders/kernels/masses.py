"""What comes before and after the two passes: scaled obs, rows of probabilities, expected moves."""

import math

from decoders.kernels.elementary import exp
from decoders.kernels.forms import LOWEST, probability, times, zero
from decoders.kernels.jit import Floats1, Floats2, Ints1, OutFloats1, OutFloats2, inline, kernel
from decoders.kernels.lanes import (
    item,
    largest,
    load,
    load_some,
    maximum,
    multiply_add,
    splat,
    store_some,
    total,
)
from decoders.kernels.vector import LANES

CELLS_AT_ONCE = 2048  # what is written in one loop is still in the first-level cache for the next


@kernel
def scale_rows(table: Floats2, scaled: OutFloats2, peaks: OutFloats1) -> None:
    """scaled[t][j] = exp(table[t][j] - peaks[t]), where peaks[t] is the row's largest entry."""
    steps, states = table.shape
    span = CELLS_AT_ONCE // states + 1
    for first in range(0, steps, span):
        stop = min(first + span, steps)
        for t in range(first, stop):
            row, highest = t * states, splat(LOWEST)
            for at in range(0, states, LANES):
                highest = maximum(load_some(table, row + at, states - at, LOWEST), highest)
            peak = largest(highest)
            peaks[t] = peak
            for at in range(0, states, LANES):
                score = load_some(table, row + at, states - at, LOWEST)
                store_some(scaled, row + at, states - at, score - peak)
        for at in range(first * states, stop * states, LANES):
            count = stop * states - at
            store_some(scaled, at, count, exp(load_some(scaled, at, count, 0.0)))


@kernel
def normalise_rows(logs: bool, masses: Floats2, others: Floats1, shares: OutFloats2) -> None:
    """Each row of masses · others, as probabilities that sum to 1. A row of zeros stays so.

    `others` is T×Q or empty. The rows of `masses` may be longer than Q.
    """
    steps, states = shares.shape
    for t in range(steps):
        row, source = t * states, t * masses.shape[1]
        peak, terms = 0.0, splat(0.0)
        if logs:
            highest = splat(LOWEST)
            for at in range(0, states, LANES):
                mass = _product(logs, masses, source + at, others, row + at, states - at)
                highest = maximum(mass, highest)
            peak = largest(highest)
        for at in range(0, states, LANES):
            mass = _product(logs, masses, source + at, others, row + at, states - at)
            terms += probability(logs, mass - peak)
        whole = max(total(terms), 2.0**-1022)
        for at in range(0, states, LANES):
            mass = _product(logs, masses, source + at, others, row + at, states - at)
            store_some(shares, row + at, states - at, probability(logs, mass - peak) / whole)


@inline
def _product(
    logs: bool, masses: Floats2, at: int, others: Floats1, other: int, count: int
) -> float:
    mass = load_some(masses, at, count, zero(logs))
    return times(logs, mass, load_some(others, other, count, zero(logs))) if len(others) else mass


@kernel
def count_moves(
    logs: bool,
    before: Floats2,
    after: Floats2,
    steps: Ints1,
    sources: Ints1,
    targets: Ints1,
    weights: Floats1,
    work: OutFloats2,
    counts: OutFloats1,
) -> None:
    """Add to each arc's count the sum over `steps` of before[t][i] · weight · after[t + 1][j].

    `work` has 2Q rows of whole vectors. Some steps at a time are turned into its columns, so that
    the lanes run over steps, and any list of arcs fills them.
    """
    states, span = before.shape[1], work.shape[1]
    for first in range(0, len(steps), span):
        some = min(span, len(steps) - first)
        for column in range(some):
            row = item(steps, first + column) * states
            for j in range(states):
                work[j, column] = item(before, row + j)
                work[states + j, column] = item(after, row + states + j)
        work[:, some:] = zero(logs)
        for arc in range(len(weights)):
            weight, terms = item(weights, arc), splat(0.0)
            left, right = item(sources, arc) * span, (states + item(targets, arc)) * span
            if weight == -math.inf:
                continue
            for at in range(0, some, LANES):
                mass, other = load(work, left + at), load(work, right + at)
                if logs:
                    terms += probability(logs, mass + weight + other)
                else:
                    terms = multiply_add(mass, other, terms)
            counts[arc] += total(terms)
