"""Runs `recursion` forward and backward over a batch, in one form, a block of steps at a time.

The forward pass leaves a checkpoint before each block. The backward pass goes through the blocks
from the last, and recomputes each one's α from there. So the memory for it grows only as √T.
A scaled pass that is to give all of γ takes the steps as one block.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from decoders.common.arrays import Bools, Floats, Ints, log
from decoders.common.stopping import may_stop
from decoders.factors.emission_scores import block_steps
from decoders.factors.factors import Factors
from decoders.inference.forward_backward.layout import (
    ScoresLayout,
    SumLayout,
    by_length,
    layout_of,
    scalable,
    scores_of,
)
from decoders.inference.forward_backward.narrow import sum_narrow_paths
from decoders.inference.forward_backward.posteriors import (
    ALL_OF_GAMMA,
    FILTERING,
    SMOOTHING,
    Posteriors,
    SumTask,
)
from decoders.inference.forward_backward.recursion import (
    FRESH,
    LOG_LIKELIHOOD,
    NO_TALLY,
    Recorded,
    Tally,
    new_work,
    sum_paths,
)
from decoders.inference.forward_backward.semiring import NO_MASSES, Masses, new_masses, zero
from decoders.inference.forward_backward.smoothing import Smoothed, count_transitions, normalise
from decoders.inference.split import LARGEST, UNIT
from decoders.simd.memory import aligned, keep_pages, padded

BLOCK_CELLS = 2**19  # of each table, where blocks are there to save memory
NOTHING = np.empty(0)


def lean_span(steps: int, states: int, longest: int) -> int:
    """The steps of a block, such that its tables outweigh the checkpoints of Q·(D + 6) cells."""
    return max(BLOCK_CELLS // states, 4 * math.isqrt(steps * (min(longest, steps) + 6)))


def blocks_for(task: SumTask, logs: bool) -> list[range]:
    factors, steps, states = task.factors, task.emissions.steps, task.factors.n_states
    longest = factors.durations.longest if factors.durations else 0
    if not task.wants(SMOOTHING):
        span = block_steps(states)
    elif (task.wants(ALL_OF_GAMMA) and not logs) or (longest and "entities" in task.wanted):
        span = steps
    else:
        span = lean_span(steps, states, longest)
    span = max(min(span, factors.transitions.span), 1)
    return [range(first, min(first + span, steps)) for first in range(0, steps, span)]


def recur(layout: SumLayout, scores: ScoresLayout, *rest: Any) -> None:
    """`sum_paths`, or its narrow form, on one part of a block after another."""
    kernel = sum_narrow_paths if layout.narrow else sum_paths
    if len(scores.rows) <= layout.span:
        kernel(layout, scores, *rest)
        return
    for low in range(0, len(scores.rows), layout.span)[:: -1 if layout.backward else 1]:
        may_stop()
        kernel(layout, scores._replace(low=low, high=low + layout.span), *rest)


def smooth_chain(
    layout: SumLayout,
    shared: tuple[Any, ...],
    alpha: Masses,
    beta_star: Masses,
    gamma: Floats,
    as_logs: bool = False,
) -> None:
    """Run a chain's β, and fill γ ∝ α · β. `shared` is what `sum_paths` takes in both passes."""
    if layout.narrow:  # that kernel writes γ itself
        tally = Tally(alpha, NOTHING, gamma.reshape(-1), NOTHING)
        recur(layout, *shared, Recorded(leaving=beta_star), tally)
    else:
        beta = new_masses(layout.logs, gamma.size)  # zero for the sequences that are left out
        recur(layout, *shared, Recorded(beta, beta_star), NO_TALLY)
        normalise(layout.logs, alpha, beta, as_logs, gamma, NO_MASSES)


