"""Forward-backward for a dense chain, with a stretch of time in each vector lane.

So the lanes are full however few the states are, and with many states a step is a product of two
matrices. `lockstep` runs one block of `LANES` stretches. This file cuts a batch into such blocks,
which may go to several cores, and joins them: each starts from a guess at its neighbours' α and β*,
and is run again if they arrive elsewhere. Where blocks are cut does not depend on the threads.

Where the chain does not forget its start, or might underflow, `passes` takes over.
"""

from collections.abc import Iterator

import numpy as np

from decoders.common.arrays import Bools, Floats, Ints
from decoders.common.memo import derived
from decoders.common.stopping import may_stop
from decoders.common.threads import spread
from decoders.factors.emission_scores import IN_ORDER, EmissionScores
from decoders.factors.factors import Factors
from decoders.factors.transitions import DenseTransitions
from decoders.inference.forward_backward.layout import scalable, scaled_table
from decoders.inference.forward_backward.lockstep import (
    ALPHA_IN,
    ALPHA_MIDDLE,
    ALPHA_OUT,
    BETA_IN,
    BETA_MIDDLE,
    BETA_OUT,
    TOGETHER,
    TOLERANCE,
    BlockSums,
    LockstepLayout,
    Stretches,
    sum_stretches,
    work_cells,
)
from decoders.inference.forward_backward.passes import BLOCK_CELLS
from decoders.inference.forward_backward.posteriors import (
    ALL_OF_GAMMA,
    SMOOTHING,
    Output,
    Posteriors,
    SumTask,
)
from decoders.inference.forward_backward.semiring import NO_MASSES
from decoders.inference.forward_backward.smoothing import Smoothed, normalise
from decoders.inference.split import LARGEST
from decoders.inference.stretches import into_lanes, scores_in_lanes, stretch_length
from decoders.simd.memory import keep_pages
from decoders.simd.vector import LANES

CELLS = 2**17  # of a block, unless it then has fewer than `FEWEST_STEPS`
FEWEST_STEPS = 2**11
SHORT = 256  # steps, below which `passes` is quicker
MOST_STATES = 1024  # with more, a block would take too long to stop in time
THREADED_BLOCKS = 4  # fewer do not repay the start of threads
REPAIRS = 2  # how often blocks are run again before `passes` takes over
KEEP_ALPHA: frozenset[Output] = frozenset({"filtered", "predicted", "xi"})
NO_TABLE = np.empty((0, 0))
UNWEIGHTED = np.empty((0, 1, LANES))
LANE_NUMBERS = np.arange(LANES)


