"""The factors as the sum-product kernel takes them, in each form and for each direction."""

import numpy as np

from decoders.common.arrays import Floats
from decoders.common.memo import derived
from decoders.factors.durations import Durations
from decoders.factors.factors import Factors
from decoders.factors.transitions import DenseTransitions, Transitions
from decoders.inference.forward_backward.course import Course
from decoders.inference.forward_backward.semi_markov import PAIRS
from decoders.inference.strips import by_panels, strips_of
from decoders.simd.memory import aligned
from decoders.simd.vector import LANES

HEAVIEST = 40.0  # the largest log factor that the scaled form takes

# Read backward, the segment that opens a sequence closes it. The tables of running ones stay.
REVERSED_TABLES = [3, 1, 2, 0, 4, 5]


class Courses:
    """Each course is made on first use."""

    def __init__(
        self, start: Floats, moves: Transitions, end: Floats, lengths: Durations | None
    ) -> None:
        self._start, self._moves, self._end, self._lengths = start, moves, end, lengths
        self._made: dict[tuple[bool, bool], Course] = {}
        self._tables = np.empty((2 * PAIRS, len(start), 0))
        if lengths is not None:
            self._tables = np.concatenate([lengths.tables, lengths.running])
        parts = start, moves.weights, end, self._tables
        self.scalable = all(part.max(initial=0) <= HEAVIEST for part in parts)

    def get(self, logs: bool, backward: bool) -> Course:
        if (logs, backward) not in self._made:
            self._made[logs, backward] = self._make(logs, backward)
        return self._made[logs, backward]

    def _make(self, logs: bool, backward: bool) -> Course:
        start, moves, end, tables = self._start, self._moves, self._end, self._tables
        if backward:
            start, moves, end, tables = end, moves.transposed, start, tables[REVERSED_TABLES]
        strips, lengths = strips_of(moves), by_panels(tables, -np.inf)
        if not logs:
            weights = np.exp(strips.weights, out=aligned(len(strips.weights), 0.0))
            start, end, strips = np.exp(start), np.exp(end), strips._replace(weights=weights)
            np.exp(lengths, out=lengths)
        longest, dense = tables.shape[2], isinstance(moves, DenseTransitions)
        narrow = dense and len(start) <= LANES and not (logs or longest)
        return Course(start, end, strips, lengths, longest, logs, backward, dense, narrow)

    def by_length(self, counts: Floats) -> Floats:
        """A backward pass's counts as 4×Q×D, numbered like `Durations.tables`."""
        tables, states, longest = self._tables.shape
        spread = counts.reshape(tables, -1, longest, LANES).transpose(0, 1, 3, 2)
        return spread.reshape(tables, -1, longest)[REVERSED_TABLES[:4], :states]


@derived
def courses_of(factors: Factors) -> Courses:
    return Courses(factors.start, factors.transitions, factors.end, factors.durations)
