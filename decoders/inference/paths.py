"""What can be read off a given path, whichever algorithm chose it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from decoders.common.arrays import Floats, Ints
from decoders.common.records import Records
from decoders.factors.durations import table_number
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.inference.arcs import Arcs, arcs_of, move
from decoders.inference.blocks import blocks
from decoders.inference.outliers import Parts, plus
from decoders.inference.split import split, value
from decoders.simd.jit import Floats1, Floats2, Floats3, Ints1, OutFloats1, inline, kernel
from decoders.simd.lanes import item

NO_DURATIONS = np.empty((0, 0, 0))
NO_SEGMENTATION = np.empty(0, np.int64)


class Segment(NamedTuple):
    state: int
    start: int
    end: int
    probability: float | None


@dataclass(frozen=True, eq=False)
class Spans(Records[Segment]):
    """Segments, as columns. Segment n holds the steps from `start[n]` up to `end[n]`."""

    row = Segment

    state: Ints
    start: Ints
    end: Ints
    probability: Floats | None = None  # that exactly this segment occurs, with these bounds


class Alternative(NamedTuple):
    path: Ints
    score: float
    segments: Spans | None = None  # for semi-Markov kinds


def duration_tables(factors: Factors) -> Floats:
    """`Durations.tables`, or for a chain an empty array."""
    return NO_DURATIONS if factors.durations is None else factors.durations.tables


class BlockFactors(NamedTuple):
    """All factors of the steps from `first` on, for kernels that take one state at a time."""

    start: Floats1
    end: Floats1
    arcs: Arcs
    lengths: Floats3  # empty for a chain
    table: Floats2  # b[t] is `table[rows[t - first]]`
    rows: Ints1
    first: int


def block_factors(first: int, factors: Factors, table: Floats, rows: Ints) -> BlockFactors:
    """Those of one of `blocks`."""
    arcs, lengths = arcs_of(factors.transitions), duration_tables(factors)
    return BlockFactors(factors.start, factors.end, arcs, lengths, table, rows, first)


def step_scores(
    factors: Factors,
    emissions: EmissionScores,
    path: Ints,
    segmentation: Ints | None = None,
    offsets: Ints | None = None,
) -> Floats:
    """The running totals of the factors along a path; the last is its score.

    A semi-Markov path needs its segmentation, in which no length is above D.
    """
    totals = np.empty(len(path))
    cuts = NO_SEGMENTATION if segmentation is None else segmentation
    bounds = np.array((0, len(path))) if offsets is None else offsets
    for block in blocks(factors, emissions, range(len(path))):
        running_totals(block_factors(*block), bounds, path, cuts, totals)
    return totals


def _add_up(
    block: BlockFactors, offsets: Ints1, path: Ints1, segmentation: Ints1, totals: OutFloats1
) -> Parts:
    """Fill `totals` for the block's steps, and return the last as a `Split`.

    A move counts at the step it enters, a length at its segment's last step, and `end` at the last
    step. `segmentation` is empty for a chain.
    """
    start, end, arcs, lengths, table, rows, first = block
    total, states, sequence = split(totals[first - 1] if first else 0.0), len(start), 0
    for t in range(first, first + len(rows)):
        while item(offsets, sequence + 1) <= t:
            sequence += 1
        state, before = item(path, t), t - item(offsets, sequence)
        if not before:
            total = split(start[state])
        elif not len(segmentation) or item(segmentation, t - 1):
            total = plus(total, move(arcs, t - first, item(path, t - 1), state))
        total = plus(total, item(table, item(rows, t - first) * states + state))
        last = t + 1 == item(offsets, sequence + 1)
        if length := item(segmentation, t) if len(segmentation) else 0:
            total = plus(total, lengths[table_number(length <= before, last), state, length - 1])
        if last:
            total = plus(total, end[state])
        totals[t] = value(total) if total.high else total.ordinary
    return total.ordinary, total.high, total.low


running_totals, add_up = kernel(_add_up), inline(_add_up)


def segments(labels: Ints, segmentation: Ints | None = None, offsets: Ints | None = None) -> Spans:
    """The segments of a segmentation, or without one the runs of equal states."""
    cut = np.ones(len(labels) + 1, bool)
    cut[1:-1] = labels[1:] != labels[:-1] if segmentation is None else segmentation[:-1]
    if offsets is not None:
        cut[offsets] = True
    bounds = cut.nonzero()[0]
    return Spans(labels[bounds[:-1]], bounds[:-1], bounds[1:])


def alternatives(paths: Ints, segmentations: Ints, scores: Floats) -> list[Alternative]:
    """One for each score, from its row. The segmentations of a chain have no columns."""
    return [
        Alternative(path, score, segments(path, segmentation) if len(segmentation) else None)
        for path, segmentation, score in zip(paths, segmentations, scores.tolist(), strict=False)
    ]
