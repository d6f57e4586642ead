"""Online Viterbi, which settles a step once all rival paths agree on it.

The rivals are the survivors: the best path into each segment that may go on, which in a chain is
the best path into each state. A stream keeps the backpointers of its unsettled steps, its window.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from decoders.common.arrays import Array, Ints
from decoders.factors.emission_scores import EmissionScores
from decoders.factors.factors import Factors
from decoders.inference.outliers import holds_huge
from decoders.inference.viterbi.backpointers import (
    LONG,
    SHORT,
    Backpointers,
    length_of,
    new_backpointers,
    source_of,
    tables_of,
    trace_back,
)
from decoders.inference.viterbi.frontier import Frontier, at_start
from decoders.inference.viterbi.recursion import Sweep
from decoders.simd.jit import Floats2, Ints1, OutInts1, OutShorts1, inline, kernel
from decoders.simd.lanes import item


class Stream(NamedTuple):
    frontier: Frontier
    window: Array  # for the W unsettled steps: W×Q sources and, if semi-Markov, W×Q lengths

    @classmethod
    def at_start(cls, factors: Factors) -> Self:
        return cls(at_start(factors), tables_of(new_backpointers(factors, 0)))

    @property
    def unsettled(self) -> int:
        return int(self.window.shape[1])

    def advanced(
        self, factors: Factors, emissions: EmissionScores, ended: bool, max_lag: int
    ) -> tuple["Stream", Ints | None]:
        """The stream after more steps, and the best path through its old window and those steps.

        The path is None if there is none. Steps that lag by more than `max_lag` are settled anyway.
        """
        frontier, sweep = self._swept(factors, emissions)
        window, path, width = sweep.backpointers, sweep.path, len(sweep.path)
        tables = tables_of(window)
        tables[:, : self.unsettled] = self.window
        state, length, _ = frontier.best(factors, ended)
        if state < 0 < frontier.steps:
            return self, None
        trace_back(window, 0, width, state, length, path, sweep.segmentation)
        settled = width if ended else max(width - max_lag, 0)
        if settled < width:
            marks = np.zeros(width * factors.n_states, SHORT)
            reach = np.empty(factors.n_states, LONG)
            running = frontier.scores[0, 1 if factors.durations else 0 :]
            settled = _agreed(running, window, factors.n_labels, path, settled, marks, reach)
        return Stream(frontier, tables[:, settled:]), path

    def _swept(self, factors: Factors, emissions: EmissionScores) -> tuple[Frontier, Sweep]:
        """A later piece may rule out any survivor's rivals, so each must keep its digits."""
        before, steps = self.frontier, range(emissions.steps)
        if len(before.scores) == 1:
            after, sweep = before.advanced(factors, emissions, steps, False, self.unsettled)
            if not (holds_huge(after.scores[0]) or math.isnan(sweep.taken[1])):
                return after, sweep
        return before.advanced(factors, emissions, steps, True, self.unsettled)


@kernel
def _agreed(
    running: Floats2,
    window: Backpointers,
    n_labels: int,
    path: Ints1,
    forced: int,
    marks: OutShorts1,
    reach: OutInts1,
) -> int:
    """The first step from `forced` on at which a survivor's label differs from that of `path`.

    Going back, `marks[s][j]` says that a survivor has a segment of j that starts at s, and
    `reach[j]` is the earliest such s. Once one mark is left, the survivors have merged.
    """
    (ages, states), agreed, count = running.shape, len(path), 0
    reach[:] = len(path)
    for age in range(ages):
        for state in range(states):
            if item(running, age * states + state) > -math.inf:
                count += _mark(marks, reach, state, len(path) - 1 - age)
    for t in range(len(path) - 1, forced - 1, -1):
        if count == 1:
            break
        for state in range(states):
            if item(reach, state) <= t and state % n_labels != path[t] % n_labels:
                agreed = t
                break
        for state in range(states if t else 0):
            if item(marks, t * states + state):
                source = source_of(window, t, state)
                length = length_of(window, t - 1, source)
                count += _mark(marks, reach, source, t - length) - 1
    return agreed


@inline
def _mark(marks: OutShorts1, reach: OutInts1, state: int, start: int) -> int:
    """Mark a segment, as far as it lies in the window. 1 is returned if it is new."""
    start = max(start, 0)
    fresh: int = 1 - item(marks, start * len(reach) + state)
    marks[start * len(reach) + state], reach[state] = 1, min(reach[state], start)
    return fresh
