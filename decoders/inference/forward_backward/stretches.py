"""Forward-backward for a dense chain, with a stretch of time in each vector lane.

This is Rabiner's scaled algorithm as he gives it, where each number is a vector of `LANES` steps:

    α*[t][j] = Σ_i α[t-1][i] · a[i][j]       α[t] = α*[t] · b[t] / c[t], so that it sums to 1
    β[t][i]  = Σ_j a[i][j] · β*[t+1][j]      β*[t] = β[t] · b[t], likewise
    γ[t][j]  = α*[t][j] · b[t][j] · β[t][j] / z[t]

So the lanes are full however few the states are, and with many states a step is a product of two
matrices. The sequences of a batch lie end to end, and α* becomes `start` again where one begins.

A stretch needs the α at which the one before it ends. It starts from a guess, and is then run again
from that α until the two runs meet, which they soon do if the chain forgets. Blocks of `LANES`
stretches are joined likewise, so they can go to several cores. All bounds depend on T and Q alone.
Where the chain does not forget, or the first check of `underflow` fails, `passes` takes over.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from decoders.common.arrays import Floats
from decoders.common.memo import derived
from decoders.common.stopping import may_stop
from decoders.common.threads import spread
from decoders.factors.factors import Factors
from decoders.factors.transitions import DenseTransitions
from decoders.inference.forward_backward.layout import scalable
from decoders.inference.forward_backward.passes import BLOCK_CELLS
from decoders.inference.forward_backward.posteriors import SMOOTHING, Posteriors, Sums
from decoders.inference.forward_backward.semiring import NO_MASSES
from decoders.inference.forward_backward.smoothing import Smoothed, normalise
from decoders.inference.forward_backward.underflow import AMPLE
from decoders.inference.split import HUGE, LARGEST
from decoders.inference.stretches import scores_in_lanes, stretch_length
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

TOLERANCE = 2.0**-44  # two runs have met once no mass differs by more than this share
NEGLIGIBLE = -554.0  # a smaller log b is taken as 0, which loses less than the ε of `underflow`
TOGETHER = 4  # sums that share each load of a vector
CELLS = 2**17  # of a block, unless it then has fewer than `FEWEST_STEPS`
FEWEST_STEPS = 2**11
SHORT = 256  # fewer steps are not padded
MOST_STATES = 1024  # with more, a block would take too long to stop in time
REPAIRS = 2  # how often blocks are run again before `passes` takes over
COUNTED_ROWS = 33  # at a time; odd, so that the states share no cache sets
NO_TABLE, NOTHING, LANE_NUMBERS = np.empty((0, 0)), np.empty(0), np.arange(LANES)


class ChainLayout(NamedTuple):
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
    alpha_star: OutFloats2 = NO_TABLE
    log_likelihoods: OutFloats2 = NO_TABLE  # one column


# The rows of `joins`: the α before a block and the β* after it, which it is given; those that it
# hands to its neighbours; and those that meet in its middle.
ALPHA_IN, BETA_IN, ALPHA_OUT, BETA_OUT, ALPHA_MIDDLE, BETA_MIDDLE = range(6)


def in_stretches(sums: Sums, threads: int | None) -> Posteriors | None:
    """None where `passes` has to do the work, or would be quicker."""
    steps, states = sums.emissions.steps, sums.factors.n_states
    if not (steps and _suits(sums.factors)) or "log_marginals" in sums.wanted:
        return None
    blocks = -(-steps // max(CELLS // states, FEWEST_STEPS))
    length = -(-steps // LANES) if steps < SHORT else stretch_length(-(-steps // blocks))
    # With `LANES` runs a block is exact, whatever the chain. Each costs more with more states.
    runs = min(max(1024 // states**2, 2), LANES if blocks == 1 else 6)
    if steps < SHORT and states <= LANES:
        runs = LANES
    elif steps < SHORT or runs * length < min(steps // (len(sums.offsets) - 1), 128):
        return None
    run = StretchRun(sums, length, runs)
    return run.posteriors() if run.settle(threads) else None


@derived
def _suits(factors: Factors) -> bool:
    """A state that no other leads to, as in a left-to-right chain, is never forgotten."""
    transitions, states = factors.transitions, factors.n_states
    if not isinstance(transitions, DenseTransitions) or transitions.per_step or factors.durations:
        return False
    allowed = transitions.weights[0] > -np.inf
    refilled = allowed.all() or (allowed.sum(axis=0) > allowed.diagonal()).all()
    return bool(refilled) and states <= MOST_STATES and scalable(factors)


@derived
def _chain_layout(factors: Factors) -> ChainLayout:
    states = factors.n_states
    matrices = np.zeros((2, states, -(-states // TOGETHER) * TOGETHER))
    np.exp(factors.transitions.weights[0], out=matrices[0, :, :states])
    matrices[1, :, :states] = matrices[0, :, :states].T
    laid = matrices.reshape(2, states, -1, TOGETHER).swapaxes(1, 2).reshape(2, -1)
    return ChainLayout(np.exp(factors.start), np.exp(factors.end), *laid)


class StretchRun:
    """The blocks of a batch, with what each has given so far."""

    def __init__(self, sums: Sums, length: int, runs: int) -> None:
        self.sums, self.length, self.runs, self.failed = sums, length, runs, False
        steps, states, wanted = sums.emissions.steps, sums.factors.n_states, sums.wanted
        gamma, confidence = sums.wants(SMOOTHING), "confidence" in wanted
        self.smooths, self.span = gamma or confidence, length * LANES
        # For confidence alone, long tables are not kept: `smoothed` runs each block again.
        gamma = gamma or (confidence and steps * states <= BLOCK_CELLS)
        alpha = "filtered" in wanted or "xi" in wanted or (gamma and confidence)
        self.alpha = np.empty((steps + 1, states)) if alpha else NO_TABLE  # from step -1 on
        self.tables = StepTables(
            np.empty((steps, states)) if gamma else NO_TABLE,
            self.alpha[1:] if alpha else NO_TABLE,
            np.empty((steps, states)) if "predicted" in wanted else NO_TABLE,
            np.empty((steps, 1)) if "step_log_likelihoods" in wanted else NO_TABLE,
        )
        blocks = -(-steps // self.span)
        self.joins = np.zeros((blocks, 6, states))
        self.counts = np.empty((blocks, states * ("counts" in wanted), states))
        self.parts: list[tuple[int, Floats]] = [(0, NOTHING)] * blocks

    def settle(self, threads: int | None) -> bool:
        """Run the blocks until each starts where its neighbours end. Returns whether they do."""
        joins = self.joins
        if len(joins) == 1:
            self._run_block(0)
            return not self.failed
        pending, work = list(range(len(joins))), self._run_block
        spread(self._guess, pending[1:], threads)
        for _ in range(1 + REPAIRS):
            spread(work, pending, threads)
            if self.failed:
                break
            again = np.zeros(len(joins), bool)
            again[1:] = _taken_over(joins[1:, ALPHA_IN], joins[:-1, ALPHA_OUT])
            if self.smooths:
                again[:-1] |= _taken_over(joins[:-1, BETA_IN], joins[1:, BETA_OUT])
            if not (pending := again.nonzero()[0].tolist()):
                return True
        return False

    def posteriors(self) -> Posteriors:
        sums, log_likelihoods = self.sums, self.parts[0][1]
        if len(self.parts) > 1:
            log_likelihoods = np.zeros(len(sums.offsets) - 1)
            with np.errstate(over="ignore"):
                for number, part in self.parts:
                    log_likelihoods[number : number + len(part)] += part
            log_likelihoods = log_likelihoods.clip(-LARGEST, LARGEST)
        gamma, filtered, predicted, steps = self.tables
        found = Posteriors(sums, log_likelihoods, gamma, filtered=filtered, predicted=predicted)
        found.sources.append(self.smoothed)
        if len(filtered):
            self.alpha[0] = 0.0
        if len(predicted):
            normalise(False, predicted.reshape(1, -1), NO_MASSES, False, predicted, NO_MASSES)
        if len(steps):
            found.step_log_likelihoods = steps[:, 0]
        if "counts" in sums.wanted:
            found.add_counts(
                self.counts.sum(axis=0) * np.exp(sums.factors.transitions.weights[0]), None
            )
        return found

    def smoothed(self, reverse: bool) -> Iterator[Smoothed]:
        steps, states = self.sums.emissions.steps, self.sums.factors.n_states
        if len(self.tables.gamma):
            yield Smoothed(range(steps), False, self.alpha.reshape(1, -1), self.tables.gamma, 0)
            return
        for number in range(len(self.joins))[:: -1 if reverse else 1]:
            first, joins = number * self.span, self.joins[number]
            block = range(first, min(first + self.span, steps))
            gamma, alpha = np.empty((len(block), states)), np.empty((len(block) + 1, states))
            alpha[0], tables = joins[ALPHA_IN], StepTables(gamma, alpha[1:])
            self._run(first, self.length, self.runs, joins, NO_TABLE, tables)
            yield Smoothed(block, False, alpha.reshape(1, -1), gamma, first)

    def _guess(self, number: int) -> None:
        """Guess the α and β* at a block's first step, from the middle of a short block around it.

        That is made longer until its ends are forgotten within half of its stretches.
        """
        joins, length = np.ones(self.joins.shape[1:]), self.length // 64 | 8
        while not self.failed:
            first = number * self.span - length * LANES // 2
            if self._run(first, length, LANES // 2, joins, NO_TABLE, None):
                break
            self.failed |= length == self.length
            length = min(4 * length, self.length)
        self.joins[number, ALPHA_IN] = joins[ALPHA_MIDDLE]
        self.joins[number - 1, BETA_IN] = joins[BETA_MIDDLE]

    def _run_block(self, number: int) -> None:
        if self.failed:
            return
        first, tables = number * self.span, self.tables
        if len(self.parts) > 1:
            tables = StepTables._make(table[first : first + self.span] for table in tables)
        joins, counts = self.joins[number], self.counts[number]
        if part := self._run(first, self.length, self.runs, joins, counts, tables):
            self.parts[number] = part
        else:
            self.failed = True

    def _run(
        self,
        first: int,
        length: int,
        runs: int,
        joins: Floats,
        counts: Floats,
        tables: StepTables | None,
    ) -> tuple[int, Floats] | None:
        """Run a block; without `tables`, only for its `joins`. None if it is not shown to be exact.

        Else gives the number of its first sequence, and its part of each one's log-likelihood.
        """
        may_stop()
        factors, emissions, offsets, _, weights = self.sums
        steps, low = range(first, min(first + length * LANES, emissions.steps)), 1
        if len(self.parts) > 1:
            low, high = offsets.searchsorted((steps.start, steps.stop - 1), "right")
            offsets, weights = (
                offsets[low - 1 : high + 1],
                None if weights is None else weights[low - 1 :],
            )
        firsts, part = LANE_NUMBERS * length, np.zeros(len(offsets) - 1 if tables else 0)
        block = Stretches(
            first,
            firsts,
            length,
            offsets,
            NOTHING if weights is None else weights,
            self.smooths,
            runs,
        )
        b = scores_in_lanes(emissions, steps, firsts, length)
        work = np.empty(work_cells(length, factors.n_states, counts.size > 0))
        exact = _forward_backward(
            _chain_layout(factors), block, b, work, joins, part, counts, tables or StepTables()
        )
        return (low - 1, part) if exact else None


def _taken_over(guesses: Floats, arrivals: Floats) -> Floats:
    """Put the rows of `arrivals` in place of those `guesses` that differ, and tell which do."""
    differ = (abs(guesses - arrivals) > 4 * TOLERANCE * arrivals).any(axis=1)
    guesses[differ] = arrivals[differ]
    return np.asarray(differ)


class Tiles(NamedTuple):
    """Where the kernel's tables begin in its `work`. Each has a row of vectors for each step."""

    firsts: int  # 1 at a sequence's first step and past the last; with a row for the next step
    weights: int  # that of each step's sequence
    levels: int  # each step's peak, and later the log-likelihood of its sequence up to there
    step_levels: int
    alpha: int  # α*, and later α. The row before it has the α from which each stretch starts.
    beta: int  # β, and later β*. The row after it has the β* from which each stretch starts.
    spare: int  # three rows, and the room that `_count` needs