class Pass:
    """What both directions share. A pass runs the `chosen` sequences, or with None all."""

    def __init__(self, task: SumTask, logs: bool, chosen: Bools | None) -> None:
        self.task, self.logs, self.chosen = task, logs, chosen
        self.states = task.factors.n_states
        durations = task.factors.durations
        self.longest = min(durations.longest, task.emissions.steps) if durations else 0
        self.segment_confidence = bool(durations) and "confidence" in task.wanted
        self.work = new_work(logs, self.states, self.longest)

    def table(self, kept: object, rows: int) -> Masses:
        """A table to record, if it is to be `kept`. Sequences that are left out have zeros."""
        if not kept:
            return NO_MASSES
        return new_masses(self.logs, rows * self.states, blank=self.chosen is not None)

    def sequences(self, steps: range) -> tuple[Ints | slice, Ints, Ints]:
        """Those that it runs in these steps: their numbers, and where they begin and end."""
        within, offsets = self.task.sequences_in(steps), self.task.offsets
        numbers = within if self.chosen is None else within.start + self.chosen[within].nonzero()[0]
        return numbers, offsets[:-1][numbers], offsets[1:][numbers]


class ForwardBlock(NamedTuple):
    steps: range
    factors: Factors  # if they differ by step, matrix k leads into step `steps[k]`
    scores: ScoresLayout
    scales: Floats
    recorded: Recorded


class ForwardPass(Pass):
    """α, and each sequence's row of `outcomes`, once it has `run`."""

    def __init__(self, task: SumTask, logs: bool, chosen: Bools | None = None) -> None:
        super().__init__(task, logs, chosen)
        self.blocks = blocks_for(task, logs)
        self.outcomes = FRESH.repeat(len(task.offsets) - 1, axis=0)
        self.filter = Filter(task, logs) if task.wants(FILTERING) else None
        self.scores: ScoresLayout | None = None  # those of the latest block
        self._checkpoints: list[Masses] = []
        self._latest: ForwardBlock | None = None

    def run(self, floor: float = 0.0) -> "ForwardPass":
        """With a `floor` it gives an upper bound, and keeps nothing for a backward pass."""
        smooths = not floor and self.task.wants(SMOOTHING)
        for steps in self.blocks:
            may_stop()
            if smooths and len(self.blocks) > 1:
                self._checkpoints.append(self.work.copy())
            elif smooths:
                keep_pages(3 * len(steps) * (self.states + 1))
            factors, scores = self._inputs(steps)
            if not (self.logs or (scores.usable and scalable(factors))):
                self.outcomes[:] = np.nan  # which passes no check
                break
            keeps = smooths and steps is self.blocks[-1]
            block = self._run_block(steps, factors, scores, floor, self.outcomes, keeps)
            if self.filter:
                self.filter.add(block)
            self._latest = block if keeps else None
        return self

    def block(self, number: int) -> ForwardBlock:
        """A block with the tables that the backward pass needs, recomputed unless it is at hand."""
        steps = self.blocks[number]
        if not (self._latest and self._latest.steps == steps):
            self._latest = None  # so that its memory is free first
            self.work[:] = self._checkpoints[number]
            inputs = self._inputs(steps)
            self._latest = self._run_block(steps, *inputs, 0.0, self.outcomes.copy(), True)
        return self._latest

    def fill(self, found: Posteriors, chosen: Bools | None) -> None:
        """Enter what the pass gives for some of its sequences, or with None for all."""
        log_likelihoods = self.outcomes[:, LOG_LIKELIHOOD]
        np.copyto(found.log_likelihoods, log_likelihoods, where=True if chosen is None else chosen)
        if self.filter:
            self.filter.fill(found)

    def _inputs(self, steps: range) -> tuple[Factors, ScoresLayout]:
        factors, emissions = self.task.factors, self.task.emissions
        if factors.transitions.per_step:
            stop = min(steps.stop + 1, emissions.steps)  # β needs the next block's first matrix
            factors = replace(factors, transitions=factors.transitions.block(steps.start, stop))
        if not (self.scores and self.scores.first == steps.start):
            self.scores = scores_of(emissions, steps, self.logs)
        return factors, self.scores

    def _run_block(
        self,
        steps: range,
        factors: Factors,
        scores: ScoresLayout,
        floor: float,
        outcomes: Floats,
        keeps: bool,
    ) -> ForwardBlock:
        rows, confidence = len(steps), keeps and self.segment_confidence
        needs_alpha = not self.longest or confidence or "counts" in self.task.wanted
        recorded = Recorded(
            entering=self.table(keeps and self.longest, rows),
            leaving=self.table(keeps and needs_alpha, rows + 1),
            running=self.table(self.filter, rows),
            emitted=self.table(self.filter or confidence, rows),
        )
        numbers, begins, ends = self.sequences(steps)
        scales, own = np.empty(rows), outcomes[numbers]
        layout = layout_of(factors, self.logs, False)
        recur(layout, scores, begins, ends, self.work, floor, scales, own, recorded, NO_TALLY)
        outcomes[numbers] = own
        return ForwardBlock(steps, factors, scores, scales, recorded)


