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
from decoders.common.memo import derived
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.inference.blocks import blocks
from decoders.inference.outliers import LARGE, level_of, may_have_levels, put_score, row_level
from decoders.inference.paths import duration_tables
from decoders.inference.split import HUGE, UNIT, Split, value
from decoders.inference.strips import MARGIN, SHARED, Strips, panel_of, strips_of
from decoders.inference.viterbi.backpointers import Backpointers, new_backpointers, record, trace
from decoders.inference.viterbi.max_step import max_step, relax
from decoders.inference.viterbi.pruning import PRUNED_FROM, Bounds, bounds_of, pruned_max_step
from decoders.inference.viterbi.semi_markov import (
    NO_DURATION_LAYOUT,
    DurationLayout,
    best_lengths,
    centre_rings,
    duration_layout,
    ring_cells,
)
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
    lane_at,
    largest,
    load,
    load_some,
    maximum,
    splat,
    store,
    store_some,
    where,
)
from decoders.simd.memory import first_aligned, on_cache_line, padded
from decoders.simd.vector import LANES

LONG = np.dtype(np.int64)
NO_FLOATS, NO_INTS, NO_SCORES = np.empty(0), np.empty(0, LONG), np.empty((0, 0, 0))

# δ is centred before fixed steps, so two runs that began differently become equal bit for bit.
FIRST_CENTRED = 128
FEW_STATES = 12  # a chain of so many can be run in stretches, which meet sooner at a short period
SHORT_PERIOD, LONG_PERIOD = 8, 64


def period_of(factors: Factors) -> int:
    few = factors.durations is None and factors.n_states <= FEW_STATES
    return SHORT_PERIOD if few else LONG_PERIOD


@inline
def is_centred_before(step: int, period: int) -> bool:
    return step >= FIRST_CENTRED and not step & period - 1


class ViterbiLayout(NamedTuple):
    """The factors, as the kernel takes them."""

    start: Floats1
    end: Floats1
    strips: Strips
    bounds: Bounds
    durations: DurationLayout
    n_labels: int
    period: int
    modest: bool  # whether no factor is above `LARGE`, as could lift a path from far behind


@derived
def layout_of(factors: Factors) -> ViterbiLayout:
    durations = duration_layout(factors.durations) if factors.durations else NO_DURATION_LAYOUT
    strips, bounds = strips_of(factors.transitions), bounds_of(factors.transitions)
    tables = factors.start, factors.end, factors.transitions.weights, duration_tables(factors)
    modest = all(table.max(initial=0) <= LARGE for table in tables)
    numbers = factors.n_labels, period_of(factors), modest
    return ViterbiLayout(factors.start, factors.end, strips, bounds, durations, *numbers)


class Workspace(NamedTuple):
    """What the kernel writes. Tables that are not wanted are empty."""

    # From its first cache line: δ of even steps, δ of odd steps and two spare vectors, each after
    # a margin; then the rings. All -inf before the first call.
    work: OutFloats1
    slots: int  # in each ring
    notes: OutInts1  # scratch for pruning, then a count for each panel's ring
    backpointers: Backpointers
    trellis: OutFloats3  # 1×T×Q: δ
    shifts: OutFloats3  # 3×T×1, with the trellis: what each step took out
    path: OutInts1
    segmentation: OutInts1
    # Each sequence's best score, or NaN if it needs `Split` scores; then three cells for the parts
    # of all that has been taken out of the current sequence.
    totals: OutFloats1


