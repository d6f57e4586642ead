"""Forward-backward for small fits, whose time would otherwise go to Python and not to the sums.

One call takes the S starts of a fit, with no layout to prepare. Every array has the starts as its
last axis. With b the emission factors and c a number that scales α:

    α_t(j) = b_t(j)·Σ_i α_{t-1}(i)·A(i, j) / c_t
    β_{t-1}(i) = Σ_j A(i, j)·b_t(j)·β_t(j) / c_t
    γ_t(j) = α_t(j)·β_t(j)
    ξ_t(i, j) = α_{t-1}(i)·A(i, j)·b_t(j)·β_t(j) / c_t
"""

import math
from typing import NamedTuple

from decoders.simd.elementary import exp, log
from decoders.simd.jit import (
    Floats1,
    Floats2,
    Floats3,
    Ints1,
    OutFloats1,
    OutFloats2,
    inline,
    kernel,
)
from decoders.simd.lanes import (
    any_lane,
    item,
    lane_numbers,
    largest,
    load,
    load_some,
    maximum,
    minimum,
    multiply_add,
    smallest,
    splat,
    store,
    store_some,
    total,
    where,
)
from decoders.simd.memory import first_aligned
from decoders.simd.vector import LANES, Vector

# While every state is predicted with more than this, what underflows beside it cannot matter.
SAFE = 1e-140
FAINT = 1e-30  # `one_start` scales α only once all of it has sunk below this


class SmallChains(NamedTuple):
    initial: Floats2  # Q×S probabilities
    transitions: Floats3  # 1×Q²×S, or T×Q²×S with matrix t leading into step t
    final: Floats1  # Q
    table: Floats2  # log b_t is row rows[t], of Q·S scores
    rows: Ints1


class SmallSums(NamedTuple):
    gamma: OutFloats2  # T×(Q·S)
    xi: OutFloats1  # zeros, shaped like the transitions; a single matrix gets the sum over steps
    outcomes: OutFloats2  # 2×S: the log-likelihood, and the least prediction, to compare with SAFE


def work_cells(longest: int, states: int) -> int:
    """The size of `work`, for sequences of up to `longest` steps."""
    return 8 + (2 * longest * states + states * states + 3 * states) * LANES


@inline
def _forward(
    chains: SmallChains, lane: int, begin: int, end: int, work: OutFloats1, at: int
) -> tuple[Vector, Vector]:
    """Writes each step's α and then its b/c from `at` on. Gives log p and the least prediction."""
    q, width = chains.initial.shape
    count, per_step = width - lane, q * q * (len(chains.transitions) > 1)
    level, product, least = splat(0.0), splat(1.0), splat(1.0)
    for t in range(begin, end):
        row, peak, mass = item(chains.rows, t) * q * width + lane, splat(-1e308), splat(0.0)
        for j in range(q):
            peak = maximum(load_some(chains.table, row + j * width, count, 0.0), peak)
        for j in range(q):
            if t == begin:
                predicted = load_some(chains.initial, j * width + lane, count, 1.0)
            else:
                predicted = splat(0.0)
                for i in range(q):
                    cell = (t * per_step + i * q + j) * width + lane
                    move = load_some(chains.transitions, cell, count, 1.0)
                    predicted = multiply_add(load(work, at + (i - 2 * q) * LANES), move, predicted)
                least = minimum(predicted, least)
            emitted = exp(load_some(chains.table, row + j * width, count, 0.0) - peak)
            if t == end - 1:
                emitted *= item(chains.final, j)
            store(work, at + j * LANES, predicted * emitted)
            store(work, at + (q + j) * LANES, emitted)
            mass = multiply_add(predicted, emitted, mass)
        least, mass = minimum(mass, least), maximum(mass, SAFE)
        scale = 1.0 / mass
        for k in range(2 * q):
            store(work, at + k * LANES, load(work, at + k * LANES) * scale)
        level, product, at = level + peak, product * mass, at + 2 * q * LANES
        if any_lane((product < SAFE) | (product > 1 / SAFE)) or t == end - 1:
            level, product = level + log(product), splat(1.0)
    return level, least


