"""Observations that are rows of numbers: written out, keyed, or as the names that are on."""

import math
from collections.abc import Iterator, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import chain
from operator import countOf, iadd
from typing import Any, NamedTuple

import numpy as np

from decoders.common.arrays import LARGEST, Array, Floats, Ints, numbers
from decoders.errors import OBSERVATIONS, Place, StatepathError, quoted
from decoders.model.kernels.reading import all_within
from decoders.model.observations.columns import Columns, columns_of
from decoders.model.observations.names import Vocabulary
from decoders.model.observations.steps import (
    UNKNOWN,
    Steps,
    by_kind,
    first_cells,
    first_fault,
    lengths_of,
    steps_of,
)
from decoders.model.tables.axes import Axis


@dataclass(frozen=True, slots=True)
class Cell:
    """What one component of an observation may be. NaN stands for a missing one."""

    wording: str
    low: float = -LARGEST
    high: float = LARGEST
    whole: bool = False
    gaps: bool = True  # whether it may be missing on its own
    switch: bool = False  # whether it may be on or off: true or false, or named in a list
    null: float = math.nan  # what null is read as
    absent: float = math.nan  # what a keyed observation leaves out
    skipped: float = math.nan  # what a missing step is filled with
    advice: str = ""  # for one who gives something else

    def read(self, value: Any, shape: tuple[int, int]) -> Floats | None:
        """`value` as a table of this shape, if it is one. A last axis of 1 may be left out."""
        table = numbers(value, self.null, booleans=self.switch)
        if table is None:
            return None
        if table.shape != shape:
            if shape[0] and (table.ndim, shape[1]) != (1, 1):
                return None
            table = table.reshape(shape)
        return table if all_within(table, self.low, self.high, self.whole, self.gaps) else None

    def read_column(self, column: Any) -> Floats:
        """One feature's value at each step."""
        steps = steps_of(column)
        if (table := self.read(steps, (len(steps), 1))) is None:
            index, value = first_fault(steps, lambda part: self.read(part, (len(part), 1)))
            raise self.refusal(value, OBSERVATIONS.at(index))
        return table[:, 0]

    def refusal(self, value: Any, place: Place) -> StatepathError:
        value = value.item() if isinstance(value, np.generic) else value
        return place.refuse(f"Give {self.wording} here, not {quoted(value)}. {self.advice}".strip())


class Entries(NamedTuple):
    """Steps given by name: `steps[k]` has the next `counts[k]` of the features and values."""

    steps: Ints
    counts: Ints
    features: Ints
    values: Floats


class Unreadable(Exception):
    """Reading all steps at once has failed. The caller then searches for the faulty step."""


