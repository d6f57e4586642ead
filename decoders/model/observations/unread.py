"""An array of scores that is checked and widened only where, and when, it is used."""

from collections.abc import Callable
from functools import partial

from decoders.common.arrays import Array, Floats, Ints
from decoders.errors import OBSERVATIONS
from decoders.factors.emission_scores import Block, EmissionScores, block_steps
from decoders.model.observations.rows import Cell
from decoders.model.observations.steps import first_fault


class Unread:
    """A T×Q array as the caller gave it. A slice of its steps is read, in these `columns` only."""

    def __init__(self, array: Array, cell: Cell, columns: Ints | None = None) -> None:
        self.array, self.cell, self.columns = array, cell, columns

    def scores_of(self, score: Callable[..., Block], states: Ints) -> EmissionScores:
        """Those of these states alone, which `score` makes of their own columns."""
        columns, count = Unread(self.array, self.cell, states), len(states)
        return EmissionScores(columns, partial(score, states=states), count, block_steps(count))

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, steps: slice) -> Floats:
        cells = self.array[steps]
        if self.columns is not None:
            # `take` is the quicker, but would first copy an array that is not contiguous.
            contiguous = cells.flags.c_contiguous
            cells = (
                cells.take(self.columns, 1, mode="wrap") if contiguous else cells[:, self.columns]
            )
        if (table := self.cell.read(cells, cells.shape)) is not None:
            return table
        at, value = first_fault(cells.ravel(), lambda part: self.cell.read(part, (len(part), 1)))
        row, column = divmod(at, cells.shape[1])
        state = column if self.columns is None else self.columns.item(column)
        raise self.cell.refusal(value, OBSERVATIONS.at(steps.start + row, state))