def work_cells(length: int, states: int, counts: bool) -> int:
    counting = counts * COUNTED_ROWS * (2 * states + TOGETHER)
    return int(LANES * (2 * (length + 4) * (states + 2) + counting + SIDE))


@kernel
def _forward_backward(
    chain: ChainLayout,
    block: Stretches,
    b: OutFloats3,
    work: OutFloats1,
    joins: OutFloats2,
    log_likelihoods: OutFloats1,
    counts: OutFloats2,
    tables: StepTables,
) -> bool:
    """Run one block. Returns whether all that it gives is exact, if its `joins` are.

    b                 holds the emission scores at first, and γ at last.
    log_likelihoods   takes each sequence's part. If it is empty, only `joins` are computed.
    counts            takes Σ_t ξ[t][i][j] / a[i][j], unless it is empty.
    """
    states, length = len(chain.start), block.length
    at, column, row = first_aligned(work), (length + 1) * LANES, states * LANES
    alpha = at + 4 * column + row
    beta = alpha + length * row
    spare = beta + (length + 1) * row
    tiles = Tiles(at, at + column, at + 2 * column, at + 3 * column, alpha, beta, spare)
    _mark_sequences(block, work, tiles)
    _scale_scores(b, work, tiles)
    if not _settle(False, chain, block, b, work, tiles, joins):
        return False
    if block.smooths and not _settle(True, chain, block, b, work, tiles, joins):
        return False
    if not len(log_likelihoods):
        return True
    _export(work, tiles.alpha, block, tables.alpha_star)
    if not _combine(chain, block, b, work, tiles, len(counts) > 0, tables):
        return False
    _export(b, 0, block, tables.gamma)
    _export(work, tiles.alpha, block, tables.alpha)
    _export(work, tiles.step_levels, block, tables.log_likelihoods)
    if len(counts):
        _count(length, work, tiles, counts)
    for n in range(len(log_likelihoods)):  # from the sequence's last step in each stretch
        t, level = max(block.offsets[n] - block.first, 0), 0.0
        end = min(block.offsets[n + 1] - block.first, length * LANES)
        while t < end:
            lane = t // length
            t = min((lane + 1) * length, end)
            level += work[tiles.levels + (t - 1 - lane * length) * LANES + lane]
            level = min(max(level, -LARGEST), LARGEST)
        log_likelihoods[n] = level
    return True