class Rows:
    """Reads observations into a T×N table, where `axis` names the N columns."""

    def __init__(self, axis: Axis, cell: Cell) -> None:
        self.axis, self.cell = axis, cell
        # Without names, ["1", "0"] is far more likely a row of text than the indices that are on.
        self.takes_names = cell.switch and axis.names is not None

    def read(self, observations: Any, lenient: bool) -> Any:
        plain = type(observations) is np.ndarray and observations.ndim
        if plain and (data := self._table(observations)) is not None:
            return data
        if (columns := columns_of(observations)) is not None:
            return self._of_columns(columns)
        steps = steps_of(observations)
        # Of all unknown names, only that of a switch may be passed over.
        lenient = lenient and self.cell.switch
        if (data := self._try(steps, lenient)) is None:
            index, step = first_fault(steps, lambda part: self._try(part, lenient))
            raise self._refusal(step, lenient, OBSERVATIONS.at(index))
        return data

    def _of_columns(self, columns: Columns) -> Floats:
        names = list(columns.matched(self.axis.names))
        if len(names) != self.axis.size:
            raise OBSERVATIONS.refuse(
                f"Give {self.axis.size} columns, one for each {self.axis.noun}, not {len(names)}."
            )
        values = [columns.read(name, self.cell.read_column) for name in names]
        return values[0][:, None] if len(values) == 1 else np.column_stack(values)

    def _try(self, steps: Steps, lenient: bool) -> Any:
        if isinstance(steps, np.ndarray):
            return self._table(steps)
        try:
            if (data := self._uniform(steps, lenient)) is not None:
                return data
            return self._assemble(len(steps), list(self._parts(steps, lenient)))
        except Unreadable:
            return None

    def _uniform(self, steps: Sequence[Any], lenient: bool) -> Any:
        """A shortcut for steps that all have one form, names or numbers. None if they do not."""
        first = steps[0] if steps else None
        # Where a step is one number, a null step must be read as a null cell is.
        bare = self.axis.size == 1 and math.isnan(self.cell.null)
        if type(first) is list and first and isinstance(first[0], str):
            if self.takes_names and countOf(map(type, steps), list) == len(steps):
                with suppress(Unreadable):
                    entries = self._entries(np.arange(len(steps)), steps, lenient, keyed=False)
                    return self._assemble(len(steps), [entries])
        elif bare or isinstance(first, list | tuple | np.ndarray):
            return self._table(steps)
        return None

    def _table(self, steps: Sized) -> Floats | None:
        return self.cell.read(steps, (len(steps), self.axis.size))

    def _parts(self, steps: Sequence[Any], lenient: bool) -> Iterator[Entries | tuple[Ints, Array]]:
        """Groups the steps by form: named ones as `Entries`, others as (step numbers, rows)."""
        for kind, at, group in by_kind(steps, steps):
            if issubclass(kind, dict):
                yield self._entries(at, group, lenient, keyed=True)
            elif issubclass(kind, list | tuple) and self.takes_names:
                for first, within, rows in by_kind(group, first_cells(group)):
                    if issubclass(first, str):
                        yield self._entries(at[within], rows, lenient, keyed=False)
                    else:
                        yield at[within], _readable(self._table(rows))
            elif kind is not type(None):
                yield at, _readable(self._table(group))

    def _entries(self, at: Ints, rows: Sequence[Any], lenient: bool, keyed: bool) -> Entries:
        counts, names = lengths_of(rows), reduce(iadd, rows, list[Any]())
        try:
            features = self._vocabulary.find(names)
        except TypeError:  # keys may be Python's integers, but nothing else is a name
            features = self._vocabulary.find(list(map(str, _readable(names if keyed else None))))
        if not lenient and UNKNOWN in features:
            raise Unreadable
        if not keyed:
            return Entries(at, counts, features, np.ones(len(names)))
        values = list(chain.from_iterable(map(dict.values, rows)))
        row = _readable(self.cell.read([values], (1, len(values))))
        return Entries(at, counts, features, row[0])

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.axis.positions)

    def _assemble(self, steps: int, parts: list[Entries | tuple[Ints, Array]]) -> Any:
        table = np.full((steps, self.axis.size), self.cell.skipped)
        for part in parts:
            if isinstance(part, Entries):
                table[part.steps], known = self.cell.absent, part.features != UNKNOWN
                at = part.steps.repeat(part.counts)
                table[at[known], part.features[known]] = part.values[known]
            else:
                table[part[0]] = part[1]
        return table

    def _refusal(self, step: Any, lenient: bool, place: Place) -> StatepathError:
        """Explain the fault of one step."""
        axis, listed = self.axis, isinstance(step, list | tuple)
        if isinstance(step, dict):
            for key, value in step.items():
                if not lenient:
                    axis.index(key, place.at(str(key)))
                if self.cell.read([[value]], (1, 1)) is None:
                    return self.cell.refusal(value, place.at(str(key)))
        elif listed and self.takes_names and step and isinstance(step[0], str):
            for index, name in enumerate(step):
                if not isinstance(name, str):
                    return place.at(index).refuse(f"Give a name here, not {quoted(name)}.")
                if not lenient:
                    axis.index(name, place.at(index))
        elif listed and len(step) == axis.size:
            for index, value in enumerate(step):
                if self.cell.read([[value]], (1, 1)) is None:
                    return self.cell.refusal(value, place.at(index))
        elif not listed and axis.size == 1:
            return self.cell.refusal(step, place)
        return place.refuse(f"Give {self._forms()} here, not {quoted(step)}.")

    def _forms(self) -> str:
        names = ", or a list of the names that are on," * self.cell.switch
        return f"a list of {self.axis.size}, a number for each {self.axis.noun}{names}"


def _readable(value: Any) -> Any:
    if value is None:
        raise Unreadable
    return value