@inline
def _backward(
    chains: SmallChains, lane: int, begin: int, end: int, work: OutFloats1, xi: int, sums: SmallSums
) -> None:
    """From `xi` on, `work` holds the running sums of ξ, then β, then what `_forward` wrote."""
    q, width = chains.initial.shape
    count, per_step = width - lane, q * q * (len(chains.transitions) > 1)
    beta = xi + q * q * LANES
    for j in range(q):
        store(work, beta + j * LANES, splat(1.0))
    for t in range(end - 1, begin - 1, -1):
        at = beta + (q + 2 * q * (t - begin)) * LANES
        for j in range(q):
            later = load(work, beta + j * LANES)
            gamma = load(work, at + j * LANES) * later
            store_some(sums.gamma, (t * q + j) * width + lane, count, gamma)
            store(work, at + j * LANES, load(work, at + (q + j) * LANES) * later)
        for i in range(q if t > begin else 0):
            alpha, earlier = load(work, at + (i - 2 * q) * LANES), splat(0.0)
            for j in range(q):
                cell, own = (t * per_step + i * q + j) * width + lane, xi + (i * q + j) * LANES
                move = load_some(chains.transitions, cell, count, 1.0)
                onward = move * load(work, at + j * LANES)
                earlier += onward
                if per_step:
                    store_some(sums.xi, cell, count, alpha * onward)
                else:
                    store(work, own, multiply_add(alpha, onward, load(work, own)))
            store(work, beta + i * LANES, earlier)


@kernel
def side_by_side(chains: SmallChains, offsets: Ints1, work: OutFloats1, sums: SmallSums) -> None:
    """A start in each lane. Sequence n has the steps from `offsets[n]` up to `offsets[n + 1]`."""
    (q, width), xi = chains.initial.shape, first_aligned(work)
    for lane in range(0, width, LANES):
        level, least = splat(0.0), splat(1.0)
        for k in range(q * q):
            store(work, xi + k * LANES, splat(0.0))
        for n in range(len(offsets) - 1):
            begin, end = item(offsets, n), item(offsets, n + 1)
            own, lowest = _forward(chains, lane, begin, end, work, xi + (q * q + q) * LANES)
            level, least = level + own, minimum(lowest, least)
            _backward(chains, lane, begin, end, work, xi, sums)
        for k in range(q * q if len(chains.transitions) == 1 else 0):
            store_some(sums.xi, k * width + lane, width - lane, load(work, xi + k * LANES))
        store_some(sums.outcomes, lane, width - lane, level)
        store_some(sums.outcomes, width + lane, width - lane, least)


@kernel
def one_start(chains: SmallChains, offsets: Ints1, work: OutFloats1, sums: SmallSums) -> None:
    """The same for a single start with a single matrix, and with a state in each lane.

    `work` holds the rows of A, its columns, the sums of α_{t-1}(i)·b_t·β_t, and each α and b/c.
    """
    q, rows = len(chains.final), first_aligned(work)
    columns, xi, steps = rows + q * LANES, rows + 2 * q * LANES, rows + 3 * q * LANES
    for i in range(q):
        store(work, rows + i * LANES, load_some(chains.transitions, i * q, q, 0.0))
        store(work, columns + i * LANES, splat(0.0))
        store(work, xi + i * LANES, splat(0.0))
        for j in range(q):
            work[columns + i * LANES + j] = item(chains.transitions, j * q + i)
    level, least, final = 0.0, splat(1.0), load_some(chains.final, 0, q, 0.0)
    for n in range(len(offsets) - 1):
        begin, end, at = item(offsets, n), item(offsets, n + 1), steps
        alpha = predicted = load_some(chains.initial, 0, q, 0.0)
        for t in range(begin, end):
            if t > begin:
                predicted = _product(work, at - 2 * LANES, rows, q)
                least = minimum(predicted, least)
            scores = load_some(chains.table, item(chains.rows, t) * q, q, -1e308)
            peak = max(largest(scores), -1e308)
            emitted = exp(scores - peak)
            alpha, level = predicted * emitted, level + peak
            if not any_lane(alpha > FAINT):
                least, mass = minimum(total(alpha), least), max(total(alpha), SAFE)
                alpha, emitted, level = alpha / mass, emitted / mass, level + math.log(mass)
            store(work, at, alpha)
            store(work, at + LANES, emitted)
            at += 2 * LANES
        mass = total(alpha * final)
        beta, least, level = final / max(mass, SAFE), minimum(mass, least), level + math.log(mass)
        for t in range(end - 1, begin - 1, -1):
            at -= 2 * LANES
            store_some(sums.gamma, t * q, q, load(work, at) * beta)
            onward = load(work, at + LANES) * beta
            store(work, at + LANES, onward)
            beta = _product(work, at + LANES, columns, q)
            for i in range(q if t > begin else 0):
                earlier, own = item(work, at - 2 * LANES + i), xi + i * LANES
                store(work, own, multiply_add(earlier, onward, load(work, own)))
    for i in range(q):
        store_some(sums.xi, i * q, q, load(work, xi + i * LANES) * load(work, rows + i * LANES))
    sums.outcomes[0, 0] = level
    sums.outcomes[1, 0] = smallest(where(lane_numbers() < q, least, 1.0))


@inline
def _product(work: OutFloats1, vector: int, matrix: int, q: int) -> Vector:
    """A row vector times a matrix, both of which lie in `work`."""
    found = splat(0.0)
    for i in range(q):
        found = multiply_add(item(work, vector + i), load(work, matrix + i * LANES), found)
    return found
