"""Forward-backward for S chains over the same steps, with one chain in each vector lane.

A small fit spends its time in Python, not in these sums, so all its starts share one call. Every
array has the chains as its last axis. With b the emission factors and c the sum that scales α:

    α_t(j) = b_t(j)·Σ_i α_{t-1}(i)·A(i, j) / c_t
    β_{t-1}(i) = Σ_j A(i, j)·b_t(j)·β_t(j) / c_t
    γ_t(j) = α_t(j)·β_t(j)
    ξ_t(i, j) = α_{t-1}(i)·A(i, j)·b_t(j)·β_t(j) / c_t
"""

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
    load,
    load_some,
    maximum,
    minimum,
    multiply_add,
    splat,
    store,
    store_some,
)
from decoders.simd.memory import first_aligned
from decoders.simd.vector import LANES, Vector

# While every state is predicted with more than this, what underflows beside it cannot matter.
SAFE = 1e-150


class Chains(NamedTuple):
    initial: Floats2  # Q×S probabilities
    transitions: Floats3  # 1×Q²×S, or T×Q²×S with matrix t leading into step t
    final: Floats1  # Q
    table: Floats2  # log b_t is row rows[t], of Q·S scores
    rows: Ints1


class Sums(NamedTuple):
    gamma: OutFloats2  # T×(Q·S)
    xi: OutFloats1  # zeros, shaped like the transitions; a single matrix gets the sum over steps
    outcomes: OutFloats2  # 2×S: the log-likelihood, and the least prediction, to compare with SAFE


def work_cells(longest: int, states: int) -> int:
    """The size of `work`, for sequences of up to `longest` steps."""
    return 8 + (2 * longest * states + states * states + states) * LANES


@inline
def _forward(
    chains: Chains, lane: int, begin: int, end: int, work: OutFloats1, at: int
) -> tuple[Vector, Vector]:
    """Writes each step's α and then its b/c from `at` on. Gives log p and the least prediction."""
    q, width = chains.initial.shape
    count, per_step = width - lane, q * q * (len(chains.transitions) > 1)
    level, product, least = splat(0.0), splat(1.0), splat(1.0)
    for t in range(begin, end):
        row, peak, total = item(chains.rows, t) * q * width + lane, splat(-1e308), splat(0.0)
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
            total = multiply_add(predicted, emitted, total)
        least, total = minimum(total, least), maximum(total, SAFE)
        scale = 1.0 / total
        for k in range(2 * q):
            store(work, at + k * LANES, load(work, at + k * LANES) * scale)
        level, product, at = level + peak, product * total, at + 2 * q * LANES
        if any_lane((product < SAFE) | (product > 1 / SAFE)) or t == end - 1:
            level, product = level + log(product), splat(1.0)
    return level, least


@inline
def _backward(
    chains: Chains, lane: int, begin: int, end: int, work: OutFloats1, xi: int, sums: Sums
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
def side_by_side(chains: Chains, offsets: Ints1, work: OutFloats1, sums: Sums) -> None:
    """Sequence n has the steps from `offsets[n]` up to `offsets[n + 1]`, and at least one."""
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
