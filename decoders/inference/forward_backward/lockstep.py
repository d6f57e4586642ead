"""The kernel of `stretches`: both passes over one block, with a stretch of time in each lane.

This is Rabiner's scaled algorithm, where each number is a vector of `LANES` steps. His scale c[t]
is put on at the next step, so that no step waits for the division:

    α[t][j]    = Σ_i α[t-1][i] · a[i][j] · c[t-1] · b[t][j]       c[t] = 1 / Σ_j α[t][j]
    β[t][i]    = Σ_j a[i][j] · β*[t+1][j]                         β*[t] = β[t] · c[t-1] · b[t]
    γ[t][j]    = α[t][j] · β[t][j]
    ξ[t][i][j] = α[t-1][i] · a[i][j] · β*[t][j]

The sequences of a batch lie end to end. Where a pass enters one, `start` or `end` takes the place
of the sum, and β is scaled so that γ sums to 1. A pass first runs each stretch from a guess, and
then again from where its neighbour has arrived, until all agree. After `LANES` runs they must.
A mass is *ample* if it passes the first check of `underflow`.
"""

import math
from typing import NamedTuple

from decoders.inference.forward_backward.semiring import AMPLE, TINY
from decoders.inference.split import HUGE, LARGEST
from decoders.inference.stretches import fill_spare_steps
from decoders.simd.elementary import exp, log
from decoders.simd.jit import (
    Floats1,
    Floats3,
    Ints1,
    OutFloats1,
    OutFloats2,
    OutFloats3,
    OutInts1,
    inline,
    kernel,
)
from decoders.simd.lanes import (
    any_lane,
    item,
    lane_numbers,
    lanes_of,
    largest,
    load,
    maximum,
    minimum,
    multiply_add,
    reinterpret,
    smallest,
    splat,
    store,
    store_some,
    total,
    where,
)
from decoders.simd.memory import first_aligned
from decoders.simd.transpose import SIDE, lanes_to_columns
from decoders.simd.vector import LANES, Vector

TOLERANCE = 2.0**-44  # two runs agree where no mass differs by more than this share
NEGLIGIBLE = -554.0  # a smaller log b is taken as 0, which loses less than the ε of `underflow`
TOGETHER = 4  # sums that share each load of a vector
CHUNK = 32  # rows of γ and β* that are gathered in the cache before they are used

# The rows of `joins`: the α before a block and the β* after it, which it is given; those that it
# hands to its neighbours; and those that meet in its middle.
ALPHA_IN, BETA_IN, ALPHA_OUT, BETA_OUT, ALPHA_MIDDLE, BETA_MIDDLE = range(6)


class LockstepLayout(NamedTuple):
    """The scaled factors. A matrix lies as [`TOGETHER` targets][source][target among them]."""

    start: Floats1
    end: Floats1
    onward: Floats1
    back: Floats1  # transposed


class Stretches(NamedTuple):
    """A block of steps. Lane k of row t is its step `firsts[k] + t`."""

    b: OutFloats3  # rows×Q×LANES, at first as log scores; or with a column of peaks, scaled already
    firsts: Ints1
    offsets: Ints1  # of the sequences that reach into the block, from its first step
    opening: OutInts1  # zeros; to get a bit for each lane that opens a sequence, in rows + 1 rows
    weights: Floats3  # rows×1×LANES, on the counts; or empty
    smooths: bool  # whether β is needed
    runs: int  # the most runs of each pass


class BlockSums(NamedTuple):
    """What a block gives. Any but the first may be empty, and is then left out."""

    log_likelihoods: OutFloats1  # each sequence's part
    counts: OutFloats2  # Σ_t ξ[t][i][j] / a[i][j]
    gamma: OutFloats2  # these three have a row for each step
    filtered: OutFloats2
    step_log_likelihoods: OutFloats2


class Places(NamedTuple):
    """Where the kernel's tables begin in its `work`."""

    pitch: int  # from one row of α or β* to the next
    peaks: int  # the largest score of each step
    running: int  # the log-likelihood of a step's sequence, within its stretch so far
    c: int  # with a row before the first
    alpha: int  # the row before the first has the α from which each stretch starts
    beta_star: int  # a chunk, and the row after it
    gamma: int  # a chunk
    starts: int  # the β* from which each stretch starts
    ends: int  # and that at which it has arrived


