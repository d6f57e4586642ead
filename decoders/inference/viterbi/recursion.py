"""The Viterbi recursion, for chains and semi-Markov models, and for one sequence or many.

With a the transitions, b the emission scores and d the durations, all as logarithms:

    δ*[0][j] = start[j]
    δ*[t][j] = max over i of δ[t-1][i] + a[i][j]                      j is entered at step t
    δ[t][j]  = δ*[t][j] + b[t][j]                                     in a chain
    δ[t][j]  = max over l of δ*[t-l+1][j] + b[t-l+1…t][j] + d[j][l]   if semi-Markov

The i and the l that give these maximums are the backpointers, ψ.

The lanes of a vector hold neighbouring states. Sequences lie end to end, and sequence n has the
steps from `offsets[n]` up to `offsets[n + 1]`. The kernel runs one block of steps, and traces each
sequence that ends in it. δ is kept near 0 by the shifts that `outliers.py` describes.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from decoders.common.arrays import Floats, Ints
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.inference.blocks import blocks
from decoders.inference.outliers import (
    Parts,
    Taken,
    is_centred_before,
    may_have_levels,
    put_score,
    row_level,
    sure_score,
)
from decoders.inference.split import HUGE, UNIT, Split
from decoders.inference.strips import MARGIN
from decoders.inference.viterbi.backpointers import (
    LONG,
    Backpointers,
    new_backpointers,
    record,
    trace,
)
from decoders.inference.viterbi.layout import Steps, ViterbiLayout, layout_of
from decoders.inference.viterbi.max_step import max_step
from decoders.inference.viterbi.narrow import narrow_steps
from decoders.inference.viterbi.pruning import PRUNED_FROM, pruned_max_step
from decoders.inference.viterbi.semi_markov import best_lengths, centre_rings, ring_cells
from decoders.simd.jit import (
    Floats1,
    Floats2,
    Ints1,
    OutFloats1,
    OutFloats3,
    OutInts1,
    inline,
    kernel,
)
from decoders.simd.lanes import (
    item,
    largest,
    load,
    load_some,
    maximum,
    splat,
    store,
    store_some,
    where,
)
from decoders.simd.memory import first_aligned, padded
from decoders.simd.vector import LANES

NO_INTS, NO_SCORES = np.empty(0, LONG), np.empty((0, 0, 0))
SPARE, RINGS = 2, 4  # parts of `work`, after δ of even steps and δ of odd steps


class Workspace(NamedTuple):
    """What the kernel writes. Tables that are not wanted are empty."""

    work: OutFloats1  # δ twice, two spare vectors and the rings; all -inf before the first call
    slots: int  # in each ring
    notes: OutInts1  # scratch for pruning, then a count for each panel's ring
    backpointers: Backpointers
    trellis: OutFloats3  # 1×T×Q: δ
    shifts: OutFloats3  # 3×T×1, with the trellis: what each step took out
    path: OutInts1
    segmentation: OutInts1
    scores: OutFloats1  # each sequence's best, or NaN if it needs `Split` scores


class Sweep:
    """One run of the recursion over `steps` steps, and the parts of its `Workspace`.

    A sequence that is resumed begins before step 0, and one that goes on ends after the last.
    """

    def __init__(self, factors: Factors, steps: int, offsets: Ints, trellis: bool = False) -> None:
        self.factors, self.offsets = factors, offsets
        states, durations = factors.n_states, factors.durations
        self.slots = max(min(durations.longest, steps - offsets.item(0)), 1) if durations else 1
        rings = ring_cells(states, self.slots) if durations else 0
        self.work = np.empty(8 + MARGIN + RINGS * (padded(states) + MARGIN) + rings)
        self.work.fill(-np.inf)
        self.notes = np.empty(2 * states, LONG) if durations or states >= PRUNED_FROM else NO_INTS
        self.backpointers = new_backpointers(factors, steps)
        self.trellis = np.empty((1, steps, states)) if trellis else NO_SCORES
        self.shifts = np.zeros((3, steps, 1)) if trellis else NO_SCORES
        self.path = np.empty(steps, LONG)
        self.segmentation = np.empty(steps, LONG) if durations else NO_INTS
        self.scores = np.zeros(len(offsets) - 1)
        self.taken: Parts = 0.0, 0.0, 0.0  # the sum of the shifts in the last sequence so far

    def run(self, emissions: EmissionScores, steps: range, at: int = 0) -> None:
        """The first of these steps of `emissions` is step `at` here."""
        for first, factors, table, rows in blocks(self.factors, emissions, steps):
            self.run_block(layout_of(factors), table, rows, at + first - steps.start)

    def run_block(self, layout: ViterbiLayout, table: Floats, rows: Ints, first: int) -> None:
        space: Any = (  # a plain tuple is quicker to make than a `Workspace`
            self.work, self.slots, self.notes, self.backpointers, self.trellis, self.shifts,
            self.path, self.segmentation, self.scores,
        )  # fmt: skip
        centres, levels, _ = self.taken
        self.taken = recursion(layout, table, rows, first, self.offsets, space, centres, levels)


@kernel
def recursion(
    layout: ViterbiLayout,
    table: Floats2,
    rows: Ints1,
    first: int,
    offsets: Ints1,
    space: Workspace,
    centres: float,
    levels: float,
) -> Parts:
    """Run the steps from `first` on, for which b is `table[rows]`, and add up their shifts."""
    work, backpointers, states = space.work, space.backpointers, len(layout.start)
    stop, panels = first + len(rows), len(layout.strips.panels)
    large = may_have_levels(table, len(rows))
    for panel in range(panels if layout.durations.longest else 0):
        space.notes[panel - panels] = space.slots

    # With a large factor, NaN makes `sure_score` ask for a run on `Split` scores.
    taken = centres, levels if layout.modest else math.nan
    for sequence in range(len(offsets) - 1):
        begin, end = item(offsets, sequence), item(offsets, sequence + 1)
        if end <= max(first, begin):
            continue
        steps = Steps(max(first, begin), min(stop, end), begin, end, first, table, rows, large)
        if steps.low == begin:
            taken = 0.0, 0.0 if layout.modest else math.nan
        last = part_at(work, states, steps.high - 1 & 1)
        if layout.narrow and not len(space.trellis):
            delta = load(work, part_at(work, states, steps.low - 1 & 1))
            delta, taken = narrow_steps(layout, steps, delta, taken, backpointers.cells)
            store(work, last, delta)
        else:
            taken = _steps(layout, steps, taken, space)
        if end > stop:
            break
        state, best = _best_last(layout, work, last)
        space.scores[sequence] = sure_score(best, taken)
        if state >= 0:
            trace(backpointers, begin, end, state, 0, space.path, space.segmentation)
    return taken[0], taken[1], 0.0


@inline
def part_at(work: Floats1, states: int, number: int) -> int:
    """Where a part of `work` begins. Each follows a margin, and they start on a cache line."""
    pitch = (states + LANES - 1 & -LANES) + MARGIN
    return first_aligned(work) + MARGIN + number * pitch


@inline
def _steps(layout: ViterbiLayout, steps: Steps, taken: Taken, space: Workspace) -> Taken:
    work, slots, notes, backpointers, trellis, shifts, _, _, _ = space
    states, panels, begin = len(layout.start), len(layout.strips.panels), steps.begin
    spare, rings = part_at(work, states, SPARE), part_at(work, states, RINGS)
    pruned = len(layout.bounds.ceilings) > 0
    live, newest = notes[len(notes) - panels :], (begin - steps.low) % slots
    old, new = part_at(work, states, steps.low - 1 & 1), part_at(work, states, steps.low & 1)
    centres, levels = taken
    for t in range(steps.low, steps.high):
        row = item(steps.rows, t - steps.first) * states
        centre = level = 0.0
        if is_centred_before(t - begin, layout.period):
            centre = _centre(work, old, panels)
            centres += centre
            if layout.durations.longest:
                centre_rings(work, rings, slots, newest, live, centre)
        if steps.levels:
            level = row_level(steps.table, row)
            levels += level / UNIT
        if len(trellis) and (centre or level):
            put_score(shifts, t, 0, Split(centre, level / UNIT, 0.0))
        if pruned and t > begin:
            pruned_max_step(layout.strips, layout.bounds, work, old, new, spare, notes)
        for panel in range(panels):
            at = panel * LANES
            cell = t * states + at
            emitted = load_some(steps.table, row + at, states - at, -math.inf) - level
            if t == begin:
                score, source = load_some(layout.start, at, states - at, -math.inf), splat(-1.0)
            elif pruned:
                score, source = load(work, new + at), load(work, spare + at)
                score = where(score < math.inf, score, -math.inf)
            else:
                score, source = max_step(layout.strips, panel, t - steps.first, work, old)
            if layout.durations.longest:
                score, length = best_lengths(
                    layout.durations, panel, t - begin, t == steps.end - 1, score, emitted,
                    work, rings, slots, newest, live,
                )  # fmt: skip
                record(backpointers, backpointers.lengths_at + cell, length)
            else:
                score += emitted
                source = where(score > -math.inf, source, -1.0)
            store(work, new + at, score)
            record(backpointers, cell, source)
            if len(trellis):
                store_some(trellis, cell, states - at, score)
        old, new = new, old
        newest = (newest if newest else slots) - 1
    return centres, levels


@inline
def _centre(work: OutFloats1, delta: int, panels: int) -> float:
    """Take the centre out of δ, and return it."""
    top = splat(-math.inf)
    for at in range(delta, delta + panels * LANES, LANES):
        top = maximum(load(work, at), top)
    centre: float = largest(top) if abs(largest(top)) <= HUGE else 0.0
    for at in range(delta, delta + panels * LANES, LANES):
        store(work, at, load(work, at) - centre)
    return centre


@inline
def _best_last(layout: ViterbiLayout, work: Floats1, delta: int) -> tuple[int, float]:
    """The best state to end in, or -1, and its δ + end. A tie goes to the lowest label."""
    state, best = -1, -math.inf
    for label in range(layout.n_labels):
        candidate = label
        while candidate < len(layout.end):
            score = item(work, delta + candidate) + item(layout.end, candidate)
            if score > best:
                state, best = candidate, score
            candidate += layout.n_labels
    return state, best
