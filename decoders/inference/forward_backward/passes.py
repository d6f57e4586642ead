"""Runs `recursion` forward and backward over a batch, in one form, a block of steps at a time.

The forward pass leaves a checkpoint before each block. The backward pass goes through the blocks
from the last, and recomputes each one's α from there. So memory need not grow with the steps.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from decoders.common.arrays import Bools, Floats, Ints, log
from decoders.common.stopping import may_stop
from decoders.factors.emission_scores import EmissionScores, block_steps
from decoders.factors.factors import Factors
from decoders.inference.forward_backward.layout import (
    ScoresLayout,
    SumLayout,
    by_length,
    layout_of,
    scalable,
    scores_of,
)
from decoders.inference.forward_backward.narrow import is_narrow, sum_narrow_paths
from decoders.inference.forward_backward.posteriors import FILTERING, SMOOTHING, Sums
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
from decoders.inference.forward_backward.smoothing import (
    Smoothed,
    add_xi,
    count_transitions,
    normalise,
)
from decoders.inference.split import HUGE, UNIT
from decoders.simd.memory import aligned, padded

BLOCK_CELLS = 2**19  # of each table, where blocks are there to save memory
PART_OPERATIONS = 2**28  # some tens of milliseconds
NOTHING = np.empty(0)


def blocks_for(sums: Sums, logs: bool) -> list[range]:
    factors, steps, states = sums.factors, sums.emissions.steps, sums.factors.n_states
    longest = factors.durations.longest if factors.durations else 0
    if not (sums.wants(SMOOTHING) or "confidence" in sums.wanted):
        span = block_steps(states)
    elif (sums.wants(SMOOTHING) and not logs) or (longest and "entities" in sums.wanted):
        span = steps
    else:  # a checkpoint has about Q·(D + 6) cells
        span = max(BLOCK_CELLS // states, 4 * math.isqrt(steps * (min(longest, steps) + 6)))
    span = max(min(span, factors.transitions.span), 1)
    return [range(first, min(first + span, steps)) for first in range(0, steps, span)]


def _run_in_parts(layout: SumLayout, scores: ScoresLayout, *arguments: Any) -> None:
    """Run the kernel that suits the layout over a block. The work may stop between its parts."""
    kernel, rows = sum_narrow_paths if is_narrow(layout) else sum_paths, len(scores.rows)
    each = layout.strips.per_step or len(layout.strips.weights)
    span = PART_OPERATIONS // ((each + len(layout.durations) + 256) * (1 + 15 * layout.logs)) + 1
    for low in range(0, rows, span)[:: -1 if layout.backward else 1]:
        may_stop()
        kernel(
            layout,
            scores if span >= rows else scores._replace(low=low, high=low + span),
            *arguments,
        )


class ForwardBlock(NamedTuple):
    steps: range
    factors: Factors  # if they differ by step, matrix k leads into step `steps[k]`
    scores: ScoresLayout
    scales: Floats
    recorded: Recorded


class ForwardPass:
    """α for the `chosen` sequences, by default all. With a `floor`, it is an upper bound.

    `scores` are those of an earlier pass, where all steps are one block.
    """

    def __init__(
        self,
        sums: Sums,
        logs: bool,
        chosen: Bools | None = None,
        floor: float = 0.0,
        scores: ScoresLayout | None = None,
    ) -> None:
        self.sums, self.logs, self.floor = sums, logs, floor
        self.blocks, self.states = blocks_for(sums, logs), sums.factors.n_states
        self.chosen, self.scores = chosen, scores
        self.outcomes = FRESH.repeat(len(sums.offsets) - 1, axis=0)
        self.filter = Filter(sums, logs) if sums.wants(FILTERING) else None
        self._work, self._checkpoints = self.new_work(), []
        self._latest: ForwardBlock | None = None
        smooths = not floor and (sums.wants(SMOOTHING) or "confidence" in sums.wanted)
        for steps in self.blocks:
            if smooths and len(self.blocks) > 1:
                self._checkpoints.append(self._work.copy())
            factors, scores = (
                self._factors(steps),
                self.scores or scores_of(sums.emissions, steps, logs),
            )
            self.scores = scores if len(self.blocks) == 1 else None
            # A huge peak above 0 could cancel one below it, and take the likelihood's digits along.
            if not (logs or (scalable(factors) and scores.peaks.max() <= HUGE)):
                self.outcomes[:] = np.nan  # which passes no check
                return
            last = smooths and steps is self.blocks[-1]
            block = self._run(factors, scores, self.outcomes, last, self.filter is not None)
            if self.filter:
                self.filter.add(block)
            self._latest = block if last else None

    def block(self, number: int) -> ForwardBlock:
        """A block with the tables that the backward pass needs, recomputed unless it is at hand."""
        steps = self.blocks[number]
        if not (self._latest and self._latest.steps == steps):
            self._latest, self._work[:] = None, self._checkpoints[number]
            scores, outcomes = (
                scores_of(self.sums.emissions, steps, self.logs),
                self.outcomes.copy(),
            )
            self._latest = self._run(self._factors(steps), scores, outcomes, True, False)
        return self._latest

    def new_work(self) -> Masses:
        durations = self.sums.factors.durations
        longest = min(durations.longest, self.sums.emissions.steps) if durations else 0
        return new_work(self.logs, self.states, longest)

    def new_table(self, kept: object, rows: int, chosen: Bools | None) -> Masses:
        blank = chosen is not None
        return new_masses(self.logs, rows * self.states, blank=blank) if kept else NO_MASSES

    def sequences(self, steps: range, chosen: Bools | None) -> tuple[Ints, Ints, Ints | slice]:
        """The begins, ends and numbers of the chosen sequences that reach into a block."""
        offsets = self.sums.offsets
        numbers: Ints | slice = slice(None)
        if len(self.blocks) > 1:
            low, high = offsets.searchsorted((steps.start, steps.stop - 1), "right")
            numbers = slice(low - 1, high)
        if chosen is not None:
            numbers = np.arange(len(chosen))[numbers][chosen[numbers]]
        return offsets[:-1][numbers], offsets[1:][numbers], numbers

    def _factors(self, steps: range) -> Factors:
        factors = self.sums.factors
        if not factors.transitions.per_step:
            return factors
        stop = min(steps.stop + 1, self.sums.emissions.steps)  # β needs the next block's first
        return replace(factors, transitions=factors.transitions.block(steps.start, stop))

    def _run(
        self, factors: Factors, scores: ScoresLayout, outcomes: Floats, smooths: bool, filters: bool
    ) -> ForwardBlock:
        wanted, chain, rows = self.sums.wanted, factors.durations is None, len(scores.rows)
        steps, scales = range(scores.first, scores.first + rows), np.empty(rows)
        spans = smooths and not chain and "confidence" in wanted
        recorded = Recorded(
            self.new_table(smooths and not chain, rows, self.chosen),
            self.new_table(
                smooths and (chain or spans or "counts" in wanted), rows + 1, self.chosen
            ),
            self.new_table(filters, rows, self.chosen),
            self.new_table(filters or spans, rows, self.chosen),
        )
        begins, ends, numbers = self.sequences(steps, self.chosen)
        own, layout = outcomes[numbers], layout_of(factors, self.logs, False)
        _run_in_parts(
            layout, scores, begins, ends, self.floor, self._work, scales, own, recorded, NO_TALLY
        )
        outcomes[numbers] = own
        return ForwardBlock(steps, factors, scores, scales, recorded)


class Filter:
    """What follows from α alone: `predicted` is α before b[t], and `filtered` is α after it."""

    def __init__(self, sums: Sums, logs: bool) -> None:
        steps, states = sums.emissions.steps, sums.factors.n_states
        self.offsets, self.logs = sums.offsets, logs
        self.filtered = np.empty((steps, states))
        self.predicted = np.empty((steps * ("predicted" in sums.wanted), states))
        self.totals = new_masses(logs, steps)  # Σ_j α[t][j]
        self.scales, self.peaks = np.empty(steps), np.zeros(steps)

    def add(self, block: ForwardBlock) -> None:
        logs, (_, _, running, emitted) = self.logs, block.recorded
        steps, totals = (
            slice(block.steps.start, block.steps.stop),
            new_masses(logs, len(block.steps)),
        )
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


class BackwardPass:
    """β and γ for the `chosen` sequences among those of a forward pass. Each must have a path."""

    def __init__(self, forward: ForwardPass, chosen: Bools | None) -> None:
        self.forward, self.chosen, self.sums, self.logs = (
            forward,
            chosen,
            forward.sums,
            forward.logs,
        )
        self._work = forward.new_work()
        # For each block but the last: the work, and the part of γ that later blocks have begun.
        self._checkpoints: dict[int, tuple[Masses, Floats]] = {}
        if "counts" in self.sums.wanted:
            transitions, durations = self.sums.factors.transitions, self.sums.factors.durations
            self.transition_counts = np.zeros(
                np.broadcast(transitions.sources, transitions.targets).shape
            )
            self.duration_counts = None if durations is None else np.zeros(durations.tables.shape)

    def blocks(self, reverse: bool, count: bool = False) -> Iterator[Smoothed]:
        """With `count`, the expected counts are added up on the way."""
        numbers = range(len(self.forward.blocks))
        for number in numbers[:0:-1] if not reverse else ():
            if number - 1 not in self._checkpoints:
                self._smooth(number, False)
        return (self._smooth(number, count) for number in (numbers[::-1] if reverse else numbers))

    def run(self, block: ForwardBlock, recorded: Recorded, tally: Tally = NO_TALLY) -> None:
        begins, ends, numbers = self.forward.sequences(block.steps, self.chosen)
        if len(tally.weights):
            tally = tally._replace(weights=tally.weights[numbers])
        layout, outcomes = layout_of(block.factors, self.logs, True), self.forward.outcomes[numbers]
        _run_in_parts(
            layout, block.scores, begins, ends, 0.0, self._work, block.scales, outcomes, recorded,
            tally,
        )  # fmt: skip

    def _smooth(self, number: int, count: bool) -> Smoothed:
        sums, logs, block = self.sums, self.logs, self.forward.block(number)
        rows, chain = len(block.steps), sums.factors.durations is None
        spans = not chain and "confidence" in sums.wanted
        begun = NOTHING
        if number in self._checkpoints:
            self._work[:], begun = self._checkpoints[number]
        narrow = is_narrow(layout_of(block.factors, logs, True))  # that kernel makes γ itself
        beta = self.forward.new_table((chain and not narrow) or spans, rows, self.chosen)
        beta_star = self.forward.new_table(count or spans, rows, self.chosen)
        alpha_star, alpha, _, emitted = block.recorded
        if chain:
            first, gamma = block.steps.start, np.zeros((rows, self.forward.states))
            tally = Tally(alpha, NOTHING, gamma.reshape(-1), NOTHING) if narrow else NO_TALLY
            self.run(block, Recorded(beta, beta_star), tally)
            if not narrow:
                normalise(logs, alpha, beta, "log_marginals" in sums.wanted, gamma, NO_MASSES)
            smoothed = Smoothed(block.steps, logs, alpha, gamma, first)
        else:
            first, gamma, begun = self._tally(block, Recorded(beta, beta_star), begun, count)
            tables = (alpha_star, beta, beta_star, emitted) if spans else ()
            smoothed = Smoothed(block.steps, logs, alpha, gamma, first, *tables)
        if number:
            self._checkpoints[number - 1] = self._work.copy(), begun
        if count:
            self.transition_counts += self._count(smoothed, beta_star)
        return smoothed

    def _tally(
        self, block: ForwardBlock, recorded: Recorded, begun: Floats, count: bool
    ) -> tuple[int, Floats, Floats]:
        """The first step and rows of γ that this block completes, and the rows that it begins."""
        sums, logs, states, rows = self.sums, self.logs, self.forward.states, len(block.steps)
        layout, size = layout_of(block.factors, logs, True), padded(states)
        reach = min(layout.longest, sums.emissions.steps) - 1  # of a segment, past its first step
        masses = aligned((rows + reach) * size, zero(logs))
        masses[rows * size :][: len(begun)] = begun
        counts = aligned(len(layout.durations), 0.0) if count else NOTHING
        weights = np.ones(len(sums.offsets) - 1) if sums.weights is None else sums.weights
        self.run(block, recorded, Tally(block.recorded.entering, weights, masses, counts))
        if count and self.duration_counts is not None:
            self.duration_counts += by_length(layout, counts)

        skipped = reach if block.steps.start else 0
        done = masses.reshape(-1, size)[skipped : sums.emissions.steps - block.steps.start, :states]
        if logs and "log_marginals" not in sums.wanted:
            done = np.exp(done - done.max(axis=1, keepdims=True, initial=-(UNIT**15)))
        gamma = done.copy()
        if "log_marginals" not in sums.wanted:
            normalise(False, gamma.reshape(1, -1), NO_MASSES, False, gamma, NO_MASSES)
        return block.steps.start + skipped, gamma, masses[: reach * size].copy()

    def _count(self, block: Smoothed, beta_star: Masses) -> Floats:
        transitions, steps = self.sums.factors.transitions, block.steps
        weights = step_weights(self.sums, steps)
        if not transitions.per_step:
            return count_transitions(self.logs, transitions, block.alpha, beta_star, weights)
        xi = np.zeros((len(steps), self.forward.states, self.forward.states))
        add_xi(block, transitions, steps, xi)
        return np.asarray(np.einsum("t,tij->ij", weights, xi))


def step_weights(sums: Sums, steps: range) -> Floats:
    """The weight of the transition into each step: its sequence's, or 0 at a first step."""
    low, high = sums.offsets.searchsorted((steps.start, steps.stop - 1), "right")
    bounds = sums.offsets[low - 1 : high + 1] - steps.start
    own = np.ones(high - low + 1) if sums.weights is None else sums.weights[low - 1 : high]
    weights = own.repeat(np.diff(bounds.clip(0, len(steps))))
    weights[bounds[:-1][bounds[:-1] >= 0]] = 0.0
    return weights


