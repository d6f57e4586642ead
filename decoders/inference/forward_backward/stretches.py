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
from decoders.inference.split import LARGEST
from decoders.inference.stretches import scores_in_lanes, stretch_length
from decoders.simd.elementary import exp, log
from decoders.simd.jit import Floats1, Ints1, OutFloats1, OutFloats2, inline, kernel
from decoders.simd.lanes import (
    any_lane,
    item,
    lane_numbers,
    load,
    maximum,
    minimum,
    multiply_add,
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
REPAIRS = 2  # how often blocks are run again before `passes` takes over
NO_TABLE, NOTHING = np.empty((0, 0)), np.empty(0)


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
    rounds: int  # the most runs of each pass


class BlockOutputs(NamedTuple):
    """Those that are empty are left out."""

    joins: OutFloats2  # 6×Q, by the names below
    log_likelihoods: OutFloats1  # each sequence's part
    counts: OutFloats2  # Σ_t ξ[t][i][j] / a[i][j]
    gamma: OutFloats2
    alpha: OutFloats2
    alpha_star: OutFloats2
    step_log_likelihoods: OutFloats2  # one column


# The rows of `joins`: the α before a block and the β* after it, which it is given; those that it
# hands to its neighbours; and those that meet in its middle.
ALPHA_IN, BETA_IN, ALPHA_OUT, BETA_OUT, ALPHA_MIDDLE, BETA_MIDDLE = range(6)


def in_stretches(sums: Sums, threads: int | None) -> Posteriors | None:
    """None where `passes` has to do the work, or would be quicker."""
    factors, steps, states = sums.factors, sums.emissions.steps, sums.factors.n_states
    if not (steps and _takes(factors)) or "log_marginals" in sums.wanted:
        return None
    count = -(-steps // max(CELLS // states, FEWEST_STEPS))
    length = stretch_length(-(-steps // count))
    rounds = min(max(1024 // states**2, 2), LANES)  # a run costs more, the more states there are
    if rounds * length < min(steps // (len(sums.offsets) - 1), 128) or (
        states > 16 and steps < 256
    ):
        return None
    run = StretchRun(sums, length, rounds)
    return run.posteriors() if run.settle(threads) else None


def _takes(factors: Factors) -> bool:
    transitions = factors.transitions
    dense = isinstance(transitions, DenseTransitions) and not transitions.per_step
    return dense and factors.durations is None and scalable(factors)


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

    def __init__(self, sums: Sums, length: int, rounds: int) -> None:
        self.sums, self.length, self.rounds = sums, length, rounds
        steps, states, wanted = sums.emissions.steps, sums.factors.n_states, sums.wanted
        self.span, self.states, self.failed = length * LANES, states, False
        self.blocks = range(-(-steps // self.span))
        self.smooths = sums.wants(SMOOTHING) or "confidence" in wanted
        # For confidence alone, long tables are not kept: `smoothed` runs each block again.
        small = "confidence" in wanted and steps * states <= BLOCK_CELLS
        gamma = small or sums.wants(SMOOTHING)
        alpha = "filtered" in wanted or "xi" in wanted or (gamma and "confidence" in wanted)
        self.gamma = np.empty((steps, states)) if gamma else NO_TABLE
        self.alpha = np.empty((steps + 1, states)) if alpha else NO_TABLE
        self.alpha_star = np.empty((steps, states)) if "predicted" in wanted else NO_TABLE
        self.steps = np.empty((steps, 1)) if "step_log_likelihoods" in wanted else NO_TABLE
        self.joins = np.ones((len(self.blocks), 6, states))
        self.counts = np.empty((len(self.blocks), states * ("counts" in wanted), states))
        self.parts: list[tuple[slice, Floats]] = [(slice(0), NOTHING)] * len(self.blocks)

    def settle(self, threads: int | None) -> bool:
        """Run the blocks until each starts where its neighbours end. Returns whether they do."""
        joins, pending = self.joins, list(self.blocks)
        if len(pending) == 1:
            self._run_block(0)
            return not self.failed
        spread(self._guess, pending[1:], threads)
        for _ in range(1 + REPAIRS):
            spread(self._run_block, pending, threads)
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
        sums, wanted = self.sums, self.sums.wanted
        log_likelihoods = self.parts[0][1]
        if len(log_likelihoods) < len(sums.offsets) - 1 or len(self.parts) > 1:
            log_likelihoods = np.zeros(len(sums.offsets) - 1)
            for numbers, part in self.parts:
                with np.errstate(over="ignore"):
                    log_likelihoods[numbers] = (log_likelihoods[numbers] + part).clip(
                        -LARGEST, LARGEST
                    )
        found = Posteriors(sums, log_likelihoods, self.gamma, sources=[self.smoothed])
        if len(self.alpha):
            self.alpha[0], found.filtered = 0.0, self.alpha[1:]
        if "predicted" in wanted:
            found.predicted = table = self.alpha_star
            normalise(False, table.reshape(1, -1), NO_MASSES, False, table, NO_MASSES)
        if "step_log_likelihoods" in wanted:
            found.step_log_likelihoods = self.steps[:, 0]
        if "counts" in wanted:
            weights = sums.factors.transitions.weights[0]
            found.add_counts(self.counts.sum(axis=0) * np.exp(weights), None)
        return found

    def smoothed(self, reverse: bool) -> Iterator[Smoothed]:
        steps = self.sums.emissions.steps
        if len(self.gamma):
            yield Smoothed(range(steps), False, self.alpha.reshape(1, -1), self.gamma, 0)
            return
        for number in self.blocks[::-1] if reverse else self.blocks:
            block = range(number * self.span, min((number + 1) * self.span, steps))
            gamma, alpha = (
                np.empty((len(block), self.states)),
                np.empty((len(block) + 1, self.states)),
            )
            alpha[0] = self.joins[number, ALPHA_IN]
            self._run(block.start, self.length, self.joins[number], NO_TABLE, gamma, alpha[1:])
            yield Smoothed(block, False, alpha.reshape(1, -1), gamma, block.start)

    def _guess(self, number: int) -> None:
        """Guess the α and β* at a block's first step from a short block around it."""
        length, joins = max(self.length // 256, 1) * 8 | 8, np.ones((6, self.states))
        self._run(number * self.span - length * LANES // 2, length, joins, guesses=True)
        self.joins[number, ALPHA_IN] = joins[ALPHA_MIDDLE]
        self.joins[number - 1, BETA_IN] = joins[BETA_MIDDLE]

    def _run_block(self, number: int) -> None:
        rows = slice(number * self.span, (number + 1) * self.span)
        tables = self.gamma[rows], self.alpha[1:][rows], self.alpha_star[rows], self.steps[rows]
        if not self.failed:
            joins, counts = self.joins[number], self.counts[number]
            self.parts[number] = self._run(rows.start, self.length, joins, counts, *tables)

    def _run(
        self, first: int, length: int, joins: Floats, *tables: Floats, guesses: bool = False
    ) -> tuple[slice, Floats]:
        """Fill `joins` and the first `BlockOutputs`. Returns the sequences' log-likelihoods here."""
        may_stop()
        sums, firsts = self.sums, LANE_NUMBERS * length
        steps = range(first, min(first + length * LANES, sums.emissions.steps))
        low, high = 1, len(sums.offsets) - 1
        if len(self.blocks) > 1:
            low, high = sums.offsets.searchsorted((steps.start, steps.stop - 1), "right")
        weights = NOTHING if sums.weights is None else sums.weights[low - 1 : high]
        rounds = max(self.rounds, LANES // 2) if guesses else self.rounds
        block = Stretches(
            first, firsts, length, sums.offsets[low - 1 : high + 1], weights, self.smooths, rounds
        )
        part = NOTHING if guesses else np.zeros(high - low + 1)
        outputs = BlockOutputs(joins, part, *tables, *[NO_TABLE] * (5 - len(tables)))
        b = scores_in_lanes(sums.emissions, steps, firsts, length).reshape(-1)
        work = np.empty(LANES * (2 * (length + 4) * (self.states + 2) + 3 * SIDE))
        if not (_forward_backward(_chain_layout(sums.factors), block, b, work, outputs) or guesses):
            self.failed = True
        return slice(low - 1, high), part


LANE_NUMBERS = np.arange(LANES)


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
    spare: int  # three rows


@kernel
def _forward_backward(
    chain: ChainLayout, block: Stretches, b: OutFloats1, work: OutFloats1, out: BlockOutputs
) -> bool:
    """`b` holds the emission scores at first, and γ at last. Returns whether all is exact."""
    states, length = len(chain.start), block.length
    at, column, row = first_aligned(work), (length + 1) * LANES, states * LANES
    alpha = at + 4 * column + row
    beta = alpha + length * row
    tiles = Tiles(
        at, at + column, at + 2 * column, at + 3 * column, alpha, beta, beta + (length + 1) * row
    )
    _mark_sequences(block, work, tiles)
    _scale_scores(states, length, b, work, tiles)
    for backward in range(1 + block.smooths):
        if not _settle(bool(backward), chain, block, b, work, tiles, out.joins):
            return False
    if not len(out.log_likelihoods):
        return True
    _export(work, tiles.alpha, block, out.alpha_star)
    if not _combine(chain, block, b, work, tiles, len(out.counts) > 0):
        return False
    _export(b, 0, block, out.gamma)
    _export(work, tiles.alpha, block, out.alpha)
    _export(work, tiles.step_levels, block, out.step_log_likelihoods)
    _count(length, work, tiles, out.counts)
    for n in range(len(out.log_likelihoods)):  # from its last step in each stretch
        t, end = (
            max(block.offsets[n] - block.first, 0),
            min(block.offsets[n + 1] - block.first, length * LANES),
        )
        while t < end:
            lane = t // length
            t = min((lane + 1) * length, end)
            level = (
                out.log_likelihoods[n] + work[tiles.levels + (t - 1 - lane * length) * LANES + lane]
            )
            out.log_likelihoods[n] = min(max(level, -LARGEST), LARGEST)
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
def _scale_scores(states: int, length: int, b: OutFloats1, work: OutFloats1, tiles: Tiles) -> None:
    """b[t][j] = exp(score[t][j] - the peak of that row), so a huge score goes at its own step."""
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
    b: OutFloats1,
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
        store(work, starts + j * LANES, splat(joins[ALPHA_IN + backward, j]))
    for run in range(block.rounds):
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
    b: OutFloats1,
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
    b: OutFloats1,
    work: OutFloats1,
    tiles: Tiles,
    counts: bool,
) -> bool:
    """Make γ, α and the log-likelihoods; for `counts`, also a β* with which α[t-1] · a gives ξ.

    Returns whether every c and z is ample. An ample z shows that β has lost nothing that counts.
    """
    states, least, level = len(chain.start), splat(1.0), splat(0.0)
    left = block.offsets[-1] - block.first - load(block.firsts, 0)
    for t in range(block.length):
        row = t * states * LANES
        first, last = (
            load(work, tiles.firsts + t * LANES) > 0.0,
            load(work, tiles.firsts + (t + 1) * LANES) > 0.0,
        )
        c = z = splat(2.0**-1000)
        for j in range(states):
            at = row + j * LANES
            if not block.smooths:
                store(work, tiles.beta + j * LANES, where(last, item(chain.end, j), 1.0))
            joint = load(work, tiles.alpha + at) * load(b, at)
            c, z = (
                c + joint,
                multiply_add(joint, load(work, tiles.beta + row * block.smooths + j * LANES), z),
            )
        least = minimum(where(left > t, minimum(c, z), 1.0), least)
        by_c, by_z = 1.0 / c, 1.0 / z
        weight = load(work, tiles.weights + t * LANES) if len(block.weights) else splat(1.0)
        weight = where(first, 0.0, weight * by_z)
        for at in range(row, row + states * LANES, LANES):
            alpha_star, emitted = load(work, tiles.alpha + at), load(b, at)
            store(work, tiles.alpha + at, alpha_star * emitted * by_c)
            if block.smooths:
                beta_star = emitted * load(work, tiles.beta + at)
                store(b, at, alpha_star * beta_star * by_z)
                if counts:
                    store(work, tiles.beta + at, beta_star * weight)
        peak, step = load(work, tiles.levels + t * LANES), log(c)
        store(work, tiles.step_levels + t * LANES, peak + step)
        if any_lane(last & (left > t)):
            step = where(last, log(z), step)  # there z is Σ_j α* · b · end
        level = where(first, 0.0, level) + (peak + step)
        store(work, tiles.levels + t * LANES, level)
    return bool(smallest(least) >= AMPLE)


@inline
def _count(length: int, work: OutFloats1, tiles: Tiles, counts: OutFloats2) -> None:
    """counts[i][j] = Σ_t α[t-1][i] · β*[t][j], over some rows at a time, which stay in the cache."""
    states = len(counts)
    row = states * LANES
    for i in range(states):
        for j in range(states):
            counts[i, j] = 0.0
    for begin in range(0, length * row, 32 * row + (not states)):
        for j in range(0, states, TOGETHER):
            for i in range(states):
                first = second = third = fourth = splat(0.0)
                for at in range(begin, min(begin + 32 * row, length * row), row):
                    alpha, onward = (
                        load(work, tiles.alpha + at - row + i * LANES),
                        tiles.beta + at + j * LANES,
                    )
                    first = multiply_add(alpha, load(work, onward), first)
                    second = multiply_add(alpha, load(work, onward + LANES), second)
                    third = multiply_add(alpha, load(work, onward + 2 * LANES), third)
                    fourth = multiply_add(alpha, load(work, onward + 3 * LANES), fourth)
                sums = total(first), total(second), total(third), total(fourth)
                for k in range(min(TOGETHER, states - j)):
                    counts[i, j + k] += sums[k]


@inline
def _export(tile: OutFloats1, at: int, block: Stretches, table: OutFloats2) -> None:
    """Write a tile as the rows of `table`, in the order of the steps."""
    for column in range(0, block.length * table.shape[1] * (len(table) > 0), SIDE):
        lanes_to_columns(tile, at + column * LANES, table, block.firsts, column)
