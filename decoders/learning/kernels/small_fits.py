"""Forward-backward for small fits, whose time would otherwise go to Python and not to the sums.

One call takes the S starts of a fit, with no layout to prepare. Every array has the starts as its
last axis. With c a number that keeps α in range:

    α[t][j]    = Σ_i α[t-1][i] · a[i][j] · c[t] · b[t][j]
    β[t][i]    = Σ_j a[i][j] · β*[t+1][j]                     β*[t] = c[t] · b[t] · β[t]
    γ[t][j]    = α[t][j] · β[t][j]
    ξ[t][i][j] = α[t-1][i] · a[i][j] · β*[t][j]

Sequence n has the steps from `offsets[n]` up to `offsets[n + 1]`.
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
    OutFloats3,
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

# While every state is entered with more than this, what underflows beside it cannot matter.
SAFE = 1e-140
FAINT = 1e-30  # `one_start` scales α only once all of it has sunk below this
# The rows of `totals`. `LEAST` is to be compared with `SAFE`, and Σ γ at first steps takes Q rows.
LOG_LIKELIHOOD, LEAST, STARTS = range(3)


class SmallChains(NamedTuple):
    initial: Floats2  # Q×S probabilities
    transitions: Floats3  # 1×Q²×S, or T×Q²×S with matrix t leading into step t
    final: Floats1  # Q
    table: Floats2  # log b[t] is row rows[t], of Q·S scores
    rows: Ints1


class SmallSums(NamedTuple):
    gamma: OutFloats2  # T×(Q·S)
    xi: OutFloats3  # zeros, shaped like the transitions; a single matrix gets the sum over steps
    totals: OutFloats2  # zeros, with a column for each start


def work_cells(longest: int, states: int) -> int:
    """The size of `work`, for sequences of up to `longest` steps."""
    return 8 + (2 * longest * states + states * states + 3 * states) * LANES


@kernel
def side_by_side(chains: SmallChains, offsets: Ints1, work: OutFloats1, sums: SmallSums) -> None:
    """A start in each lane. `work` holds the sums of ξ, then β, then each step's α and c·b."""
    q, width = chains.initial.shape
    xi = first_aligned(work)
    for lane in range(0, width, LANES):
        level, least = splat(0.0), splat(1.0)
        for k in range(q * q):
            store(work, xi + k * LANES, splat(0.0))
        for n in range(len(offsets) - 1):
            begin, end = item(offsets, n), item(offsets, n + 1)
            own, lowest = _forward(chains, lane, begin, end, work, xi + (q * q + q) * LANES)
            level += own
            least = minimum(lowest, least)
            _backward(chains, lane, begin, end, work, xi, sums)
        for k in range(q * q if len(chains.transitions) == 1 else 0):
            store_some(sums.xi, k * width + lane, width - lane, load(work, xi + k * LANES))
        store_some(sums.totals, LOG_LIKELIHOOD * width + lane, width - lane, level)
        store_some(sums.totals, LEAST * width + lane, width - lane, least)
    _add_starts(offsets, sums)


@inline
def _forward(
    chains: SmallChains, lane: int, begin: int, end: int, work: OutFloats1, at: int
) -> tuple[Vector, Vector]:
    """Writes each step's α and c·b from `at` on. Gives the log-likelihood and the least mass."""
    q, width = chains.initial.shape
    count, per_step = width - lane, q * q * (len(chains.transitions) > 1)
    level = splat(0.0)
    product = least = splat(1.0)
    for t in range(begin, end):
        row = item(chains.rows, t) * q * width + lane
        peak, mass = splat(-1e308), splat(0.0)
        for j in range(q):
            peak = maximum(load_some(chains.table, row + j * width, count, 0.0), peak)
        for j in range(q):
            if t == begin:
                entering = load_some(chains.initial, j * width + lane, count, 1.0)
            else:
                entering = splat(0.0)
                for i in range(q):
                    cell = (t * per_step + i * q + j) * width + lane
                    a = load_some(chains.transitions, cell, count, 1.0)
                    entering = multiply_add(load(work, at + (i - 2 * q) * LANES), a, entering)
                least = minimum(entering, least)
            b = exp(load_some(chains.table, row + j * width, count, 0.0) - peak)
            if t == end - 1:
                b *= item(chains.final, j)
            store(work, at + j * LANES, entering * b)
            store(work, at + (q + j) * LANES, b)
            mass = multiply_add(entering, b, mass)
        least, mass = minimum(mass, least), maximum(mass, SAFE)
        c = 1.0 / mass
        for k in range(2 * q):
            store(work, at + k * LANES, load(work, at + k * LANES) * c)
        level += peak
        product *= mass
        if any_lane((product < SAFE) | (product > 1 / SAFE)) or t == end - 1:
            level, product = level + log(product), splat(1.0)
        at += 2 * q * LANES
    return level, least