def work_cells(length: int, states: int) -> int:
    return LANES * ((length + 2 * CHUNK + 6) * (states + 4) + SIDE)


@inline
def _places(work: OutFloats1, length: int, states: int) -> Places:
    row = states * LANES
    pitch = row | LANES if states >= 8 else row  # odd, so that a column shares no cache sets
    peaks = first_aligned(work)
    running = peaks + length * LANES
    c = running + (length + 1) * LANES
    alpha = c + length * LANES + pitch
    beta_star = alpha + length * pitch
    gamma = beta_star + (CHUNK + 1) * pitch
    starts = gamma + CHUNK * row
    return Places(pitch, peaks, running, c, alpha, beta_star, gamma, starts, starts + row)


@kernel
def sum_stretches(
    chain: LockstepLayout, block: Stretches, joins: OutFloats2, work: OutFloats1, sums: BlockSums
) -> bool:
    """Run one block. Returns whether all that it gives is exact, if its `joins` are."""
    length = len(block.b)
    at = _places(work, length, len(chain.start))
    fill_spare_steps(block.b, block.offsets[-1], 1.0)
    _mark_sequences(block)

    starts, ends = at.alpha - at.pitch, at.alpha + (length - 1) * at.pitch
    _begin(False, work, starts, joins)
    store(work, at.c - LANES, splat(1.0))
    rerun = -length  # the rows that it takes to forget a guess
    for run in range(block.runs):
        rows, ample = _forward(run > 0, chain, block, work, at)
        rerun += rows
        settled = _hand_on(False, block.opening[0], work, ends, starts, joins)
        if settled or not ample:
            break
    if not (settled and ample and _log_likelihoods(chain, block, work, at, sums.log_likelihoods)):
        return False

    # β forgets about as quickly as α. So runs over that many rows only improve where the stretches
    # start. Then a whole run gives the results, and has to settle too.
    warm_up_rows = min(rerun + rerun // 2 + 4, (block.runs - 1) * length)
    _begin(True, work, at.starts, joins)
    for _ in range(block.runs + 1 if block.smooths else 0):
        final = warm_up_rows <= 0
        rows = length if final else min(warm_up_rows, length)
        _backward(rows, final, chain, block, work, at, sums)
        settled = _hand_on(True, block.opening[length], work, at.ends, at.starts, joins)
        if settled and final:
            break
        warm_up_rows = 0 if settled else warm_up_rows - length
        settled = False
    _filter(block, work, at, sums)
    return settled


@inline
def _mark_sequences(block: Stretches) -> None:
    """Each spare step past the last is a sequence of its own."""
    length, opening = len(block.b), block.opening
    for lane in range(LANES):
        for t in range(max(block.offsets[-1] - lane * length, 0), length + 1):
            opening[t] |= 1 << lane
    for begin in block.offsets:
        lane, t = divmod(begin, length)
        if 0 <= lane < LANES:
            opening[t] |= 1 << lane
            if t == 0:
                opening[length] |= 1 << lane >> 1


# The two passes. Each spells out the fewest states, so that its loops over them are unrolled.


@inline
def _forward(
    again: bool, chain: LockstepLayout, block: Stretches, work: OutFloats1, at: Places
) -> tuple[int, bool]:
    states = len(chain.start)
    if states == 2:
        return _alpha(2, again, chain, block, work, at)
    if states == 3:
        return _alpha(3, again, chain, block, work, at)
    if states == 4:
        return _alpha(4, again, chain, block, work, at)
    return _alpha(states, again, chain, block, work, at)


@inline
def _alpha(
    states: int, again: bool, chain: LockstepLayout, block: Stretches, work: OutFloats1, at: Places
) -> tuple[int, bool]:
    """Fill α and c. Run `again`, it stops where it meets the earlier run.

    Returns the number of rows run, and whether every α* is ample.
    """
    c, least = splat(1.0), splat(1.0)
    for t in range(len(block.b)):
        alpha = at.alpha + t * at.pitch
        if again:
            _copy(states, work, alpha, at.ends)
        else:
            store(work, at.peaks + t * LANES, _scale_scores(states, block.b, t))
        opens = lanes_of(item(block.opening, t))
        step = Step(t, opens, where(opens, 1.0, c), alpha - at.pitch, at.gamma, alpha)
        whole, lowest = _step(states, chain.start, chain.onward, block.b, work, step)
        least = where(opens, least, minimum(lowest * c, least))
        c = 1.0 / whole
        store(work, at.c + t * LANES, c)
        met = again
        for j in range(0, states * LANES if again else 0, LANES):
            met &= _agree(load(work, alpha + j), load(work, at.ends + j))
        if met:
            break
    return t + 1, smallest(least) >= AMPLE


@inline
def _backward(
    rows: int,
    final: bool,
    chain: LockstepLayout,
    block: Stretches,
    work: OutFloats1,
    at: Places,
    sums: BlockSums,
) -> None:
    """Run β over the first `rows`, chunk by chunk. A `final` run gives γ and the counts."""
    states = len(chain.start)
    for cell in range(0, sums.counts.size, LANES):
        store_some(sums.counts, cell, sums.counts.size - cell, 0.0)
    _copy(states, work, at.starts, at.ends)
    for first in range((rows - 1) // CHUNK * CHUNK, -1, -CHUNK):
        chunk = range(first, min(first + CHUNK, rows))
        _copy(states, work, at.ends, at.beta_star + len(chunk) * at.pitch)
        if states == 2:
            _beta(2, chunk, chain, block, work, at)
        elif states == 3:
            _beta(3, chunk, chain, block, work, at)
        elif states == 4:
            _beta(4, chunk, chain, block, work, at)
        else:
            _beta(states, chunk, chain, block, work, at)
        _copy(states, work, at.beta_star, at.ends)
        if final:
            _export(work, at.gamma, chunk, block.firsts, sums.gamma)
            _count(chunk, block.weights, work, at, sums.counts)


@inline
def _beta(
    states: int, chunk: range, chain: LockstepLayout, block: Stretches, work: OutFloats1, at: Places
) -> None:
    """Fill a chunk's β* and γ. β* is 0 at a sequence's first step, where no transition leads."""
    row = states * LANES
    for t in range(chunk.stop - 1, chunk.start - 1, -1):
        alpha = at.alpha + t * at.pitch
        beta = at.gamma + (t - chunk.start) * row  # until γ takes its place
        beta_star = at.beta_star + (t - chunk.start) * at.pitch
        closing = item(block.opening, t + 1)
        c = where(lanes_of(item(block.opening, t)), 0.0, load(work, at.c + (t - 1) * LANES))
        step = Step(t, lanes_of(closing), c, beta_star + at.pitch, beta, beta_star)
        _step(states, chain.end, chain.back, block.b, work, step)
        share = splat(1.0)
        if closing or t + 1 == chunk.stop:  # once in each chunk too, so that no rounding builds up
            whole = splat(TINY)
            for j in range(0, row, LANES):
                whole = multiply_add(load(work, alpha + j), load(work, beta + j), whole)
            share = 1.0 / whole
            for j in range(0, row, LANES):
                store(work, beta_star + j, load(work, beta_star + j) * share)
        for j in range(0, row, LANES):
            gamma = load(work, alpha + j) * load(work, beta + j) * share
            store(work, beta + j, minimum(gamma, 1.0))


class Step(NamedTuple):
    """A step of either pass, with the places of its rows in `work`."""

    t: int
    opens: Vector  # the lanes in which the pass enters a sequence
    scale: Vector
    previous: int  # `leaving`, of the step before
    entering: int  # α* or β
    leaving: int  # α or β*


@inline
def _step(
    states: int, initial: Floats1, matrix: Floats1, b: Floats3, work: OutFloats1, step: Step
) -> tuple[Vector, Vector]:
    """Gives Σ leaving, and the least entering.

    entering[j] = Σ_i previous[i] · matrix[i][j], or where the pass opens a sequence initial[j]
    leaving[j]  = entering[j] · scale · b[t][j]
    """
    whole, least = splat(TINY), splat(math.inf)
    for group in range(0, states, TOGETHER):
        first = second = third = fourth = splat(0.0)
        for i in range(states):
            mass, cell = load(work, step.previous + i * LANES), group * states + i * TOGETHER
            first = multiply_add(mass, item(matrix, cell), first)
            second = multiply_add(mass, item(matrix, cell + 1), second)
            third = multiply_add(mass, item(matrix, cell + 2), third)
            fourth = multiply_add(mass, item(matrix, cell + 3), fourth)
        sums = first, second, third, fourth
        for k in range(TOGETHER):
            j = group + k
            if j < states:
                entering = where(step.opens, item(initial, j), sums[k])
                leaving = entering * (step.scale * load(b, (step.t * b.shape[1] + j) * LANES))
                store(work, step.entering + j * LANES, entering)
                store(work, step.leaving + j * LANES, leaving)
                least = minimum(entering, least)
                whole += leaving
    return whole, least


@inline
def _scale_scores(states: int, b: OutFloats3, t: int) -> Vector:
    """b[t] = exp(scores - their peak), so a huge score goes at its own step. Returns the peak."""
    row, peak = t * b.shape[1] * LANES, splat(-LARGEST)
    if b.shape[1] > states:
        return load(b, row + states * LANES)
    for j in range(states):
        peak = maximum(load(b, row + j * LANES), peak)
    for j in range(states):
        score = load(b, row + j * LANES) - peak
        store(b, row + j * LANES, where(score > NEGLIGIBLE, exp(score), 0.0))
    return peak


# From one stretch to the next


@inline
def _begin(backward: bool, work: OutFloats1, starts: int, joins: OutFloats2) -> None:
    """The outermost stretch starts from the block's neighbour, and the others from a guess."""
    outer = lane_numbers() == (LANES - 1) * backward
    for j in range(joins.shape[1]):
        store(work, starts + j * LANES, where(outer, joins[ALPHA_IN + backward, j], 1.0))


@inline
def _hand_on(
    backward: bool, opening: int, work: OutFloats1, ends: int, starts: int, joins: OutFloats2
) -> bool:
    """Let each stretch start where its neighbour ends. Returns whether all did so already.

    The masses are scaled to a sum of 1. A stretch that is `opening` a sequence needs none.
    """
    outer, whole, settled = (LANES - 1) * backward, splat(TINY), True
    for j in range(joins.shape[1]):
        whole += load(work, ends + j * LANES)
    for j in range(joins.shape[1]):
        place = starts + j * LANES
        old = load(work, place)
        store(work, place, load(work, ends + j * LANES) / whole)
        joins[ALPHA_OUT + backward, j] = work[place + LANES - 1 - outer]
        joins[ALPHA_MIDDLE + backward, j] = work[place + LANES // 2 - 1 + backward]
        neighbours = load(work, place + 1 if backward else place - 1)
        new = where(lanes_of(opening | 1 << outer), old, neighbours)
        store(work, place, new)
        settled &= _agree(new, old)
    return settled


@inline
def _agree(new: Vector, old: Vector) -> bool:
    close = (new <= old * (1 + TOLERANCE)) & (new >= old * (1 - TOLERANCE))
    return not any_lane(where(close, 0, 1) > 0)


@inline
def _copy(states: int, work: OutFloats1, source: int, goal: int) -> None:
    for j in range(0, states * LANES, LANES):
        store(work, goal + j, load(work, source + j))


# What the passes give


@inline
def _log_likelihoods(
    chain: LockstepLayout, block: Stretches, work: OutFloats1, at: Places, parts: OutFloats1
) -> bool:
    """Σ_t (peak - log c[t]) for each sequence, plus log Σ_j α[t][j] · c[t] · end[j] where it ends.

    Returns whether all of these sums are ample. It also fails on a huge peak, as `passes` does.
    """
    length, states = len(block.b), len(chain.start)
    logarithm, product, highest, most = splat(0.0), splat(1.0), splat(0.0), splat(1.0)
    for t in range(length):
        opens = lanes_of(item(block.opening, t))
        peak, c = load(work, at.peaks + t * LANES), load(work, at.c + t * LANES)
        highest, most = maximum(peak, highest), maximum(c, most)
        # The product's exponent is moved out at each step, so that few steps call `log`.
        bits = reinterpret(where(opens, 1.0, product) * c)
        exponent = (bits >> 52) - 1023
        product = reinterpret(bits - (exponent << 52))
        logarithm = where(opens, 0.0, logarithm) + multiply_add(exponent, -math.log(2), peak)
        if item(block.opening, t + 1) or t + 1 == length:
            store(work, at.running + t * LANES, logarithm - log(product))

    ample = largest(most) <= 1 / AMPLE and largest(highest) <= HUGE
    for n in range(len(parts)):
        step, end = max(block.offsets[n], 0), min(block.offsets[n + 1], length * LANES)
        part = 0.0
        while step < end:
            lane = step // length
            step = min((lane + 1) * length, end)
            t = step - 1 - lane * length
            part += work[at.running + t * LANES + lane]
            if step == block.offsets[n + 1]:
                whole = 0.0
                for j in range(states):
                    whole += work[at.alpha + t * at.pitch + j * LANES + lane] * chain.end[j]
                ample &= whole >= AMPLE
                part += math.log(whole * work[at.c + t * LANES + lane])
        parts[n] = min(max(part, -LARGEST), LARGEST)
    return bool(ample)


@inline
def _count(
    chunk: range, weights: Floats3, work: OutFloats1, at: Places, counts: OutFloats2
) -> None:
    """Add Σ_t α[t-1][i] · β*[t][j] over a chunk to counts[i][j]: a product of matrices."""
    states = len(counts)
    for k in range(len(chunk) if len(weights) else 0):
        weight, beta_star = load(weights, (chunk.start + k) * LANES), at.beta_star + k * at.pitch
        for place in range(beta_star, beta_star + states * LANES, LANES):
            store(work, place, load(work, place) * weight)
    alphas = at.alpha + (chunk.start - 1) * at.pitch
    for j in range(0, states, TOGETHER):
        for i in range(states):
            first = second = third = fourth = splat(0.0)
            for k in range(len(chunk)):
                alpha = load(work, alphas + k * at.pitch + i * LANES)
                beta_star = at.beta_star + k * at.pitch + j * LANES
                first = multiply_add(alpha, load(work, beta_star), first)
                second = multiply_add(alpha, load(work, beta_star + LANES), second)
                if j + 2 < states:
                    third = multiply_add(alpha, load(work, beta_star + 2 * LANES), third)
                    fourth = multiply_add(alpha, load(work, beta_star + 3 * LANES), fourth)
            sums = total(first), total(second), total(third), total(fourth)
            for k in range(TOGETHER):
                if j + k < states:
                    counts[i, j + k] += sums[k]


@inline
def _filter(block: Stretches, work: OutFloats1, at: Places, sums: BlockSums) -> None:
    """α · c is filtered, and peak - log c is log p(step | earlier steps). Both in place."""
    length, states = len(block.b), sums.filtered.shape[1]
    for t in range(length if len(sums.filtered) else 0):
        c = load(work, at.c + t * LANES)
        for j in range(states):
            alpha = load(work, at.alpha + t * at.pitch + j * LANES)
            store(work, at.alpha + (t * states + j) * LANES, alpha * c)
    for t in range(0, length * LANES if len(sums.step_log_likelihoods) else 0, LANES):
        store(work, at.peaks + t, load(work, at.peaks + t) - log(load(work, at.c + t)))
    _export(work, at.alpha, range(length), block.firsts, sums.filtered)
    _export(work, at.peaks, range(length), block.firsts, sums.step_log_likelihoods)


@inline
def _export(work: OutFloats1, source: int, rows: range, firsts: Ints1, table: OutFloats2) -> None:
    """Write rows of vectors to the steps' rows of `table`.

    It goes from the last cells, so that what spills from a stretch into the next is overwritten.
    """
    width = table.shape[1] if len(table) else 0
    for column in range((len(rows) * width - 1) // SIDE * SIDE, -1, -SIDE):
        lanes_to_columns(work, source + column * LANES, table, firsts, rows.start * width + column)