def log_betas(
    factors: Factors, emissions: EmissionScores
) -> tuple[Floats, Masses, Masses, Floats] | None:
    """For one sequence, in log space: γ at step 0, all of β and β*, and the scales of the steps.

    None if it has no path.
    """
    steps, states = emissions.steps, factors.n_states
    forward = ForwardPass(Sums(factors, emissions, np.array((0, steps)), ["confidence"]), True)
    if forward.outcomes[0, LOG_LIKELIHOOD] == -np.inf:
        return None
    backward, scales, first = BackwardPass(forward, None), np.empty(steps), np.empty((1, states))
    beta, beta_star = (new_masses(True, steps * states) for _ in range(2))
    for number in reversed(range(len(forward.blocks))):
        block = forward.block(number)
        rows = slice(block.steps.start, block.steps.stop)
        recorded = Recorded(*(new_masses(True, len(block.steps) * states) for _ in range(2)))
        backward.run(block, recorded)
        cells, scales[rows] = slice(rows.start * states, rows.stop * states), block.scales
        beta[:, cells], beta_star[:, cells] = recorded[:2]
    alpha, beta_first = block.recorded.leaving[:, states : 2 * states], beta[:, :states]
    if factors.durations:
        alpha, beta_first = block.recorded.entering[:, :states], beta_star[:, :states]
    normalise(True, alpha.copy(), beta_first.copy(), True, first, NO_MASSES)
    return first[0], beta, beta_star, scales
