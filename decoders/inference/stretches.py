"""Time in the lanes of a vector, for models with few states.

With the states in the lanes, most lanes are idle and each step waits for the one before. So a
piece of the sequence is cut into `LANES` stretches, which are run side by side: lane k of row t
holds step `firsts[k] + t`. A recursion forgets where it began, so each stretch can start from a
guess, as long as it is then checked against the stretch before it (Maleki, Musuvathi and
Mytkowicz, "Efficient parallelization using rank convergence", 2016).
"""

from functools import partial

import numpy as np

from decoders.common.arrays import Floats, Ints
from decoders.factors.emission_scores import EmissionScores
from decoders.simd.jit import Floats2, Ints1, OutFloats1, OutFloats3, inline, kernel
from decoders.simd.memory import first_aligned
from decoders.simd.transpose import SIDE, columns_to_lanes
from decoders.simd.vector import LANES


def stretch_length(steps: int) -> int:
    """The least length with which `LANES` stretches cover the steps, among odd multiples of 8.

    Stretches that lie a power of two apart would compete for the same lines of the cache.
    """
    return (-(-steps // (8 * LANES)) | 1) * 8


def scores_in_lanes(emissions: EmissionScores, steps: range, firsts: Ints, length: int) -> Floats:
    """These steps' emission scores as length×Q×LANES. `firsts` count from the first of them."""
    arrange = partial(into_lanes, firsts=firsts, length=length)
    if emissions.score_lanes:
        return emissions.score_lanes(emissions.data[steps.start : steps.stop], arrange)
    return arrange(*emissions.block(steps.start, steps.stop))


def into_lanes(table: Floats, rows: Ints, firsts: Ints, length: int) -> Floats:
    """lanes[t][j][k] = table[rows[firsts[k] + t]][j], or with `IN_ORDER` table[firsts[k] + t][j].

    The result starts on a cache line. Past the last step it holds zeros, or that step again.
    """
    size = length * table.shape[1] * LANES
    cells = np.empty(size + SIDE * LANES + 8)
    at = _into_lanes(table, rows, firsts, length, cells)
    return cells[at : at + size].reshape(length, -1, LANES)


@inline
def fill_spare_steps(scores: OutFloats3, steps: int, score: float) -> None:
    """Give all states one score in the steps of the lanes from `steps` on."""
    length, states, _ = scores.shape
    for lane in range(LANES):
        for t in range(max(steps - lane * length, 0), length):
            for state in range(states):
                scores[t, state, lane] = score


@kernel
def _into_lanes(table: Floats2, rows: Ints1, firsts: Ints1, length: int, cells: OutFloats1) -> int:
    at, width = first_aligned(cells), table.shape[1]
    if not len(rows):  # each stretch is one run of cells
        for column in range(0, length * width, SIDE):
            columns_to_lanes(table, None, firsts, 0, column, cells, at + column * LANES, SIDE)
    elif width <= 2:
        for t in range(length):
            columns_to_lanes(table, rows, firsts, t, 0, cells, at + t * width * LANES, 2)
    elif width <= 4:
        for t in range(length):
            columns_to_lanes(table, rows, firsts, t, 0, cells, at + t * width * LANES, 4)
    else:
        for t in range(length):
            for column in range(0, width, SIDE):  # spare columns spill into the next row
                goal = at + (t * width + column) * LANES
                columns_to_lanes(table, rows, firsts, t, column, cells, goal, SIDE)
    return at
