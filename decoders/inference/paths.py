"""What can be read off a given path, whichever algorithm chose it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from decoders.common.arrays import Floats, Ints
from decoders.common.records import Records
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.inference.arcs import arcs_of
from decoders.inference.scoring import running_totals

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


def step_scores(
    factors: Factors, emissions: EmissionScores, path: Ints, segmentation: Ints | None = None
) -> Floats:
    """The running totals of the factors along a path; the last is its score.

    A semi-Markov path needs its division, in which no length is above D.
    """
    totals = np.empty(len(path))
    lengths = NO_DURATIONS if factors.durations is None else factors.durations.tables
    shape = factors.start, factors.end, arcs_of(factors.transitions), lengths
    cuts = NO_SEGMENTATION if segmentation is None else segmentation
    for first, table, rows in emissions.blocks():
        running_totals(*shape, table, rows, first, path, cuts, totals)
    return totals


def segments(labels: Ints, segmentation: Ints | None = None) -> Spans:
    """The segments of a division, or without one the runs of equal states."""
    cut = np.ones(len(labels) + 1, bool)
    cut[1:-1] = labels[1:] != labels[:-1] if segmentation is None else segmentation[:-1]
    bounds = cut.nonzero()[0]
    return Spans(labels[bounds[:-1]], bounds[:-1], bounds[1:])


def alternatives(paths: Ints, segmentations: Ints, scores: Floats) -> list[Alternative]:
    """One for each score, from its row. The divisions of a chain have no columns."""
    return [
        Alternative(path, score, segments(path, segmentation) if len(segmentation) else None)
        for path, segmentation, score in zip(paths, segmentations, scores.tolist(), strict=False)
    ]
