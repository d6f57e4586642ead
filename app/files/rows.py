"""A table as sequences: a row is a step."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from app.files.answers import STEP_PARTS, step_columns
from app.files.columns import observed, time_column
from app.files.delimited import new_name, write_table
from app.files.options import Layout
from app.files.source import BY_STATE, Item, KnownStates, Reading, Source
from app.files.table import MISSING, Table, inert, mapped
from app.files.templates import token_features
from decoders import Model, Result
from decoders.errors import quoted

SUMMARY = re.compile(r"\s*((grand )?totals?|sum|average|mean)\W*", re.IGNORECASE)


class TableSource(Source):
    """Holds the table with each sequence's rows together, oldest first."""

    shows = STEP_PARTS

    def __init__(self, table: Table, layout: Layout, keys: pl.Series | None = None) -> None:
        """Rows with one key form a sequence. By default the keys are the `--sequence` column."""
        super().__init__(table.file)
        self.layout = layout
        self.reserved: set[int] = set()
        if layout.sequence:
            self.reserved.add(column := table.find(layout.sequence))
            keys = table.names(column) if keys is None else keys
        if keys is None:
            self.ids, self.lengths = [None], [len(table.cells)]
            self.table = table.take(np.arange(len(table.cells))[::-1]) if layout.reverse else table
        else:
            rows = keys.to_frame("key").with_row_index("rows")
            rows = rows.reverse() if layout.reverse else rows
            groups = rows.group_by("key", maintain_order=True).agg("rows")
            self.ids, self.lengths = groups["key"].to_list(), groups["rows"].list.len().to_list()
            self.table = table.take(groups["rows"].explode())
        self.batch = keys is not None
        self.bounds = np.cumsum([0, *self.lengths])
        self.time = self._ordered_time()

    def sequences(self, reading: Reading) -> list[Item]:
        pieces: list[Any]
        if reading.templates:
            if self.layout.columns:
                raise self.file.error("--columns has no use: the templates name their columns")
            pieces = token_features(self._tokens, self.lengths, reading.templates)
        else:
            columns = observed(self.table, self.layout, reading, self.reserved)
            self._refuse_empty(columns)
            if reading.type == "categorical":
                steps = self._symbols(columns[0], reading)
            else:
                steps = self._numbers(columns, reading)
                self._refuse_summary(columns[0])
            pieces = [steps[start:end] for start, end in pairwise(self.bounds)]
        if not self.batch:
            return [{"observations": pieces[0]}]
        return [{"observations": x, "id": key} for x, key in zip(pieces, self.ids, strict=True)]

    def complete(self, reading: Reading) -> Reading:
        if reading.templates or reading.type in BY_STATE:
            return reading
        columns = observed(self.table, self.layout, reading, self.reserved)
        if self.reserved.intersection(columns):
            raise self.file.error("--columns includes the column of labels or of sequences")
        for column in columns:
            self._refuse_empty([column])
        if reading.type == "categorical":
            cells = self.table.text(columns[0]).str.normalize("NFC")
            symbols = [x for x in cells.drop_nulls().unique().sort() if x.lower() not in MISSING]
            if len(self.table.header) == 1 and cells[0] is None:
                advice = "remove a title above the header, or write NA for a missing step"
                raise self.table.error(0, 0, f"begins with a blank row; {advice}")
            return replace(reading, symbols=symbols)
        return replace(reading, features=[self.table.name(column) for column in columns])

    def labels(self, column: str | None) -> KnownStates | None:
        return KnownStates(self._states(column), self.lengths) if column else None

    def decoded(self, column: str | None) -> pl.Series:
        usual = "decoded_state" if self.table.matches("decoded_state") else "state"
        return self._states(column or usual, "; name one with --decoded, or give --model")

    def groups(self, column: str) -> list[str]:
        self.reserved.add(found := self.table.find(column))
        names = self.table.names(found)
        firsts = names.gather(np.repeat(self.bounds[:-1], self.lengths))
        self.table.refuse(names != firsts, found, "differs from the start of its sequence")
        return names.gather(self.bounds[:-1]).to_list()

    def clock(self) -> pl.Series | None:
        return None if self.time is None else self.table.text(self.time)

    def place(self, sequence: int, step: int | None) -> str:
        return f"line {self.table.lines[int(self.bounds[sequence]) + (step or 0)]}"

    def write(self, stream: BinaryIO, model: Model, results: Sequence[Result]) -> None:
        added = step_columns(model, results, inert)
        header = self.table.header + [new_name(name, self.table) for name in added.columns]
        cells = self.table.cells.hstack(added)
        if not self.table.lines.is_sorted():
            cells = cells[self.table.lines.arg_sort()]
        write_table(stream, header, cells, self.table.dialect)

    def _refuse_empty(self, columns: list[int]) -> None:
        if not any(self.table.cells.to_series(column).count() for column in columns):
            raise self.file.error(f"the column {quoted(self.table.name(columns[0]))} is empty")

    def _refuse_summary(self, column: int) -> None:
        """A spreadsheet's row of totals would pass for a last step. Its name and number tell it."""
        row = self.table.lines.arg_max() or 0
        if SUMMARY.fullmatch(self.table.cells.item(row, 0) or ""):
            numbers = self.table.numbers(column).to_numpy()
            others = np.delete(numbers, row)
            total, count = np.nansum(others), max(np.isfinite(others).sum(), 1)
            if np.isclose(numbers[row], [total, total / count], rtol=0.01).any():
                raise self.table.error(row, 0, "marks a summary, which is no step; remove the row")

    def _states(self, name: str, advice: str = "") -> pl.Series:
        if (column := self.table.find(name, advice)) in self.reserved:
            raise self.file.error(f"the column {quoted(name)} is given two uses")
        self.reserved.add(column)
        return self.table.names(column)

    def _tokens(self, name: str) -> pl.Series:
        if (column := self.table.find(name, "; --header names them")) in self.reserved:
            raise self.file.error(f"the column {quoted(name)} cannot be both features and labels")
        return self.table.text(column).str.normalize("NFC")

    def _numbers(self, columns: list[int], reading: Reading) -> Any:
        frame = pl.DataFrame([self.table.numbers(column) for column in columns])
        if reading.type in (*BY_STATE, "linear") and any(frame.null_count().row(0)):
            # These take no NaN: to them a null step is missing, and a null cell is not.
            present = pl.any_horizontal(pl.all().is_not_null())
            return (
                frame.select(pl.when(present).then(pl.concat_list(pl.all()))).to_series().to_list()
            )
        return frame.to_numpy(order="c")

    def _symbols(self, column: int, reading: Reading) -> Any:
        if reading.symbols is None:
            indices = self.table.numbers(column)
            whole = indices.cast(pl.Int64, strict=False)
            self.table.refuse(indices.ne_missing(whole), column, "is not the index of a symbol")
            return whole.to_list() if whole.has_nulls() else whole.to_numpy()
        known = {unicodedata.normalize("NFC", symbol): symbol for symbol in reading.symbols}
        if self.table.name(column) in known and not self.layout.header and not self.layout.columns:
            raise self.file.error("begins with a symbol; add a header, or give one with --header")

        def symbol(cell: str) -> str | None:
            cell = unicodedata.normalize("NFC", cell)
            absent = not cell or cell.lower() in MISSING
            return known.get(cell) or known.get(cell.removesuffix(".0"), None if absent else cell)

        return mapped(self.table.text(column).fill_null(""), symbol).tolist()

    def _ordered_time(self) -> int | None:
        """The time column, once it is seen to run forwards in every sequence."""
        if not (found := time_column(self.table, self.layout)):
            return None
        column, readings = found
        escape = "(or --time '', if it is not the time of the steps)"
        if readings[0].has_nulls():  # A row of totals, say.
            odd = readings[0].is_null() & ~self.table.text(column).str.to_lowercase().is_in(MISSING)
            self.table.refuse(odd, column, f"is not a time like the others; mend it {escape}")
        inside = pl.repeat(True, len(self.table.cells), eager=True).scatter(self.bounds[:-1], False)
        for times in readings:
            before = times.forward_fill().shift()
            backwards = inside & (times < before)
            if not backwards.any():
                return column
        if (inside & (times > before)).any():
            advice = "sort the rows, or tell sequences apart with --sequence"
        else:
            advice = "leave out --reverse" if self.layout.reverse else "give --reverse"
        cause = f"runs backwards; {advice} {escape}"
        raise self.table.error(backwards.arg_true()[0], column, cause)