class Filter:
    """What follows from α alone: `predicted` is α before b[t], and `filtered` is α after it."""

    def __init__(self, task: SumTask, logs: bool) -> None:
        steps, states = task.emissions.steps, task.factors.n_states
        self.offsets, self.logs = task.offsets, logs
        self.filtered = np.empty((steps, states))
        self.predicted = np.empty((steps * ("predicted" in task.wanted), states))
        self.totals = new_masses(logs, steps)  # Σ_j α[t][j]
        self.scales, self.peaks = np.empty(steps), np.zeros(steps)

    def add(self, block: ForwardBlock) -> None:
        logs, (_, _, running, emitted) = self.logs, block.recorded
        steps = slice(block.steps.start, block.steps.stop)
        totals = new_masses(logs, len(block.steps))
        normalise(logs, running, emitted, False, self.filtered[steps], totals)
        normalise(logs, running, NO_MASSES, False, self.predicted[steps], NO_MASSES)
        self.totals[:, steps], self.scales[steps] = totals, block.scales
        if not logs:
            self.peaks[steps] = block.scores.peaks[block.scores.rows]

    def growth(self) -> Floats:
        """log (Σ α[t] / Σ α[t-1]) without the scales. Add `peaks` for log p(step t | earlier)."""
        totals = self.totals if self.logs else log(self.totals)
        before = np.roll(totals, 1, axis=1)
        before[:, self.offsets[self.offsets < totals.shape[1]]] = 0.0
        with np.errstate(invalid="ignore", over="ignore"):  # where no path is left
            ordinary, *huge = totals - before
            if not self.logs:
                return np.asarray(ordinary - np.log(self.scales))
            return np.asarray((huge[0] * UNIT - self.scales) + huge[1] * UNIT + ordinary)

    def fill(self, found: Posteriors) -> None:
        found.filtered, found.predicted = self.filtered, self.predicted
        lost = (~found.possible).repeat(np.diff(self.offsets)).nonzero()[0]
        self.filtered[lost] = self.predicted[lost[: len(self.predicted)]] = 0.0
        if "step_log_likelihoods" in found.task.wanted:
            found.step_log_likelihoods = self.growth() + self.peaks
            found.step_log_likelihoods[lost] = 0.0