@inline
def _backward(
    chains: SmallChains, lane: int, begin: int, end: int, work: OutFloats1, xi: int, sums: SmallSums
) -> None:
    """Makes γ and ξ, and puts each step's β* in the place of its α."""
    q, width = chains.initial.shape
    count, per_step = width - lane, q * q * (len(chains.transitions) > 1)
    betas = xi + q * q * LANES
    for j in range(q):
        store(work, betas + j * LANES, splat(1.0))
    for t in range(end - 1, begin - 1, -1):
        at = betas + (q + 2 * q * (t - begin)) * LANES
        for j in range(q):
            beta = load(work, betas + j * LANES)
            gamma = load(work, at + j * LANES) * beta
            store_some(sums.gamma, (t * q + j) * width + lane, count, gamma)
            store(work, at + j * LANES, load(work, at + (q + j) * LANES) * beta)
        for i in range(q if t > begin else 0):
            alpha, beta = load(work, at + (i - 2 * q) * LANES), splat(0.0)
            for j in range(q):
                cell, own = (t * per_step + i * q + j) * width + lane, xi + (i * q + j) * LANES
                term = load_some(chains.transitions, cell, count, 1.0) * load(work, at + j * LANES)
                beta += term
                if per_step:
                    store_some(sums.xi, cell, count, alpha * term)
                else:
                    store(work, own, multiply_add(alpha, term, load(work, own)))
            store(work, betas + i * LANES, beta)


@kernel
def one_start(chains: SmallChains, offsets: Ints1, work: OutFloats1, sums: SmallSums) -> None:
    """The same for a single start with a single matrix, and with a state in each lane.

    `work` holds the rows of a, its columns, Σ_t α[t-1][i] · β*[t], and each step's α and c·b.
    """
    q, rows = len(chains.final), first_aligned(work)
    columns, xi = rows + q * LANES, rows + 2 * q * LANES
    for i in range(q):
        store(work, rows + i * LANES, load_some(chains.transitions, i * q, q, 0.0))
        store(work, columns + i * LANES, splat(0.0))
        store(work, xi + i * LANES, splat(0.0))
        for j in range(q):
            work[columns + i * LANES + j] = item(chains.transitions, j * q + i)
    level, least = 0.0, splat(1.0)
    final = load_some(chains.final, 0, q, 0.0)
    for n in range(len(offsets) - 1):
        begin, end = item(offsets, n), item(offsets, n + 1)
        at = xi + q * LANES
        alpha = entering = load_some(chains.initial, 0, q, 0.0)
        for t in range(begin, end):
            if t > begin:
                entering = _product(work, at - 2 * LANES, rows, q)
                least = minimum(entering, least)
            scores = load_some(chains.table, item(chains.rows, t) * q, q, -1e308)
            peak = max(largest(scores), -1e308)
            level += peak
            b = exp(scores - peak)
            alpha = entering * b
            if not any_lane(alpha > FAINT):
                least, mass = minimum(total(alpha), least), max(total(alpha), SAFE)
                alpha, b = alpha / mass, b / mass
                level += math.log(mass)
            store(work, at, alpha)
            store(work, at + LANES, b)
            at += 2 * LANES
        mass = total(alpha * final)
        least = minimum(mass, least)
        level += math.log(mass)
        beta = final / max(mass, SAFE)
        for t in range(end - 1, begin - 1, -1):
            at -= 2 * LANES
            store_some(sums.gamma, t * q, q, load(work, at) * beta)
            beta_star = load(work, at + LANES) * beta
            store(work, at + LANES, beta_star)
            beta = _product(work, at + LANES, columns, q)
            for i in range(q if t > begin else 0):
                earlier, own = item(work, at - 2 * LANES + i), xi + i * LANES
                store(work, own, multiply_add(earlier, beta_star, load(work, own)))
    for i in range(q):
        store_some(sums.xi, i * q, q, load(work, xi + i * LANES) * load(work, rows + i * LANES))
    sums.totals[LOG_LIKELIHOOD, 0] = level
    sums.totals[LEAST, 0] = smallest(where(lane_numbers() < q, least, 1.0))
    _add_starts(offsets, sums)


@inline
def _product(work: OutFloats1, vector: int, matrix: int, q: int) -> Vector:
    """A row vector times a matrix, both of which lie in `work`."""
    found = splat(0.0)
    for i in range(q):
        found = multiply_add(item(work, vector + i), load(work, matrix + i * LANES), found)
    return found


@inline
def _add_starts(offsets: Ints1, sums: SmallSums) -> None:
    for n in range(len(offsets) - 1):
        for cell in range(sums.gamma.shape[1]):
            sums.totals.flat[STARTS * sums.totals.shape[1] + cell] += sums.gamma[offsets[n], cell]
