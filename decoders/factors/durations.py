"""`d[j][l]`, the log factors on segment lengths, with what censoring makes of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from decoders.common.arrays import Floats
from decoders.simd.jit import shared

Censoring: TypeAlias = Literal["none", "end", "start", "both"]


@shared
def table_number(starts_later: Any, ends_sequence: Any) -> Any:
    """Which of `Durations.tables` holds a segment's factor. It takes flags, or arrays of them."""
    return 2 * ends_sequence + starts_later


class ByStart(NamedTuple):
    """Q×D tables, in which column 0 is length 1, by where the segment starts."""

    first: Floats  # at step 0
    later: Floats


@dataclass(frozen=True)
class Durations:
    closed: ByStart  # for a segment that is seen to end
    running: ByStart  # for one that is still running at its last step seen
    cut_at_end: bool  # whether the sequence's last segment counts as running

    @classmethod
    def of(cls, table: Floats, censoring: Censoring) -> Self:
        """With p the law, S its survival function and μ its mean: p and S, or S/μ and ΣS/μ."""
        survival = _tail_sums(table)
        closed, running = ByStart(table, table), ByStart(survival, survival)
        if censoring in ("start", "both"):
            excess = _tail_sums(survival)
            possible = survival[:, :1] > -np.inf
            mean = np.where(possible, excess[:, :1], 0) - np.where(possible, survival[:, :1], 0)
            closed, running = ByStart(survival - mean, table), ByStart(excess - mean, survival)
        return cls(closed, running, censoring in ("end", "both"))

    @property
    def longest(self) -> int:
        return int(self.closed.later.shape[1])

    @property
    def last(self) -> ByStart:
        """For the segment that ends the sequence."""
        return self.running if self.cut_at_end else self.closed

    def map(self, change: Callable[[Floats], Floats]) -> "Durations":
        """The same censoring, with every table changed."""
        closed, running = (ByStart(*map(change, pair)) for pair in (self.closed, self.running))
        return Durations(closed, running, self.cut_at_end)

    @cached_property
    def tables(self) -> Floats:
        """4×Q×D: one table for each `table_number`."""
        return np.stack([*self.closed, *self.last])


def _tail_sums(table: Floats) -> Floats:
    return np.ascontiguousarray(np.logaddexp.accumulate(table[:, ::-1], axis=1)[:, ::-1])