class BackwardPass(Pass):
    """β and γ for the `chosen` sequences among those of a forward pass. Each must have a path."""

    def __init__(self, forward: ForwardPass, chosen: Bools | None) -> None:
        super().__init__(forward.task, forward.logs, chosen)
        self.forward = forward
        self.as_logs = "log_marginals" in self.task.wanted
        # For each block but the last: the work, and the rows of γ that later blocks have begun.
        self._checkpoints: dict[int, tuple[Masses, Floats]] = {}

    def fill(self, found: Posteriors) -> None:
        """Add the pass's part of what is wanted."""
        task, whole = self.task, len(self.forward.blocks) == 1
        if not task.wants(ALL_OF_GAMMA):
            found.sources.append(self.blocks)
            return
        counts = _no_counts(task.factors) if "counts" in task.wanted else None
        keeps = "xi" in task.wanted or ("confidence" in task.wanted and whole)
        kept, gamma = [], np.empty((0 if whole else task.emissions.steps, self.states))
        for number in reversed(range(len(self.forward.blocks))):
            block = self._smooth(number, counts)
            kept += [block] if keeps else []
            if whole:
                gamma = block.gamma
            else:
                gamma[block.gamma_first :][: len(block.gamma)] = block.gamma
        if keeps:
            found.sources.append(lambda reverse: kept if reverse else kept[::-1])
        elif "confidence" in task.wanted:
            found.sources.append(self.blocks)
        if self.as_logs:
            found.log_marginals = gamma
        else:
            found.marginals = gamma if found.marginals is None else found.marginals + gamma
        if counts:
            found.add_counts(counts[0], counts[1] if task.factors.durations else None)

    def blocks(self, reverse: bool) -> Iterator[Smoothed]:
        numbers = range(len(self.forward.blocks))
        if not (reverse or self._checkpoints):  # then a first run has to leave the checkpoints
            for number in numbers[:0:-1]:
                self._smooth(number)
        return map(self._smooth, numbers[::-1] if reverse else numbers)

    def arguments(self, block: ForwardBlock) -> tuple[Any, ...]:
        """Those of `sum_paths` for a block, from `scores` to `outcomes`."""
        numbers, begins, ends = self.sequences(block.steps)
        outcomes = self.forward.outcomes[numbers]
        return block.scores, begins, ends, self.work, 0.0, block.scales, outcomes

    def _smooth(self, number: int, counts: tuple[Floats, Floats] | None = None) -> Smoothed:
        """Run a block, and add to the `counts` of transitions and of durations."""
        may_stop()
        block, begun = self.forward.block(number), NOTHING
        alpha_star, alpha, _, emitted = block.recorded
        steps = block.steps
        if number in self._checkpoints:
            self.work[:], begun = self._checkpoints[number]
        layout = layout_of(block.factors, self.logs, True)
        beta_star = self.table(counts or self.segment_confidence, len(steps))
        if self.longest:
            beta = self.table(self.segment_confidence, len(steps))
            first, gamma, begun = self._tally(
                layout, block, Recorded(beta, beta_star), begun, counts
            )
            tables = alpha_star, beta, beta_star, emitted
            smoothed = Smoothed(steps, self.logs, alpha, gamma, first, *tables)
        else:
            gamma = (np.empty if self.chosen is None else np.zeros)((len(steps), self.states))
            smooth_chain(layout, self.arguments(block), alpha, beta_star, gamma, self.as_logs)
            smoothed = Smoothed(steps, self.logs, alpha, gamma, steps.start)
        if number:
            self._checkpoints[number - 1] = self.work.copy(), begun
        if counts:
            weights = self.task.step_weights(steps)
            counts[0][:] += count_transitions(
                smoothed, self.task.factors.transitions, beta_star, weights
            )
        return smoothed

    def _tally(
        self,
        layout: SumLayout,
        block: ForwardBlock,
        recorded: Recorded,
        begun: Floats,
        counts: tuple[Floats, Floats] | None,
    ) -> tuple[int, Floats, Floats]:
        """The first step and rows of γ that this block completes, and the rows that it begins."""
        task, first, rows = self.task, block.steps.start, len(block.steps)
        size = padded(self.states)
        reach = self.longest - 1  # of a segment, past its first step
        masses = aligned((rows + reach) * size, zero(self.logs))
        masses[rows * size :][: len(begun)] = begun
        lengths = aligned(len(layout.durations), 0.0) if counts else NOTHING
        weights = np.ones(len(task.offsets) - 1) if task.weights is None else task.weights
        numbers = self.sequences(block.steps)[0]
        tally = Tally(block.recorded.entering, weights[numbers], masses, lengths)
        recur(layout, *self.arguments(block), recorded, tally)
        if counts:
            counts[1][:] += by_length(layout, lengths)

        skipped = reach if first else 0
        done = masses.reshape(-1, size)[skipped : task.emissions.steps - first]
        if self.as_logs:
            gamma = done[:, : self.states].copy()
        else:
            if self.logs:
                done = np.exp(done - done.max(axis=1, keepdims=True, initial=-LARGEST))
            gamma = np.empty((len(done), self.states))
            normalise(False, done.reshape(1, -1), NO_MASSES, False, gamma, NO_MASSES)
        return first + skipped, gamma, masses[: reach * size].copy()


def _no_counts(factors: Factors) -> tuple[Floats, Floats]:
    arcs = np.broadcast(factors.transitions.sources, factors.transitions.targets)
    lengths = factors.durations.tables.shape if factors.durations else 0
    return np.zeros(arcs.shape), np.zeros(lengths)