class Sweep:
    """One run of the recursion over `steps` steps, and the tables that it fills.

    A sequence that is resumed begins before step 0, and one that goes on ends after the last.
    """

    def __init__(self, factors: Factors, steps: int, offsets: Ints, trellis: bool = False) -> None:
        self.factors, self.offsets, states = factors, offsets, factors.n_states
        cells, self.slots = MARGIN + 8 + 4 * (padded(states) + MARGIN), 1
        self.path, self.segmentation = np.empty(steps, LONG), NO_INTS
        if durations := factors.durations:
            self.slots = max(min(durations.longest, steps - offsets.item(0)), 1)
            self.segmentation = np.empty(steps, LONG)
            cells += ring_cells(states, self.slots)
        self._work = np.empty(cells)
        self._work.fill(-np.inf)
        self.backpointers = new_backpointers(factors, steps)
        self.trellis = np.empty((1, steps, states)) if trellis else NO_SCORES
        self.shifts = np.zeros((3, steps, 1)) if trellis else NO_SCORES
        self.totals = np.zeros(len(offsets) + 2)
        notes = np.empty(2 * states, LONG) if durations or states >= PRUNED_FROM else NO_INTS
        self._space: Any = (  # a plain tuple is quicker to make than a `Workspace`
            self._work, self.slots, notes, self.backpointers, self.trellis, self.shifts,
            self.path, self.segmentation, self.totals,
        )  # fmt: skip

    @property
    def taken(self) -> Floats:
        """The sum of the shifts in the last sequence, in three parts."""
        return self.totals[-3:]

    def run(self, emissions: EmissionScores, steps: range, at: int = 0) -> None:
        """The first of these steps of `emissions` is step `at` here."""
        for first, factors, table, rows in blocks(self.factors, emissions, steps):
            self.run_block(factors, table, rows, at + first - steps.start)

    def run_block(self, factors: Factors, table: Floats, rows: Ints, first: int = 0) -> None:
        recursion(layout_of(factors), table, rows, first, self.offsets, self._space)

    def carried(self) -> tuple[Floats, Floats]:
        """Views of all that one step hands to the next: δ of even and odd steps, and the rings."""
        cells, states = on_cache_line(self._work)[MARGIN:], self.factors.n_states
        pitch = padded(states) + MARGIN
        return cells[: 2 * pitch].reshape(2, pitch)[:, :states], cells[4 * pitch :]


class Steps(NamedTuple):
    """The steps from `first` up to `stop`, within the sequence from `begin` up to `end`."""

    first: int
    stop: int
    begin: int
    end: int
    levels: bool  # whether any of them may have a level


@kernel
def recursion(
    layout: ViterbiLayout, table: Floats2, rows: Ints1, first: int, offsets: Ints1, space: Workspace
) -> None:
    """Run the steps from `first` on, for which b is `table[rows]`."""
    kind, sources, _, _ = panel_of(layout.strips, 0, 0)
    dense = kind == SHARED and sources == len(layout.start)
    narrow = dense and sources <= LANES and not (layout.durations.longest or len(space.trellis))
    levels = may_have_levels(table, len(rows))
    stop, panels = first + len(rows), len(layout.strips.panels)
    for panel in range(panels if layout.durations.longest else 0):
        space.notes[panel - panels] = space.slots

    for sequence in range(_sequence_at(offsets, first), len(offsets) - 1):
        begin, end = offsets[sequence], offsets[sequence + 1]
        low, high = max(first, begin), min(stop, end)
        if low == begin:
            space.totals[-3] = space.totals[-2] = 0.0
        if not layout.modest:
            space.totals[-2] = math.nan
        middle = max(low, min(high, begin + 1)) if narrow else high
        _steps(layout, table, rows, first, Steps(low, middle, begin, end, levels), space)
        _narrow_steps(layout, table, rows, first, Steps(middle, high, begin, end, levels), space)
        if end > stop:
            break
        last = _delta_at(layout, space, end - 1)
        state, best = best_last(layout.end, layout.n_labels, space.work, last, 1)
        if begin < end:
            space.totals[sequence] = sure_score(best, space.totals[-3], space.totals[-2])
        if state >= 0:
            trace(space.backpointers, begin, end, state, 0, space.path, space.segmentation)


@inline
def _delta_at(layout: ViterbiLayout, space: Workspace, step: int) -> int:
    """Where δ of this step begins in `work`."""
    return first_aligned(space.work) + MARGIN + (step & 1) * _pitch(layout)


@inline
def _pitch(layout: ViterbiLayout) -> int:
    return len(layout.strips.panels) * LANES + MARGIN


