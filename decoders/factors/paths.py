"""What can be read off a given path, whichever algorithm chose it."""

import numpy as np

from decoders.arrays import Floats, Ints
from decoders.factors.evidence import Evidence
from decoders.factors.structure import Factors
from decoders.kernels.paths.scoring import running_totals
from decoders.result import Alternative, Spans

NO_LENGTHS = np.empty((0, 0, 0))
NO_DIVISION = np.empty(0, np.int64)


def step_scores(
    factors: Factors, evidence: Evidence, path: Ints, division: Ints | None = None
) -> Floats:
    """The running totals of the factors along a path; the last is its score.

    A semi-Markov path needs its division, in which no length is above D.
    """
    totals = np.empty(len(path))
    lengths = NO_LENGTHS if factors.lengths is None else factors.lengths.tables
    shape = factors.start, factors.end, factors.moves.arcs, lengths
    cuts = NO_DIVISION if division is None else division
    for first, table, rows in evidence.blocks():
        running_totals(*shape, table, rows, first, path, cuts, totals)
    return totals


def segments(labels: Ints, division: Ints | None = None) -> Spans:
    """The segments of a division, or without one the runs of equal states."""
    cut = np.ones(len(labels) + 1, bool)
    cut[1:-1] = labels[1:] != labels[:-1] if division is None else division[:-1]
    bounds = cut.nonzero()[0]
    return Spans(labels[bounds[:-1]], bounds[:-1], bounds[1:])


def alternatives(paths: Ints, divisions: Ints, scores: Floats) -> list[Alternative]:
    """One for each score, from its row. The divisions of a chain have no columns."""
    return [
        Alternative(path, score, segments(path, division) if len(division) else None)
        for path, division, score in zip(paths, divisions, scores.tolist(), strict=False)
    ]
