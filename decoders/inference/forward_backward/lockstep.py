"""The kernel of `stretches`: both passes over one block, with a stretch of time in each lane.

This is Rabiner's scaled algorithm, where each number is a vector of `LANES` steps. Our c is the
reciprocal of his, and β is scaled by its own sums:

    α[t][j]    = Σ_i α[t-1][i] / c[t-1] · a[i][j] · b[t][j]       c[t] = Σ_j α[t][j]
    β[t][i]    = Σ_j a[i][j] · β*[t+1][j], scaled likewise        β*[t] = b[t] · β[t]
    γ[t][j]    = α[t][j] · β[t][j] / z[t]                         z[t] = Σ_j α[t][j] · β[t][j]
    ξ[t][i][j] = α[t-1][i] / c[t-1] · a[i][j] · β*[t][j] / z[t]

The sequences of a batch lie end to end. Where a pass enters one, `start` or `end` takes the place
of the sum. A pass first runs each stretch from a guess, and then again from where its neighbour has
arrived, until all agree. After `LANES` runs they must. A number is *ample* if it is at least
`AMPLE`, the bound of the first check in `underflow`.
"""

import math
from typing import NamedTuple

import numpy as np

from decoders.inference.forward_backward.semiring import AMPLE
from decoders.inference.split import HUGE, LARGEST
from decoders.simd.elementary import exp, log
from decoders.simd.jit import Floats1, Ints1, OutFloats1, OutFloats2, OutFloats3, inline, kernel
from decoders.simd.lanes import (
    any_lane,
    item,
    lane_numbers,
    load,
    maximum,
    minimum,
    multiply_add,
    reinterpret,
    smallest,
    splat,
    store,
    total,
    where,
)
from decoders.simd.memory import first_aligned
from decoders.simd.transpose import SIDE, lanes_to_columns
from decoders.simd.vector import LANES, Vector

TOLERANCE = 2.0**-44  # two runs agree where no mass differs by more than this share
NEGLIGIBLE = -554.0  # a smaller log b is taken as 0, which loses less than the ε of `underflow`
TOGETHER = 4  # sums that share each load of a vector
CHUNK = 32  # rows of γ and ξ that are gathered in the cache before they are written and summed
PITCH = (CHUNK + 1) * LANES  # odd, so that the states of a chunk share no cache sets
NO_TABLE = np.empty((0, 0))


class LockstepLayout(NamedTuple):
    """The scaled factors. A matrix lies as [`TOGETHER` targets][source][target among them]."""

    start: Floats1
    end: Floats1
    onward: Floats1
    back: Floats1  # transposed


class Stretches(NamedTuple):
    """A block of steps. Lane k of row t is step `first + firsts[k] + t`."""

    first: int
    firsts: Ints1
    length: int  # the rows
    offsets: Ints1  # of the sequences that reach into the block
    weights: Floats1  # theirs, or empty
    smooths: bool  # whether β is needed
    runs: int  # the most runs of each pass


class StepTables(NamedTuple):
    """Each has a row for every step, or is empty and left out."""

    gamma: OutFloats2 = NO_TABLE
    alpha: OutFloats2 = NO_TABLE
    log_likelihoods: OutFloats2 = NO_TABLE  # one column


# The rows of `joins`: the α before a block and the β* after it, which it is given; those that it
# hands to its neighbours; and those that meet in its middle.
ALPHA_IN, BETA_IN, ALPHA_OUT, BETA_OUT, ALPHA_MIDDLE, BETA_MIDDLE = range(6)


class Tiles(NamedTuple):
    """Where the kernel's tables begin in its `work`. Each has a row of vectors for each step."""

    is_first: int  # 1 at a sequence's first step and past the last; with a row for the next step
    weights: int  # that of each step's sequence
    peaks: int  # later the log-likelihood of the step's sequence, within its stretch so far
    steps: int  # log p(step | earlier steps)
    c: int  # with a row before the first
    alpha: int  # the row before the first has the α from which each stretch starts
    spare: int  # four rows
    chunk: int  # γ by rows; then α and β* by states, for ξ