@inline
def _mark_sequences(block: Stretches, work: OutFloats1, tiles: Tiles) -> None:
    length, offsets = block.length, block.offsets
    steps = load(block.firsts, 0) + block.first
    for t in range(length + 1):
        store(work, tiles.firsts + t * LANES, where(steps + t >= offsets[-1], 1.0, 0.0))
    for n in range(len(offsets) - 1):
        begin, end = offsets[n] - block.first, min(offsets[n + 1] - block.first, length * LANES)
        lane, t = divmod(max(begin, 0), length)
        if 0 <= begin < end:
            work[tiles.firsts + t * LANES + lane] = 1.0
            if lane and not t:
                work[tiles.firsts + length * LANES + lane - 1] = 1.0
        for _ in range(max(begin, 0), end if len(block.weights) else 0):
            work[tiles.weights + t * LANES + lane] = block.weights[n]
            lane, t = (lane, t + 1) if t + 1 < length else (lane + 1, 0)


@inline
def _scale_scores(b: OutFloats3, work: OutFloats1, tiles: Tiles) -> None:
    """b[t][j] = exp(score[t][j] - the peak of that row), so a huge score goes at its own step."""
    length, states, _ = b.shape
    for t in range(length):
        row, peak = t * states * LANES, splat(-LARGEST)
        for at in range(row, row + states * LANES, LANES):
            peak = maximum(load(b, at), peak)
        store(work, tiles.levels + t * LANES, peak)
        for at in range(row, row + states * LANES, LANES):
            score = load(b, at) - peak
            store(b, at, where(score > NEGLIGIBLE, exp(score), 0.0))


