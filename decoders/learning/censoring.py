"""The chain rule through censoring, for learners that follow the gradient of a duration table."""

import numpy as np

from decoders.common.arrays import Floats, log
from decoders.factors.durations import Censoring


def uncensored(counts: Floats, table: Floats, censoring: Censoring) -> Floats:
    """Derivatives by `Durations.of(table, censoring).tables`, as derivatives by `table`."""
    cut_start, cut_end = censoring in ("start", "both"), censoring in ("end", "both")
    # Each cut end replaces a segment's table by its tail sums: the law, then S, then ΣS.
    levels, by_level = [table], np.zeros((3, *table.shape))
    for _ in range(2):
        levels.append(np.logaddexp.accumulate(levels[-1][:, ::-1], axis=1)[:, ::-1])
    np.add.at(by_level, [int(cut_start), 0, cut_start + cut_end, int(cut_end)], counts)
    if cut_start:  # a first segment is divided by the mean length, ΣS(1) / S(1)
        by_level[1:, :, 0] += np.outer([1, -1], counts[::2].sum(axis=(0, 2)))
    for level in (2, 1):
        for sign in (1, -1):
            shares = log(np.maximum(sign * by_level[level], 0))
            shares -= np.where(levels[level] > -np.inf, levels[level], 0)
            sums = np.logaddexp.accumulate(shares, axis=1)
            by_level[level - 1] += sign * np.exp(levels[level - 1] + sums)
    derivatives: Floats = by_level[0]
    return derivatives