def work_cells(length: int, states: int) -> int:
    return int(LANES * ((length + 5) * (states + 5) + SIDE) + (3 * states + TOGETHER) * PITCH)


@kernel
def sum_stretches(
    chain: LockstepLayout,
    block: Stretches,
    b: OutFloats3,
    work: OutFloats1,
    joins: OutFloats2,
    log_likelihoods: OutFloats1,
    counts: OutFloats2,
    tables: StepTables,
) -> bool:
    """Run one block. Returns whether all that it gives is exact, if its `joins` are.

    b                 holds the emission scores at first.
    log_likelihoods   takes each sequence's part.
    counts            takes Σ_t ξ[t][i][j] / a[i][j], unless it is empty.
    """
    length, states, _ = b.shape
    at, column, row = first_aligned(work), (length + 1) * LANES, states * LANES
    alpha = at + 5 * column + row
    spare = alpha + length * row
    columns = at, at + column, at + 2 * column, at + 3 * column, at + 4 * column + LANES
    tiles = Tiles(*columns, alpha, spare, spare + 4 * row)
    _mark_sequences(block, work, tiles)

    _begin(False, work, alpha - row, joins)
    store(work, tiles.c - LANES, splat(1.0))
    rerun = -length  # the rows that it takes to forget a guess
    for run in range(block.runs):
        rows, ample = _forward(run > 0, chain, b, work, tiles)
        rerun += rows
        last, scale = spare - row, 1.0 / load(work, tiles.c + (length - 1) * LANES)
        settled = _hand_on(False, length, work, tiles, last, scale, alpha - row, joins)
        if settled or not ample:
            break
    if not (
        settled and ample and _log_likelihoods(chain, block, work, tiles, log_likelihoods, tables)
    ):
        return False

    # β forgets about as quickly as α, so it is only warmed up before it is put to use.
    starts, warming = spare + 3 * row, min(rerun + rerun // 2 + 4, (block.runs - 1) * length)
    _begin(True, work, starts, joins)
    for _ in range(block.runs + 1 if block.smooths else 0):
        rows, used = min(warming, length) if warming > 0 else length, warming <= 0
        scale, ample = _backward(
            rows, used, chain, block, b, work, tiles, starts, counts, tables.gamma
        )
        settled = _hand_on(True, length, work, tiles, spare, scale, starts, joins)
        if settled and used:
            break
        warming, settled = 0 if settled else warming - length, False

    for t in range(length if len(tables.alpha) else 0):
        scale = 1.0 / load(work, tiles.c + t * LANES)
        for at in range(alpha + t * row, alpha + (t + 1) * row, LANES):
            store(work, at, load(work, at) * scale)
    _export(work, alpha, 0, length, block, tables.alpha)
    _export(work, tiles.steps, 0, length, block, tables.log_likelihoods)
    return settled and ample


@inline
def _mark_sequences(block: Stretches, work: OutFloats1, tiles: Tiles) -> None:
    length, offsets = block.length, block.offsets
    steps = load(block.firsts, 0) + block.first
    for t in range(length + 1):
        store(work, tiles.is_first + t * LANES, where(steps + t >= offsets[-1], 1.0, 0.0))
    for n in range(len(offsets) - 1):
        begin, end = offsets[n] - block.first, min(offsets[n + 1] - block.first, length * LANES)
        lane, t = divmod(max(begin, 0), length)
        if 0 <= begin < end:
            work[tiles.is_first + t * LANES + lane] = 1.0
            if lane and not t:
                work[tiles.is_first + length * LANES + lane - 1] = 1.0
        for _ in range(max(begin, 0), end if len(block.weights) else 0):
            work[tiles.weights + t * LANES + lane] = block.weights[n]
            lane, t = (lane, t + 1) if t + 1 < length else (lane + 1, 0)


@inline
def _forward(
    again: bool, chain: LockstepLayout, b: OutFloats3, work: OutFloats1, tiles: Tiles
) -> tuple[int, bool]:
    """Fill α and c. Run `again`, it stops where it meets the earlier run.

    Returns the number of rows run, and whether the first check of `underflow` holds.
    """
    length, states, _ = b.shape
    row, scale, least = states * LANES, splat(1.0), splat(1.0)
    for t in range(length):
        alpha, first = tiles.alpha + t * row, load(work, tiles.is_first + t * LANES) > 0.0
        if again:
            for at in range(0, row, LANES):
                store(work, tiles.spare + at, load(work, alpha + at))
        else:
            store(work, tiles.peaks + t * LANES, _scale_scores(b, t))
        c, lowest = _step(
            chain.onward,
            chain.start,
            first,
            work,
            alpha - row,
            scale,
            b,
            t,
            tiles.spare + row,
            alpha,
        )
        store(work, tiles.c + t * LANES, c)
        scale, least = 1.0 / c, minimum(where(first, 1.0, lowest), least)
        met = again
        for at in range(0, row if again else 0, LANES):
            met &= _agree(load(work, alpha + at), load(work, tiles.spare + at))
        if met:
            break
    return t + 1, smallest(least) >= AMPLE


@inline
def _backward(
    rows: int,
    used: bool,
    chain: LockstepLayout,
    block: Stretches,
    b: OutFloats3,
    work: OutFloats1,
    tiles: Tiles,
    starts: int,
    counts: OutFloats2,
    gamma: OutFloats2,
) -> tuple[Vector, bool]:
    """Run β over the first `rows`, and if it is `used`, make γ and the counts of it.

    It leaves β*[0] in the first spare row. Returns its scale, and whether every z is ample, which
    shows that β has lost nothing that counts.
    """
    states, row = len(chain.start), len(chain.start) * LANES
    left = block.offsets[-1] - block.first - load(block.firsts, 0)  # steps, up to the last
    beta, previous, scale, least = tiles.spare + 2 * row, starts, splat(1.0), splat(1.0)
    for t in range(rows - 1, -1, -1):
        last, beta_star = (
            load(work, tiles.is_first + (t + 1) * LANES) > 0.0,
            tiles.spare + (t & 1) * row,
        )
        whole, _ = _step(chain.back, chain.end, last, work, previous, scale, b, t, beta, beta_star)
        previous, scale = beta_star, 1.0 / whole
        if not used:
            continue

        alpha, within, z = tiles.alpha + t * row, t % CHUNK, splat(2.0**-1000)
        for at in range(0, row, LANES):
            z = multiply_add(load(work, alpha + at), load(work, beta + at), z)
        least, by_z = minimum(where(left > t, z, 1.0), least), 1.0 / z
        for at in range(0, row, LANES):
            marginal = load(work, alpha + at) * load(work, beta + at) * by_z
            store(work, tiles.chunk + within * row + at, minimum(marginal, 1.0))
        alphas = tiles.chunk + states * PITCH
        if len(counts):
            weight = load(work, tiles.weights + t * LANES) if len(block.weights) else splat(1.0)
            weight *= by_z / load(work, tiles.c + (t - 1) * LANES)
            weight = where(load(work, tiles.is_first + t * LANES) > 0.0, 0.0, weight)
            for j in range(states):
                at = alphas + j * PITCH + within * LANES
                store(work, at, load(work, alpha - row + j * LANES))
                store(work, at + states * PITCH, load(work, beta_star + j * LANES) * weight)
        if not within:
            _export(work, tiles.chunk, t, min(CHUNK, rows - t), block, gamma)
            _count(work, alphas, min(CHUNK, rows - t), t + CHUNK < rows, counts)
    return scale, smallest(least) >= AMPLE


@inline
def _step(
    matrix: Floats1,
    opening: Floats1,
    opens: Vector,
    work: OutFloats1,
    previous: int,
    scale: Vector,
    b: OutFloats3,
    t: int,
    entering: int,
    leaving: int,
) -> tuple[Vector, Vector]:
    """One step of either pass, between rows of `work`. Gives Σ leaving, and the least entering.

    entering[j] = Σ_i previous[i] · matrix[i][j] · scale, or where the pass opens a sequence
    opening[j]; and leaving[j] = entering[j] · b[t][j].
    """
    states, whole, least = len(opening), splat(2.0**-1000), splat(1.0)
    for first in range(0, states, TOGETHER):
        sums = _products(work, previous, matrix, first * states, states)
        for k in range(TOGETHER):
            j = first + k
            if j < states:
                mass = where(opens, item(opening, j), sums[k] * scale)
                store(work, entering + j * LANES, mass)
                least, mass = minimum(mass, least), mass * load(b, (t * states + j) * LANES)
                store(work, leaving + j * LANES, mass)
                whole += mass
    return whole, least


@inline
def _products(
    work: OutFloats1, masses: int, matrix: Floats1, at: int, states: int
) -> tuple[Vector, Vector, Vector, Vector]:
    """Σ_i masses[i] · a[i][j], for `TOGETHER` targets j."""
    first = second = third = fourth = splat(0.0)
    for i in range(states):
        mass, cell = load(work, masses + i * LANES), at + i * TOGETHER
        first = multiply_add(mass, item(matrix, cell), first)
        second = multiply_add(mass, item(matrix, cell + 1), second)
        third = multiply_add(mass, item(matrix, cell + 2), third)
        fourth = multiply_add(mass, item(matrix, cell + 3), fourth)
    return first, second, third, fourth


@inline
def _scale_scores(b: OutFloats3, t: int) -> Vector:
    """b[t] = exp(scores - their peak), so a huge score goes at its own step. Returns the peak."""
    row, peak = b.shape[1] * LANES, splat(-LARGEST)
    for at in range(t * row, (t + 1) * row, LANES):
        peak = maximum(load(b, at), peak)
    for at in range(t * row, (t + 1) * row, LANES):
        score = load(b, at) - peak
        store(b, at, where(score > NEGLIGIBLE, exp(score), 0.0))
    return peak


@inline
def _begin(backward: bool, work: OutFloats1, starts: int, joins: OutFloats2) -> None:
    """The outermost stretch starts from the block's neighbour, and the others from a guess."""
    outer = lane_numbers() == (LANES - 1) * backward
    for j in range(joins.shape[1]):
        store(work, starts + j * LANES, where(outer, joins[ALPHA_IN + backward, j], 1.0))


@inline
def _hand_on(
    backward: bool,
    length: int,
    work: OutFloats1,
    tiles: Tiles,
    ends: int,
    scale: Vector,
    starts: int,
    joins: OutFloats2,
) -> bool:
    """Let each stretch start where its neighbour ends. Returns whether all did so already."""
    outer, settled, ended = (LANES - 1) * backward, True, tiles.spare + 2 * joins.shape[1] * LANES
    kept = (lane_numbers() == outer) | (
        load(work, tiles.is_first + backward * length * LANES) > 0.0
    )
    for j in range(joins.shape[1]):
        store(work, ended, load(work, ends + j * LANES) * scale)
        joins[ALPHA_OUT + backward, j] = work[ended + LANES - 1 - outer]
        joins[ALPHA_MIDDLE + backward, j] = work[ended + LANES // 2 - 1 + backward]
        old = load(work, starts + j * LANES)
        new = where(kept, old, load(work, ended + (1 if backward else -1)))
        settled &= _agree(new, old)
        store(work, starts + j * LANES, new)
    return settled


@inline
def _agree(new: Vector, old: Vector) -> bool:
    return not any_lane((new > old * (1 + TOLERANCE)) | (new < old * (1 - TOLERANCE)))


@inline
def _log_likelihoods(
    chain: LockstepLayout,
    block: Stretches,
    work: OutFloats1,
    tiles: Tiles,
    parts: OutFloats1,
    tables: StepTables,
) -> bool:
    """Σ_t (peak + log c[t]) for each sequence, where the last c is Σ_j α[t][j] · end[j].

    Returns whether every c is ample. It also fails on a huge peak above 0, as `passes` does.
    """
    states, length = len(chain.start), block.length
    left = block.offsets[-1] - block.first - load(block.firsts, 0)
    least, level, product = splat(1.0), splat(0.0), splat(1.0)
    for t in range(length):
        at = t * LANES
        first, last = (
            load(work, tiles.is_first + at) > 0.0,
            load(work, tiles.is_first + at + LANES) > 0.0,
        )
        peak, c = load(work, tiles.peaks + at), load(work, tiles.c + at)
        if len(tables.log_likelihoods):
            store(work, tiles.steps + at, peak + log(c))
        ends, factor = any_lane(last & (left > t)), c
        if ends:
            factor = splat(2.0**-1000)
            for j in range(states):
                alpha = load(work, tiles.alpha + (t * states + j) * LANES)
                factor = multiply_add(alpha, item(chain.end, j), factor)
            factor = where(last, factor, c)
        least = minimum(where(left > t, where(peak > HUGE, 0.0, minimum(c, factor)), 1.0), least)
        # The product's exponent goes to the level, which spares most steps a logarithm.
        bits = reinterpret(where(first, 1.0, product) * factor)
        exponent = (bits >> 52) - 1023
        product = reinterpret(bits - (exponent << 52))
        level = where(first, 0.0, level) + multiply_add(exponent, math.log(2), peak)
        if ends or t == length - 1:
            store(work, tiles.peaks + at, level + log(product))

    for n in range(len(parts)):  # from the sequence's last step in each stretch
        t, part = max(block.offsets[n] - block.first, 0), 0.0
        end = min(block.offsets[n + 1] - block.first, length * LANES)
        while t < end:
            lane = t // length
            t = min((lane + 1) * length, end)
            part += work[tiles.peaks + (t - 1 - lane * length) * LANES + lane]
        parts[n] = min(max(part, -LARGEST), LARGEST)
    return bool(smallest(least) >= AMPLE)


@inline
def _count(work: OutFloats1, alphas: int, rows: int, adds: bool, counts: OutFloats2) -> None:
    """counts[i][j] becomes, or `adds`, Σ_t α[t-1][i] · β*[t][j] over a chunk: a matrix product."""
    states = len(counts)
    for j in range(0, states, TOGETHER):
        for i in range(states):
            first = second = third = fourth = splat(0.0)
            for at in range(0, rows * LANES, LANES):
                alpha, beta = (
                    load(work, alphas + i * PITCH + at),
                    alphas + (states + j) * PITCH + at,
                )
                first = multiply_add(alpha, load(work, beta), first)
                second = multiply_add(alpha, load(work, beta + PITCH), second)
                third = multiply_add(alpha, load(work, beta + 2 * PITCH), third)
                fourth = multiply_add(alpha, load(work, beta + 3 * PITCH), fourth)
            sums = total(first), total(second), total(third), total(fourth)
            for k in range(TOGETHER):
                if j + k < states:
                    counts[i, j + k] = sums[k] + (counts[i, j + k] if adds else 0.0)


@inline
def _export(
    work: OutFloats1, at: int, first: int, rows: int, block: Stretches, table: OutFloats2
) -> None:
    """Write some rows of a tile, which are those from `first` on, to the steps' rows of `table`.

    It goes from the last cells, so that what spills from a stretch into the next is overwritten.
    """
    width = table.shape[1] if len(table) else 0
    for column in range((rows * width - 1) // SIDE * SIDE, -1, -SIDE):
        lanes_to_columns(work, at + column * LANES, table, block.firsts, first * width + column)
