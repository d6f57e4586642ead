"""Forward-backward for a dense chain, with a stretch of time in each vector lane.

So the lanes are full however few the states are, and with many states a step is a product of two
matrices. `lockstep` runs one block of `LANES` stretches. This file cuts a batch into such blocks,
which may go to several cores, and joins them: each starts from a guess at its neighbours' α and β*,
and is run again if they arrive elsewhere. All bounds depend on T and Q alone.

Where the chain does not forget its start, or might underflow, `passes` takes over.
"""

from collections.abc import Iterator

import numpy as np

from decoders.common.arrays import Bools, Floats
from decoders.common.memo import derived
from decoders.common.stopping import may_stop
from decoders.common.threads import spread
from decoders.factors.factors import Factors
from decoders.factors.transitions import DenseTransitions
from decoders.inference.forward_backward.layout import scalable
from decoders.inference.forward_backward.lockstep import (
    ALPHA_IN,
    ALPHA_MIDDLE,
    ALPHA_OUT,
    BETA_IN,
    BETA_MIDDLE,
    BETA_OUT,
    NO_TABLE,
    TOGETHER,
    TOLERANCE,
    LockstepLayout,
    StepTables,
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
from decoders.inference.stretches import scores_in_lanes, stretch_length
from decoders.simd.vector import LANES

CELLS = 2**17  # of a block, unless it then has fewer than `FEWEST_STEPS`
FEWEST_STEPS = 2**11
SHORT = 256  # steps, below which only the states of one panel are quicker here
MOST_STATES = 1024  # with more, a block would take too long to stop in time
THREADED_BLOCKS = 4  # fewer do not repay the start of threads
REPAIRS = 2  # how often blocks are run again before `passes` takes over
KEEP_ALPHA: frozenset[Output] = frozenset({"filtered", "predicted", "xi"})
NOTHING, LANE_NUMBERS = np.empty(0), np.arange(LANES)


def in_stretches(task: SumTask, threads: int | None) -> Posteriors | None:
    """None where `passes` has to do the work, or would be quicker."""
    steps, states = task.emissions.steps, task.factors.n_states
    if not (steps and _suits(task.factors)) or "log_marginals" in task.wanted:
        return None
    length = _length(steps, states)
    # With `LANES` runs a block is exact, whatever the chain. Each costs more with more states.
    runs = min(max(1024 // states**2, 2), LANES if length * LANES >= steps else 6)
    if steps < SHORT and states <= LANES:
        runs = LANES
    elif steps < SHORT or runs * length < min(steps // (len(task.offsets) - 1), 128):
        return None
    run = StretchRun(task, length, runs)
    return run.posteriors() if run.settle(threads) else None


def workspace(steps: int, states: int) -> int:
    """The most cells that a thread takes for a block: its scores and the kernel's own, twice."""
    if not steps or states > (MOST_STATES if steps >= SHORT else LANES):
        return 0
    length = _length(steps, states)
    return 2 * (work_cells(length, states) + (length + 1) * LANES * (states + 1))


def _length(steps: int, states: int) -> int:
    """That of the stretches, in blocks that are all about as long."""
    cells = 2 * CELLS if steps * states >= 16 * CELLS else CELLS  # threads then share less Python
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
        self.task, self.length, self.runs, self.failed = task, length, runs, False
        steps, states, wanted = task.emissions.steps, task.factors.n_states, task.wanted
        self.smooths, self.span, confidence = (
            task.wants(SMOOTHING),
            length * LANES,
            "confidence" in wanted,
        )
        # For confidence alone, long tables are not kept: `smoothed` runs each block again.
        gamma = task.wants(ALL_OF_GAMMA) or (confidence and steps * states <= BLOCK_CELLS)
        alpha = task.wants(KEEP_ALPHA) or (gamma and confidence)
        self.alpha = np.empty((steps + 1, states)) if alpha else NO_TABLE  # from step -1 on
        self.tables = StepTables(
            np.empty((steps, states)) if gamma else NO_TABLE,
            self.alpha[1:] if alpha else NO_TABLE,
            np.empty((steps, 1)) if "step_log_likelihoods" in wanted else NO_TABLE,
        )
        blocks = -(-steps // self.span)
        self.joins = np.ones((blocks, 6, states))
        self.counts = np.empty((blocks, states * ("counts" in wanted), states))
        self.parts: list[tuple[slice, Floats]] = [(slice(0), NOTHING)] * blocks
        self.guessed = {0, blocks}

    def settle(self, threads: int | None) -> bool:
        """Run the blocks until each starts where its neighbours end. Returns whether they do."""
        joins = self.joins
        if len(joins) == 1:
            self._run_block(0)
            return not self.failed
        pending = list(range(len(joins)))
        for _ in range(1 + REPAIRS):
            spread(self._run_block, pending, threads if len(pending) >= THREADED_BLOCKS else 1)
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
        task, log_likelihoods = self.task, self.parts[0][1]
        if len(self.parts) > 1:
            log_likelihoods = np.zeros(len(task.offsets) - 1)
            with np.errstate(over="ignore"):
                for numbers, part in self.parts:
                    log_likelihoods[numbers] += part
            log_likelihoods = log_likelihoods.clip(-LARGEST, LARGEST)
        gamma, filtered, steps = self.tables
        found = Posteriors(task, log_likelihoods, gamma, filtered=filtered)
        found.sources.append(self.smoothed)
        if len(filtered):
            self.alpha[0] = 0.0
        if "predicted" in task.wanted:
            found.predicted = table = self.alpha[:-1] @ np.exp(task.factors.transitions.weights[0])
            table[task.offsets[task.offsets < len(table)]] = np.exp(task.factors.start)
            normalise(False, table.reshape(1, -1), NO_MASSES, False, table, NO_MASSES)
        if len(steps):
            found.step_log_likelihoods = steps[:, 0]
        if "counts" in task.wanted:
            found.add_counts(
                self.counts.sum(axis=0) * np.exp(task.factors.transitions.weights[0]), None
            )
        return found

    def smoothed(self, reverse: bool) -> Iterator[Smoothed]:
        steps, states = self.task.emissions.steps, self.task.factors.n_states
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

        That is made longer until its ends are forgotten within a quarter of its stretches.
        """
        joins, length = np.ones(self.joins.shape[1:]), self.length // 64 | 8
        while not self.failed:
            first = number * self.span - length * LANES // 2
            if self._run(first, length, LANES // 4 + 1, joins, NO_TABLE, StepTables()):
                break
            self.failed |= length == self.length
            length = min(4 * length, self.length)
        self.joins[number, ALPHA_IN] = joins[ALPHA_MIDDLE]
        self.joins[number - 1, BETA_IN] = joins[BETA_MIDDLE]

    def _run_block(self, number: int) -> None:
        first, tables = number * self.span, self.tables
        if len(self.parts) > 1:
            for join in (number, number + 1):
                if join not in self.guessed:  # two threads may both guess, to the same effect
                    self._guess(join)
                    self.guessed.add(join)
            if self.failed:
                return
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
        tables: StepTables,
    ) -> tuple[slice, Floats] | None:
        """Run a block. None if it is not shown to be exact.

        Else gives the numbers of its sequences, and its part of each one's log-likelihood.
        """
        may_stop()
        factors, emissions, offsets, _, weights = self.task
        steps, firsts = (
            range(first, min(first + length * LANES, emissions.steps)),
            LANE_NUMBERS * length,
        )
        numbers = self.task.sequences_in(steps)
        offsets = offsets[numbers.start : numbers.stop + 1]
        weights = NOTHING if weights is None else weights[numbers]
        block = Stretches(first, firsts, length, offsets, weights, self.smooths, runs)
        chain, b = _chain_layout(factors), scores_in_lanes(emissions, steps, firsts, length)
        # The allocator keeps freed memory up to twice the largest array. With room to spare in this
        # one, the next call need not fault in the scores and γ again, which would double its time.
        work = np.empty(work_cells(length, factors.n_states) * (1 + self.smooths))
        part = np.empty(len(offsets) - 1)
        exact = sum_stretches(chain, block, b, work, joins, part, counts, tables)
        return (numbers, part) if exact else None


def _taken_over(guesses: Floats, arrivals: Floats) -> Bools:
    """Put the rows of `arrivals` in place of those `guesses` that differ, and tell which do."""
    differ = (abs(guesses - arrivals) > 4 * TOLERANCE * arrivals).any(axis=1)
    guesses[differ] = arrivals[differ]
    return np.asarray(differ)
