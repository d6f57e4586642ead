"""`b[t][j]`, the observations' log factors. They are scored a block of steps at a time."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from decoders.common.arrays import Floats, Ints
from decoders.common.stopping import may_stop

# A table and each step's row of it: b[t] is table[rows[t]]. So symbols need no T×Q table at all.
Block: TypeAlias = tuple[Floats, Ints]
# Lays out the steps of such a pair as n×columns×LANES, with a stretch of time in each lane.
Arrange: TypeAlias = Callable[[Floats, Ints], Floats]
IN_ORDER = np.empty(0, np.int64)  # for `Arrange`, the rows of a table that has one for each step

BLOCK_CELLS = 2**16  # a block of float64 stays in the second-level cache
FEWEST_STEPS = 16

_COUNTING = np.arange(BLOCK_CELLS)


def in_order(table: Floats) -> Block:
    """The block of a table that has a row for each step."""
    return table, _COUNTING[: len(table)] if len(table) <= BLOCK_CELLS else np.arange(len(table))


def block_steps(n_states: int) -> int:
    return max(BLOCK_CELLS // n_states, FEWEST_STEPS)


class EmissionScores:
    """`data`, which has a length and can be sliced by step, and the function that scores it."""

    __slots__ = ("data", "n_states", "narrowed", "score", "score_lanes", "span", "steps")

    def __init__(self, data: Any, score: Callable[[Any], Block], n_states: int, span: int) -> None:
        self.data, self.score, self.n_states = data, score, n_states
        self.steps = len(data)
        self.span = span  # the steps of one block
        # Gives what `arrange(*score(data))` does, where arranging the data first is quicker.
        self.score_lanes: Callable[[Any, Arrange], Floats] | None = None
        # Gives what `over` does, where the other states need not be scored at all.
        self.narrowed: Callable[[Ints], EmissionScores] | None = None

    @classmethod
    def of_table(cls, table: Floats) -> "EmissionScores":
        return cls(np.ascontiguousarray(table), in_order, table.shape[1], BLOCK_CELLS)

    def block(self, first: int, stop: int) -> Block:
        return self.score(self.data[first:stop])

    def blocks(self, first: int = 0, stop: int | None = None) -> Iterator[tuple[int, Floats, Ints]]:
        """The first step, table and rows of each block from `first` to `stop`."""
        stop = self.steps if stop is None else stop
        for step in range(first, stop, self.span):
            may_stop()
            yield step, *self.block(step, min(step + self.span, stop))

    def table(self) -> Floats:
        """The whole T×Q table, as a new array."""
        whole = np.empty((self.steps, self.n_states))
        for step, table, rows in self.blocks():
            table.take(rows, axis=0, out=whole[step : step + len(rows)], mode="clip")
        return whole

    def at(self, steps: Ints, states: Ints) -> Floats:
        """b[steps[n]][states[n]] for each n. The steps must not fall."""
        scores = np.empty(len(steps))
        for first, table, rows in self.blocks():
            inside = slice(*steps.searchsorted([first, first + len(rows)]))
            scores[inside] = table[rows[steps[inside] - first], states[inside]]
        return scores

    def whole(self) -> Block:
        """All steps as one block, scored a block at a time. Symbols still need no T×Q table."""
        return self.block(0, self.steps) if self.span >= self.steps else in_order(self.table())

    def changed(self, change: Callable[[range, Floats], Floats], n_states: int) -> "EmissionScores":
        """The scores in which `change(steps, their own copy of them)` has rewritten each block."""

        def score(steps: range) -> Block:
            table, rows = self.block(steps.start, steps.stop)
            return in_order(change(steps, table[rows]))

        return EmissionScores(range(self.steps), score, n_states, block_steps(n_states))

    def over(self, labels: Ints) -> "EmissionScores":
        """The same scores for other states, of which state s stands for `labels[s]`."""
        if self.narrowed:
            return self.narrowed(labels)
        over = self.changed(lambda _, table: table.take(labels, axis=1), len(labels))
        over.span = min(over.span, block_steps(self.n_states))
        return over