@inline
def _settle(
    backward: bool,
    chain: ChainLayout,
    block: Stretches,
    b: OutFloats3,
    work: OutFloats1,
    tiles: Tiles,
    joins: OutFloats2,
) -> bool:
    """Run one pass until each stretch starts where its neighbour ends. Returns whether they do."""
    states, length = len(chain.start), block.length
    row = states * LANES
    starts, ends = (
        tiles.beta + length * row if backward else tiles.alpha - row,
        tiles.spare + 2 * row,
    )
    outer, inner = (LANES - 1, 0) if backward else (0, LANES - 1)
    opens = load(work, tiles.firsts + backward * length * LANES) > 0.0
    for j in range(states):
        store(
            work,
            starts + j * LANES,
            where(lane_numbers() == outer, joins[ALPHA_IN + backward, j], 1.0),
        )
    for run in range(block.runs):
        if not _run_pass(backward, run > 0, chain, length, b, work, tiles, starts, ends):
            return False
        settled = True
        for j in range(states):
            old = load(work, starts + j * LANES)
            new = load(work, ends + j * LANES + (1 if backward else -1))
            new = where((lane_numbers() == outer) | opens, old, new)
            settled &= not any_lane(_differ(new, old))
            store(work, starts + j * LANES, new)
            joins[ALPHA_OUT + backward, j] = work[ends + j * LANES + inner]
            joins[ALPHA_MIDDLE + backward, j] = work[ends + j * LANES + LANES // 2 - 1 + backward]
        if settled:
            return True
    return False


@inline
def _run_pass(
    backward: bool,
    again: bool,
    chain: ChainLayout,
    length: int,
    b: OutFloats3,
    work: OutFloats1,
    tiles: Tiles,
    starts: int,
    ends: int,
) -> bool:
    """Fill the table of α*, or going backward of β, from `starts`; and leave α or β* in `ends`.

    Run `again`, it stops where it meets the earlier run. Returns whether every α* is ample.
    """
    states, table = len(chain.start), tiles.beta if backward else tiles.alpha
    matrix, opening = (chain.back, chain.end) if backward else (chain.onward, chain.start)
    previous, scale, least = starts, splat(1.0), splat(1.0)
    for number in range(length):
        t = length - 1 - number if backward else number
        opens = load(work, tiles.firsts + (t + backward) * LANES) > 0.0
        row, current = t * states * LANES, tiles.spare + (number & 1) * states * LANES
        whole, changed = splat(2.0**-1000), not again
        for first in range(0, states, TOGETHER):
            sums = _products(work, previous, matrix, first * states, states)
            for k in range(TOGETHER):
                if first + k < states:
                    at = (first + k) * LANES
                    mass = where(opens, item(opening, first + k), sums[k] * scale)
                    least = minimum(where(opens, 1.0, mass), least)
                    if not changed:
                        changed = any_lane(_differ(mass, load(work, table + row + at)))
                    store(work, table + row + at, mass)
                    mass *= load(b, row + at)
                    store(work, current + at, mass)
                    whole += mass
        if not changed:
            break
        previous, scale = current, 1.0 / whole  # the next step's products need not wait for it
    else:
        for at in range(0, states * LANES, LANES):
            store(work, ends + at, load(work, previous + at) * scale)
    return backward or smallest(least) >= AMPLE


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
def _differ(new: Vector, old: Vector) -> Vector:
    return (new > old * (1 + TOLERANCE)) | (new < old * (1 - TOLERANCE))


@inline
def _combine(
    chain: ChainLayout,
    block: Stretches,
    b: OutFloats3,
    work: OutFloats1,
    tiles: Tiles,
    counts: bool,
    tables: StepTables,
) -> bool:
    """Make γ, α and the log-likelihoods; for `counts`, also a β* with which α[t-1] · a gives ξ.

    Returns whether every c and z is ample, and no peak huge. An ample z shows that β has lost
    nothing that counts.
    """
    states, least, level, product = len(chain.start), splat(1.0), splat(0.0), splat(1.0)
    left = block.offsets[-1] - block.first - load(block.firsts, 0)  # steps, up to the last
    for t in range(block.length):
        row, mark = t * states * LANES, tiles.firsts + t * LANES
        first, last = load(work, mark) > 0.0, load(work, mark + LANES) > 0.0
        c = z = splat(2.0**-1000)
        for j in range(states):
            at = row + j * LANES
            joint = load(work, tiles.alpha + at) * load(b, at)
            beta = (
                load(work, tiles.beta + at)
                if block.smooths
                else where(last, item(chain.end, j), 1.0)
            )
            c, z = c + joint, multiply_add(joint, beta, z)
        peak = load(work, tiles.levels + t * LANES)
        least = minimum(where(left > t, where(peak > HUGE, 0.0, minimum(c, z)), 1.0), least)
        keeps_alpha = counts or len(tables.alpha) > 0
        by_c, by_z = 1.0 / c if keeps_alpha else c, 1.0 / z
        weight = load(work, tiles.weights + t * LANES) if len(block.weights) else splat(1.0)
        weight = where(first, 0.0, weight * by_z)
        for at in range(row, row + states * LANES, LANES):
            alpha_star, emitted = load(work, tiles.alpha + at), load(b, at)
            if keeps_alpha:
                store(work, tiles.alpha + at, alpha_star * emitted * by_c)
            if block.smooths:
                beta_star = emitted * load(work, tiles.beta + at)
                store(b, at, minimum(alpha_star * beta_star * by_z, 1.0))
                if counts:
                    store(work, tiles.beta + at, beta_star * weight)

        # The likelihood is Π c, but for z at the last step, where that is Σ_j α* · b · end.
        bits = reinterpret(where(first, 1.0, product) * where(last, z, c))
        exponent = (bits >> 52) - 1023  # it goes to the level, which spares most logarithms
        product = reinterpret(bits - (exponent << 52))
        level = where(first, 0.0, level) + multiply_add(exponent, math.log(2), peak)
        if t + 1 == block.length or any_lane(last & (left > t)):
            store(work, tiles.levels + t * LANES, level + log(product))
        if len(tables.log_likelihoods):
            store(work, tiles.step_levels + t * LANES, peak + log(c))
    return bool(smallest(least) >= AMPLE)


@inline
def _count(length: int, work: OutFloats1, tiles: Tiles, counts: OutFloats2) -> None:
    """counts[i][j] = Σ_t α[t-1][i] · β*[t][j]: a product of matrices.

    Some rows at a time are copied out state by state, so that the sums read straight on.
    """
    states, pitch = len(counts), COUNTED_ROWS * LANES
    alphas, betas = tiles.spare, tiles.spare + states * pitch
    for i in range(states):
        for j in range(states):
            counts[i, j] = 0.0
    for begin in range(0, length, COUNTED_ROWS):
        cells = min(COUNTED_ROWS, length - begin) * LANES
        for at in range(0, cells, LANES):
            row = (begin * LANES + at) * states
            for j in range(states):
                alpha = load(work, tiles.alpha + row + (j - states) * LANES)
                store(work, alphas + j * pitch + at, alpha)
                store(work, betas + j * pitch + at, load(work, tiles.beta + row + j * LANES))
        for j in range(0, states, TOGETHER):
            for i in range(states):
                first = second = third = fourth = splat(0.0)
                for at in range(0, cells, LANES):
                    alpha, beta = load(work, alphas + i * pitch + at), betas + j * pitch + at
                    first = multiply_add(alpha, load(work, beta), first)
                    second = multiply_add(alpha, load(work, beta + pitch), second)
                    third = multiply_add(alpha, load(work, beta + 2 * pitch), third)
                    fourth = multiply_add(alpha, load(work, beta + 3 * pitch), fourth)
                sums = total(first), total(second), total(third), total(fourth)
                for k in range(TOGETHER):
                    if j + k < states:
                        counts[i, j + k] += sums[k]


@inline
def _export(tile: OutFloats1, at: int, block: Stretches, table: OutFloats2) -> None:
    """Write a tile as the rows of `table`, in the order of the steps.

    It goes from the last cells, so that what spills from a stretch into the next is overwritten.
    """
    cells = block.length * table.shape[1] if len(table) else 0
    for column in range((cells - 1) // SIDE * SIDE, -1, -SIDE):
        lanes_to_columns(tile, at + column * LANES, table, block.firsts, column)
