"""obs in the form that a pass takes: as it is, or scaled so that each row's largest entry is 1."""

from collections.abc import Iterator

import numpy as np

from decoders.common.arrays import Floats, Ints
from decoders.factors.emission_scores import EmissionScores, in_order
from decoders.inference.forward_backward.course import Scores
from decoders.inference.forward_backward.masses import scale_rows

NO_PEAKS = np.empty(0)
FEW_ROWS = 64  # a table of symbols is scaled whole if it has no more rows than this, or than steps


def blocks(emissions: EmissionScores, logs: bool) -> Iterator[Scores]:
    return (_block(first, table, rows, logs) for first, table, rows in emissions.blocks())


def whole(emissions: EmissionScores, logs: bool) -> Scores:
    if emissions.steps <= emissions.span:
        return _block(0, *emissions.block(0, emissions.steps), logs)
    if logs:
        return _block(0, *in_order(emissions.table()), logs)
    scaled, peaks = np.empty((emissions.steps, emissions.n_states)), np.empty(emissions.steps)
    for first, table, rows in emissions.blocks():
        scale_rows(table, rows, scaled[first:], peaks[first:])
    return Scores(*in_order(scaled), peaks, 0)


def _block(first: int, table: Floats, rows: Ints, logs: bool) -> Scores:
    if logs:
        return Scores(table, rows, NO_PEAKS, first)
    by_step = len(table) > max(len(rows), FEW_ROWS)
    scaled, counting = in_order(np.empty((len(rows) if by_step else len(table), table.shape[1])))
    peaks = np.empty(len(scaled))
    scale_rows(table, rows if by_step else counting, scaled, peaks)
    return Scores(scaled, counting if by_step else rows, peaks, first)