def in_stretches(task: SumTask, threads: int | None) -> Posteriors | None:
    """None where `passes` has to do the work, or would be quicker."""
    steps, states = task.emissions.steps, task.factors.n_states
    if steps < SHORT or "log_marginals" in task.wanted or not _suits(task.factors):
        return None
    # Longer blocks spare Python. They are taken where γ outweighs them, or no thread is started.
    longer = task.wants(ALL_OF_GAMMA) or steps * states < THREADED_BLOCKS * CELLS
    length = _length(steps, states, 2 * CELLS if longer else CELLS)
    # With `LANES` runs a block is exact, whatever the chain. Each costs more with more states.
    runs = min(max(1024 // states**2, 2), LANES if length * LANES >= steps else 6)
    if runs * length < min(steps // (len(task.offsets) - 1), 128):
        return None
    run = StretchRun(task, length, runs)
    return run.posteriors() if run.settle(threads) else None


def workspace(steps: int, states: int) -> int:
    """The most cells that a thread takes for a block: its scores, twice, and the kernel's own."""
    if steps < SHORT or states > MOST_STATES:
        return 0
    length = _length(steps, states, 2 * CELLS)
    return work_cells(length, states) + 2 * (length + 1) * LANES * (states + 2)


def _length(steps: int, states: int, cells: int) -> int:
    """That of the stretches, in blocks that are all about as long."""
    blocks = -(-steps // max(cells // states, FEWEST_STEPS))
    length = -(-steps // (blocks * LANES))
    return stretch_length(length * LANES) if states <= LANES else length


@derived
def _suits(factors: Factors) -> bool:
    """Whether this is a fixed, dense chain that can be scaled, and may forget how it started.

    A state that no other leads to, as in a left-to-right chain, is never forgotten.
    """
    transitions, states = factors.transitions, factors.n_states
    if not isinstance(transitions, DenseTransitions) or transitions.per_step or factors.durations:
        return False
    allowed = transitions.weights[0] > -np.inf
    refilled = allowed.all() or (allowed.sum(axis=0) > allowed.diagonal()).all()
    return bool(refilled) and states <= MOST_STATES and scalable(factors)


@derived
def _chain_layout(factors: Factors) -> LockstepLayout:
    states = factors.n_states
    matrices = np.zeros((2, states, -(-states // TOGETHER) * TOGETHER))
    np.exp(factors.transitions.weights[0], out=matrices[0, :, :states])
    matrices[1, :, :states] = matrices[0, :, :states].T
    laid = matrices.reshape(2, states, -1, TOGETHER).swapaxes(1, 2).reshape(2, -1)
    return LockstepLayout(np.exp(factors.start), np.exp(factors.end), *laid)


class StretchRun:
    """The blocks of a batch, with what each has given so far."""

    def __init__(self, task: SumTask, length: int, runs: int) -> None:
        steps, states = task.emissions.steps, task.factors.n_states
        self.task, self.length, self.runs = task, length, runs
        self.span = length * LANES
        self.smooths = task.wants(SMOOTHING)
        # For confidence alone, long tables are not kept: `smoothed` runs each block again.
        rates_path = "confidence" in task.wanted
        keeps_gamma = task.wants(ALL_OF_GAMMA) or (rates_path and steps * states <= BLOCK_CELLS)
        keeps_alpha = task.wants(KEEP_ALPHA) or (rates_path and keeps_gamma)
        keep_pages((keeps_gamma + keeps_alpha) * steps * states + 2 * work_cells(length, states))
        self.gamma = np.empty((steps * keeps_gamma, states))
        self.alpha = np.empty((steps * keeps_alpha + 1, states))  # filtered, from step -1 on
        self.alpha[0] = 0.0
        self.by_step = np.empty((steps * ("step_log_likelihoods" in task.wanted), 1))

        blocks = -(-steps // self.span)
        self.joins = np.ones((blocks, 6, states))
        self.counts = np.empty((blocks, states * ("counts" in task.wanted), states))
        self.parts: dict[int, Floats] = {}  # of the log-likelihoods of each block's sequences
        self.guessed = {0, blocks}  # the joins that need no guess
        self.failed = False

    def settle(self, threads: int | None) -> bool:
        """Run the blocks until each starts where its neighbours end. Returns whether they do."""
        joins = self.joins
        pending = list(range(len(joins)))
        for _ in range(1 + REPAIRS):
            spread(self._run_block, pending, threads if len(pending) >= THREADED_BLOCKS else 1)
            if self.failed or len(joins) == 1:
                return not self.failed
            again = np.zeros(len(joins), bool)
            again[1:] = _taken_over(joins[1:, ALPHA_IN], joins[:-1, ALPHA_OUT])
            if self.smooths:
                again[:-1] |= _taken_over(joins[:-1, BETA_IN], joins[1:, BETA_OUT])
            if not (pending := again.nonzero()[0].tolist()):
                return True
        return False

    def posteriors(self) -> Posteriors:
        task = self.task
        found = Posteriors(task, self._log_likelihoods(), self.gamma, filtered=self.alpha[1:])
        found.step_log_likelihoods = self.by_step[:, 0]
        found.sources.append(self.smoothed)
        if "predicted" in task.wanted:
            found.predicted = table = self.alpha[:-1] @ np.exp(task.factors.transitions.weights[0])
            table[task.offsets[task.offsets < len(table)]] = np.exp(task.factors.start)
            normalise(False, table.reshape(1, -1), NO_MASSES, False, table, NO_MASSES)
        if "counts" in task.wanted:
            transitions = np.exp(task.factors.transitions.weights[0])
            found.add_counts(self.counts.sum(axis=0) * transitions, None)
        return found

    def smoothed(self, reverse: bool) -> Iterator[Smoothed]:
        if len(self.gamma):
            yield Smoothed(range(len(self.gamma)), False, self.alpha.reshape(1, -1), self.gamma, 0)
            return
        for number in range(len(self.joins))[:: -1 if reverse else 1]:
            steps, joins = self._steps(number * self.span, self.length), self.joins[number]
            gamma = np.empty((len(steps), joins.shape[1]))
            alpha = np.empty((len(steps) + 1, joins.shape[1]))
            alpha[0] = joins[ALPHA_IN]
            self._run(steps, self.length, self.runs, joins, NO_TABLE, gamma, alpha[1:], NO_TABLE)
            yield Smoothed(steps, False, alpha.reshape(1, -1), gamma, steps.start)

    def _log_likelihoods(self) -> Floats:
        if len(self.parts) == 1:
            return self.parts[0]
        sums = np.zeros(len(self.task.offsets) - 1)
        with np.errstate(over="ignore"):
            for number, part in sorted(self.parts.items()):
                sums[self.task.sequences_in(self._steps(number * self.span, self.length))] += part
        return sums.clip(-LARGEST, LARGEST)

    def _steps(self, first: int, length: int) -> range:
        return range(first, min(first + length * LANES, self.task.emissions.steps))

    def _run_block(self, number: int) -> None:
        for join in (number, number + 1):
            if join not in self.guessed:  # two threads may both guess, to the same effect
                self._guess(join)
                self.guessed.add(join)
        if self.failed:
            return
        steps = self._steps(number * self.span, self.length)
        rows = slice(steps.start, steps.stop)
        tables = self.counts[number], self.gamma[rows], self.alpha[1:][rows], self.by_step[rows]
        part = self._run(steps, self.length, self.runs, self.joins[number], *tables)
        if part is None:
            self.failed = True
        else:
            self.parts[number] = part

    def _guess(self, number: int) -> None:
        """Guess the α and β* at a block's first step, from the middle of a short block around it.

        That is made longer until its ends are forgotten within a quarter of its stretches.
        """
        joins, length = np.ones(self.joins.shape[1:]), self.length // 64 | 8
        while not self.failed:
            steps = self._steps(number * self.span - length * LANES // 2, length)
            if self._run(steps, length, LANES // 4 + 1, joins, *[NO_TABLE] * 4) is not None:
                break
            self.failed |= length == self.length
            length = min(4 * length, self.length)
        self.joins[number, ALPHA_IN] = joins[ALPHA_MIDDLE]
        self.joins[number - 1, BETA_IN] = joins[BETA_MIDDLE]

    def _run(
        self, steps: range, length: int, runs: int, joins: Floats, *tables: Floats
    ) -> Floats | None:
        """Run a block into the `tables` of `BlockSums`. None if it is not shown to be exact.

        Else it gives the block's part of the log-likelihood of each sequence that reaches into it.
        """
        may_stop()
        task, firsts = self.task, LANE_NUMBERS * length
        numbers = task.sequences_in(steps)
        offsets = task.offsets[numbers.start : numbers.stop + 1] - steps.start
        weights = UNWEIGHTED
        if task.weights is not None:
            weights = into_lanes(task.step_weights(steps)[:, None], IN_ORDER, firsts, length)
        b = _scores(task.emissions, steps, firsts, length)
        opening = np.zeros(length + 1, np.int64)
        block = Stretches(b, firsts, offsets, opening, weights, self.smooths, runs)
        work = np.empty(work_cells(length, task.factors.n_states))
        sums = BlockSums(np.empty(len(offsets) - 1), *tables)
        exact = sum_stretches(_chain_layout(task.factors), block, joins, work, sums)
        return sums.log_likelihoods if exact else None


def _scores(emissions: EmissionScores, steps: range, firsts: Ints, length: int) -> Floats:
    """`Stretches.b`. A small table of symbols is scaled before its rows are handed to the steps."""
    if emissions.score_lanes is None:
        table, rows = emissions.block(steps.start, steps.stop)
        if len(table) < len(rows) // 4:
            scaled, peaks, _ = scaled_table(table)
            table = np.concatenate((scaled, peaks[:, None]), axis=1)
        return into_lanes(table, rows, firsts, length)
    return scores_in_lanes(emissions, steps, firsts, length)


def _taken_over(guesses: Floats, arrivals: Floats) -> Bools:
    """Put the rows of `arrivals` in place of those `guesses` that differ, and tell which do."""
    differ = ~(abs(guesses - arrivals) <= 4 * TOLERANCE * arrivals).all(axis=1)
    guesses[differ] = arrivals[differ]
    return np.asarray(differ)
