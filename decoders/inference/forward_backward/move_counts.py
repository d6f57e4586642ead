"""The expected count of each move: the sum over t of before[t][i] · move[i][j] · after[t+1][j].

`before` and `after` are the `leaves` of the two passes, and t runs over `steps`. In the scaled form
the caller multiplies by the moves afterwards.
"""

import math

from decoders.inference.forward_backward.semiring import probability, zero
from decoders.simd.jit import Floats1, Floats2, Ints1, OutFloats1, OutFloats2, inline, kernel
from decoders.simd.lanes import item, load, load_some, multiply_add, splat, store_some, total
from decoders.simd.vector import LANES, Vector

STEPS_AT_ONCE = 64


@kernel
def count_matrix(before: Floats2, after: Floats2, steps: Ints1, counts: OutFloats2) -> None:
    """For a dense matrix in the scaled form: a matrix product, four rows of a panel at a time."""
    states = len(counts)
    for first in range(0, len(steps), STEPS_AT_ONCE):
        for at in range(0, states, LANES):
            for i in range(0, states, 4):
                j, k, m = min(i + 1, states - 1), min(i + 2, states - 1), min(i + 3, states - 1)
                a, b = _row(counts, i, at), _row(counts, j, at)
                c, d = _row(counts, k, at), _row(counts, m, at)
                for index in range(first, min(first + STEPS_AT_ONCE, len(steps))):
                    row = item(steps, index) * states
                    onward = load_some(after, row + states + at, states - at, 0.0)
                    a = multiply_add(item(before, row + i), onward, a)
                    b = multiply_add(item(before, row + j), onward, b)
                    c = multiply_add(item(before, row + k), onward, c)
                    d = multiply_add(item(before, row + m), onward, d)
                for source, sums in ((i, a), (j, b), (k, c), (m, d)):  # repeats write the same
                    store_some(counts, source * states + at, states - at, sums)


@inline
def _row(counts: OutFloats2, source: int, at: int) -> Vector:
    return load_some(counts, source * len(counts) + at, len(counts) - at, 0.0)


@kernel
def count_arcs(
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
    """For any list of arcs, in either form.

    `work` has 2Q rows of whole vectors. Some steps at a time are turned into its columns, so that
    the lanes run over steps.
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
            for at in range(0, some if weight > -math.inf else 0, LANES):
                mass, onward = load(work, left + at), load(work, right + at)
                terms += probability(logs, mass + weight + onward if logs else mass * onward)
            counts[arc] += total(terms)