@inline
def _steps(
    layout: ViterbiLayout, table: Floats2, rows: Ints1, first: int, steps: Steps, space: Workspace
) -> None:
    work, slots, notes, backpointers, trellis, shifts, _, _, totals = space
    states, panels, begin = len(layout.start), len(layout.strips.panels), steps.begin
    pruned, even = len(layout.bounds.ceilings) > 0, _delta_at(layout, space, 0)
    spare, rings = even + 2 * _pitch(layout), even + 4 * _pitch(layout)
    lengths, live = backpointers.lengths_at, notes[len(notes) - panels :]
    newest = (begin - steps.first) % slots
    for t in range(steps.first, steps.stop):
        old, new = _delta_at(layout, space, t - 1), _delta_at(layout, space, t)
        row = item(rows, t - first) * states
        centre, level = 0.0, row_level(table, row) if steps.levels else 0.0
        if is_centred_before(t - begin, layout.period):
            centre = _centre(work, old, panels)
            if layout.durations.longest:
                centre_rings(work, rings, slots, newest, live, centre)
        if centre or level:
            totals[-3] += centre
            totals[-2] += level / UNIT
            if len(trellis):
                put_score(shifts, t, 0, Split(centre, level / UNIT, 0.0))
        if pruned and t > begin:
            pruned_max_step(layout.strips, layout.bounds, work, old, new, spare, notes)
        for panel in range(panels):
            at = panel * LANES
            cell, emitted = (
                t * states + at,
                load_some(table, row + at, states - at, -math.inf) - level,
            )
            if t == begin:
                score, source = load_some(layout.start, at, states - at, -math.inf), splat(-1.0)
            elif pruned:
                score, source = load(work, new + at), load(work, spare + at)
                score = where(score < math.inf, score, -math.inf)
            else:
                score, source = max_step(layout.strips, panel, t - first, work, old)
            if layout.durations.longest:
                score, length = best_lengths(
                    layout.durations, panel, t - begin, t == steps.end - 1, score, emitted,
                    work, rings, slots, newest, live,
                )  # fmt: skip
                record(backpointers, lengths + cell, length)
            else:
                score += emitted
                source = where(score > -math.inf, source, -1.0)
            store(work, new + at, score)
            record(backpointers, cell, source)
            if len(trellis):
                store_some(trellis, cell, states - at, score)
        newest = (newest if newest else slots) - 1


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
def _narrow_steps(
    layout: ViterbiLayout, table: Floats2, rows: Ints1, first: int, steps: Steps, space: Workspace
) -> None:
    """Later steps of a dense chain of one panel, whose δ stays in registers from step to step."""
    strips, states = layout.strips, len(layout.start)
    score = load(space.work, _delta_at(layout, space, steps.first - 1))
    for t in range(steps.first, steps.stop):
        emitted = load_some(table, item(rows, t - first) * states, states, -math.inf)
        level = level_of(emitted) if steps.levels else 0.0
        if level:
            space.totals[-2] += level / UNIT
        if is_centred_before(t - steps.begin, layout.period):
            top = splat(lane_at(score, 0))  # for few states this is quicker than `largest`
            for i in range(1, LANES):
                if i == states:
                    break
                top = maximum(splat(lane_at(score, i)), top)
            if abs(lane_at(top, 0)) <= HUGE:
                space.totals[-3] += lane_at(top, 0)
                score = score - top
        at = (t - first) * strips.per_step
        best, source = load(strips.weights, at) + lane_at(score, 0), splat(0.0)
        for i in range(1, LANES):  # a fixed count, so that it is unrolled and each lane is known
            if i == states:
                break
            arrival = load(strips.weights, at + i * strips.stride) + lane_at(score, i)
            best, source = relax(best, source, arrival, splat(float(i)))
        score = best + (emitted - level)
        store(space.work, _delta_at(layout, space, t), score)
        store(space.backpointers.cells, t * states, where(score > -math.inf, source, -1.0))


@inline
def _sequence_at(offsets: Ints1, step: int) -> int:
    """The first sequence that has not ended before `step`."""
    low, high = 0, len(offsets) - 1
    while step and low < high:
        middle = (low + high) >> 1
        if offsets[middle + 1] <= step:
            low = middle + 1
        else:
            high = middle
    return low


@inline
def best_last(
    end: Floats1, n_labels: int, work: Floats1, at: int, stride: int
) -> tuple[int, float]:
    """The best state to end in, or -1, and its δ + end. A tie goes to the lowest label.

    δ[j] is `work[at + j·stride]`.
    """
    state, best = -1, -math.inf
    for label in range(n_labels):
        candidate = label
        while candidate < len(end):
            score = item(work, at + candidate * stride) + item(end, candidate)
            if score > best:
                state, best = candidate, score
            candidate += n_labels
    return state, best


@inline
def sure_score(best: float, centres: float, levels: float) -> float:
    """A path's score with its shifts put back, or NaN if it may have lost its digits."""
    score: float = value(Split(centres + best, levels, 0.0))
    return math.nan if HUGE < abs(best) < math.inf else score
