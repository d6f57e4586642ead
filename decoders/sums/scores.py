"""obs in the form that a pass takes: as it is, or scaled so that each row's largest entry is 1."""

from collections.abc import Iterator

import numpy as np

from decoders.arrays import Floats, Ints
from decoders.factors.evidence import Evidence, in_order
from decoders.kernels.sums.course import Scores
from decoders.kernels.sums.masses import scale_rows

NO_PEAKS = np.empty(0)
FEW_ROWS = 64  # a table of symbols is scaled whole if it has no more rows than this, or than steps


def blocks(evidence: Evidence, logs: bool) -> Iterator[Scores]:
    return (_block(first, table, rows, logs) for first, table, rows in evidence.blocks())


def whole(evidence: Evidence, logs: bool) -> Scores:
    if evidence.steps <= evidence.span:
        return _block(0, *evidence.block(0, evidence.steps), logs)
    if logs:
        return _block(0, *in_order(evidence.table()), logs)
    scaled, peaks = np.empty((evidence.steps, evidence.n_states)), np.empty(evidence.steps)
    for first, table, rows in evidence.blocks():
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
