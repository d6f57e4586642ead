"""Factors and emission scores as `recursion` takes them: in one form, and for one direction."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from decoders.common.arrays import Floats, Ints
from decoders.common.memo import derived
from decoders.factors.durations import table_number
from decoders.factors.emission_scores import EmissionScores, in_order
from decoders.factors.factors import Factors
from decoders.factors.transitions import DenseTransitions
from decoders.inference.split import HUGE, LARGEST
from decoders.inference.strips import Strips, by_panels, strips_of
from decoders.simd.elementary import exp
from decoders.simd.jit import Floats1, Floats2, Ints1, OutFloats1, OutFloats2, kernel
from decoders.simd.lanes import item, largest, load_some, maximum, splat, store_some
from decoders.simd.memory import aligned
from decoders.simd.vector import LANES

HEAVIEST = 40.0  # the largest log factor that the scaled form takes

# `SumLayout.durations` has the four of `Durations.tables`, and then the two for running segments.
RUNNING = 4
# Read backward, the segment that starts a sequence ends it.
REVERSED_TABLES = [table_number(not last, not later) for last in (0, 1) for later in (0, 1)]

NO_PEAKS = np.empty(0)
FEW_ROWS = 64  # a table of symbols is scaled whole if it has no more rows than this, or than steps
CELLS_AT_ONCE = 2048  # what one loop writes is still in the first-level cache for the next


class SumLayout(NamedTuple):
    logs: bool
    start: Floats1
    end: Floats1
    strips: Strips
    durations: Floats1  # [table][panel][length - 1][lane]
    longest: int  # D; 0 for a chain
    backward: bool  # then start and end are swapped, and the transitions transposed
    dense: bool  # whether every state is a source of every panel
    narrow: bool  # whether it is a scaled chain whose dense matrix fits one panel
    span: int  # the steps of some tens of milliseconds, after which the work may stop


class ScoresLayout(NamedTuple):
    """b[first + k] is `table[rows[k]]`. Scaled, it was divided by exp(`peaks[rows[k]]`)."""

    table: Floats2
    rows: Ints1
    peaks: Floats1
    first: int
    usable: bool  # not if a huge peak could cancel another, and take the likelihood's digits along
    low: int = 0  # a kernel runs the rows from `low` up to `high`, or the last
    high: int = 2**62


@derived
def scalable(factors: Factors) -> bool:
    """Whether the scaled form can take these factors."""
    parts = [factors.start, factors.transitions.weights, factors.end]
    if factors.durations:
        parts += [factors.durations.tables, *factors.durations.running]
    return all(part.max(initial=0) <= HEAVIEST for part in parts)


def layout_of(factors: Factors, logs: bool, backward: bool) -> SumLayout:
    """Each is made on first use, and lives as long as the factors."""
    made = _layouts(factors)
    if (logs, backward) not in made:
        made[logs, backward] = _lay_out(factors, logs, backward)
    return made[logs, backward]


@derived
def _layouts(factors: Factors) -> dict[tuple[bool, bool], SumLayout]:
    return {}


def _lay_out(factors: Factors, logs: bool, backward: bool) -> SumLayout:
    start, transitions, end = factors.start, factors.transitions, factors.end
    tables = np.empty((RUNNING, len(start), 0))
    if factors.durations:
        tables = np.concatenate([factors.durations.tables, factors.durations.running])
    if backward:
        start, transitions, end = end, transitions.transposed, start
        tables = tables[REVERSED_TABLES]
    strips, durations = strips_of(transitions), by_panels(tables, -np.inf)
    if not logs:
        weights = np.exp(strips.weights, out=aligned(len(strips.weights), 0.0))
        start, end, strips = np.exp(start), np.exp(end), strips._replace(weights=weights)
        np.exp(durations, out=durations)
    dense = isinstance(transitions, DenseTransitions)
    longest = tables.shape[2]
    narrow = dense and len(start) <= LANES and not (logs or longest)
    operations = (strips.per_step or len(strips.weights)) + len(durations) + 256
    span = (2**24 if logs else 2**28) // operations + 1
    return SumLayout(logs, start, end, strips, durations, longest, backward, dense, narrow, span)


def by_length(layout: SumLayout, cells: Floats) -> Floats:
    """Numbers that lie like a backward layout's `durations`, as 4×Q×D like `Durations.tables`."""
    tables = cells.reshape(RUNNING, -1, layout.longest, LANES).transpose(0, 1, 3, 2)
    return tables.reshape(RUNNING, -1, layout.longest)[REVERSED_TABLES, : len(layout.start)]


def scores_of(emissions: EmissionScores, steps: range, logs: bool) -> ScoresLayout:
    """The emission scores of these steps. Those of symbols keep their small table."""
    blocks: Iterable[tuple[int, Floats, Ints]]
    if len(steps) <= emissions.span:
        table, rows = emissions.block(steps.start, steps.stop)
        if logs:
            return ScoresLayout(table, rows, NO_PEAKS, steps.start, True)
        if len(table) <= max(len(rows), FEW_ROWS):
            scaled, peaks, usable = scaled_table(table)
            return ScoresLayout(scaled, rows, peaks, steps.start, usable)
        blocks = [(steps.start, table, rows)]
    else:
        blocks = emissions.blocks(steps.start, steps.stop)
    whole, peaks, usable = np.empty((len(steps), emissions.n_states)), np.empty(len(steps)), True
    for first, table, rows in blocks:
        at = first - steps.start
        if logs:
            whole[at : at + len(rows)] = table[rows]
        else:
            usable &= _scale_rows(table, rows, whole[at:], peaks[at:])
    return ScoresLayout(*in_order(whole), peaks, steps.start, usable)


def scaled_table(table: Floats) -> tuple[Floats, Floats, bool]:
    """Each row of log scores in the scaled form, its peak, and whether all are `usable`."""
    scaled, peaks = np.empty(table.shape), np.empty(len(table))
    return scaled, peaks, _scale_rows(*in_order(table), scaled, peaks)


@kernel
def _scale_rows(table: Floats2, rows: Ints1, scaled: OutFloats2, peaks: OutFloats1) -> bool:
    """scaled[t][j] = exp(table[rows[t]][j] - peaks[t]), where peaks[t] is that row's largest.

    Returns whether no peak is huge and above 0.
    """
    steps, states = len(rows), table.shape[1]
    span, usable = CELLS_AT_ONCE // states + 1, True
    for first in range(0, steps, span):
        stop = min(first + span, steps)
        for t in range(first, stop):
            row, highest = item(rows, t) * states, splat(-LARGEST)
            for at in range(0, states, LANES):
                highest = maximum(load_some(table, row + at, states - at, -LARGEST), highest)
            peaks[t] = peak = largest(highest)
            usable &= peak <= HUGE
            for at in range(0, states, LANES):
                score = load_some(table, row + at, states - at, 0.0)
                store_some(scaled, t * states + at, states - at, score - peak)
        for at in range(first * states, stop * states, LANES):  # all lanes full, however few states
            count = stop * states - at
            store_some(scaled, at, count, exp(load_some(scaled, at, count, 0.0)))
    return usable
