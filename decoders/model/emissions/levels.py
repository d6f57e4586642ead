"""How a huge score in one column is kept from swallowing those of the others.

A state's score is a sum over columns, and in one float -1e18 + 0.3 is -1e18. So where a step's
scores are all huge, each column's best score, its level, is taken out before the columns are added.
That changes no choice among paths, and no probability of one.
"""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from decoders.common.arrays import Floats
from decoders.common.stopping import may_stop
from decoders.factors.emission_scores import block_steps
from decoders.model.emissions.base import Scorer
from decoders.model.kernels.reading import all_within

LOWEST_PRECISE = -(2.0**30)  # a score above this rounds what is added to it by less than 1e-7


def levelled(scorer: Scorer, data: Any) -> tuple[Floats, Floats]:
    """The T×Q scores of a sum over columns less their T levels, and those levels."""
    scores, levels = scorer.table_of(data), np.zeros(len(data))
    if all_within(scores, LOWEST_PRECISE, np.inf, False, False):
        return scores, levels
    best = scores.max(axis=1)
    huge = np.flatnonzero((best < LOWEST_PRECISE) & (best > -np.inf))
    span = block_steps(scores.shape[1] * scorer.components)
    for first in range(0, len(huge), span):
        steps = huge[first : first + span]
        tables = (part.summands(own) for part, own in scorer.by_part(data[steps]))
        scores[steps], levels[steps] = levelled_sum(chain.from_iterable(tables))
    return scores, levels


def levelled_sum(tables: Iterable[Floats]) -> tuple[Floats, Floats]:
    """Σ (table - its largest cell in each row), and the sum of those cells, which are finite."""
    scores: Any = 0.0
    levels: Any = 0.0
    for table in tables:
        may_stop()
        level = table.max(axis=1)
        scores = scores + (table - level[:, None])
        levels = levels + level
    return scores, levels
