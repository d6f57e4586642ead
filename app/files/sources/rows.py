"""A table as sequences: a row is a step."""

import re
from codecs import BOM_UTF8, lookup
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from app.files.options import Layout
from app.files.sources.answers import STEP_PARTS, spelling, step_columns
from app.files.sources.columns import in_blocks, is_like_id, observed
from app.files.sources.margins import refuse_remarks, refuse_totals
from app.files.sources.source import BY_STATE, Item, KnownStates, Reading, Source
from app.files.sources.templates import token_features
from app.files.sources.timeline import Timeline, read_clock
from app.files.tables.saving import SHEET_CELL, TYPED, passed_through, write_table
from app.files.tables.table import Table, gist, listed, look_alikes, tidy
from decoders import Model, Result
from decoders.common.arrays import Array, Ints
from decoders.common.cost import Cost
from decoders.errors import quoted

ROW, SEQUENCE = Cost(operations=1000, bytes=64), Cost(operations=10_000, bytes=1000)
FEW_LEVELS = 50  # More are words of a text, in which case matters.
FEATURE = Cost(operations=5000, bytes=200)  # one name that a template gives


class TableSource(Source):
    """A table, and how its rows form sequences."""

    shows = STEP_PARTS

    def __init__(
        self, table: Table, layout: Layout, format: str = "table", keys: Ints | None = None
    ) -> None:
        """Rows with one key form a sequence. By default the keys are the `--sequence` column."""
        super().__init__(table.file)
        self.table, self.layout, self.answer_format = table, layout, format
        self.reserved: set[int] = set()  # the columns of labels, sequences and groups
        self.covariates: set[int] = set()  # which a fit does not take for observations unasked
        self.read: list[int] = []  # the columns of the observations
        names: Sequence[Any] = [None] if keys is None else range(len(table))
        if keys is None:
            refuse_remarks(table)
        if layout.sequence:
            self.reserved.add(column := table.find(layout.sequence))
            if keys is None:
                names, keys = table.coded(column)
                if None in names:
                    table.refuse(pl.Series(keys == names.index(None)), column, "is empty")
        self.file.admit(ROW * len(table))
        self.batch = keys is not None
        self.timeline, met = Timeline.of(len(table), keys, layout.reverse)
        self.file.admit(SEQUENCE * len(met))
        self.ids = [names[key] for key in met.tolist()]
        self.lengths: list[int] = np.diff(self.timeline.bounds).tolist()
        self.time, self.cuts = read_clock(table, layout, self.timeline)

    def sequences(self, reading: Reading) -> list[Item]:
        pieces: list[Any]
        if reading.templates:
            pieces = self._token_features(reading)
        elif reading.columns:
            columns = self._by_column(reading, reading.columns)
            pieces = [
                {"columns": {name: steps[start:end] for name, steps in columns.items()}}
                for start, end in pairwise(self.timeline.bounds.tolist())
            ]
        else:
            self.read = observed(self.table, self.layout, reading, self.reserved)
            self._refuse_empty(self.read)
            if reading.type == "categorical":
                steps = self._symbols(self.read[0], reading)
            else:
                steps = self._numbers(self.read, reading)
            pieces = [steps[start:end] for start, end in pairwise(self.timeline.bounds.tolist())]
        if self.batch:
            return [{"observations": x, "id": key} for x, key in zip(pieces, self.ids, strict=True)]
        self._refuse_joining()
        return [{"observations": pieces[0]}]

    def complete(self, reading: Reading) -> Reading:
        if reading.templates or reading.type in BY_STATE:
            return reading
        columns = observed(self.table, self.layout, reading, self.reserved | self.covariates)
        if self.reserved.intersection(columns):
            raise self.file.error("--columns includes the column of labels or of sequences")
        for column in columns:
            self._refuse_empty([column])
        if reading.type == "categorical":
            if len(self.table.header) == 1 and not self.table.cell(0, 0):
                advice = "remove a title above the header, or write NA for a missing step"
                raise self.table.error(0, 0, f"begins with a blank row; {advice}")
            reading = replace(reading, symbols=self.levels(columns[0]))
            if len(self.table.header) == 1:
                self._refuse_headless(0, reading.symbols or ())
        return replace(reading, features=[self.table.name(column) for column in columns])

    def labels(self, column: str | None) -> KnownStates | None:
        if not column:
            return None
        names, codes = self.table.coded(found := self._reserve(column))
        markers = {*map(gist, self.layout.markers)}
        known = [None if not name or gist(name) in markers else name for name in names]
        if not any(known):
            raise self.file.error(f"the column {quoted(self.table.name(found))} is empty")
        steps = pl.Series(known, dtype=pl.String).gather(self.timeline.steps(codes))
        if count := steps.null_count():
            said = (
                f"{count:,} of {len(steps):,} rows have no label, and their states count as unknown"
            )
            self.file.note(said)
        return KnownStates(steps, self.lengths)

    def decoded(self, column: str | None) -> pl.Series:
        usual = "decoded_state" if self.table.matches("decoded_state") else "state"
        found = self._reserve(column or usual, "; name one with --decoded, or give --model")
        names: pl.Series = self.timeline.steps(self.table.names(found))
        return names

    def groups(self, column: str) -> list[str]:
        self.reserved.add(found := self.table.find(column))
        names = self.timeline.steps(self.table.names(found))
        firsts = self.timeline.bounds[:-1]
        differs = self.timeline.rows(names != names.gather(np.repeat(firsts, self.lengths)))
        self.table.refuse(differs, found, "differs from the start of its sequence")
        groups: list[str] = names.gather(firsts).to_list()
        return groups

    def clock(self) -> pl.Series | None:
        return None if self.time is None else self.timeline.steps(self.table.text(self.time))

    def place(self, sequence: int, step: int | None) -> str:
        row = self.timeline.row(self.timeline.bounds[sequence] + (step or 0))
        return f"{self.file.unit} {self.table.lines[row]}"

    def field(self, keys: tuple[str | int, ...]) -> str:
        match keys, self.read:
            case ("observations", int()), [column]:
                return f"column {quoted(self.table.name(column))}"
            case ("observations", int(), int(feature)), columns if feature < len(columns):
                return f"column {quoted(self.table.name(columns[feature]))}"
        return super().field(keys)

    def write(self, stream: BinaryIO, model: Model, results: Sequence[Result]) -> None:
        header, blocks = self.as_table(model, results, self.answer_format)
        dialect = replace(self.table.dialect, decimal=self.table.decimal_mark)
        if self.answer_format == "table" and (
            self.file.head.startswith(BOM_UTF8) or lookup(dialect.encoding).name != "utf-8"
        ):
            stream.write(BOM_UTF8)  # Without it, Excel would garble the accents.
        write_table(stream, self.answer_format, header, blocks, dialect)

    def as_table(
        self, model: Model, results: Sequence[Result], format: str
    ) -> tuple[list[str], Iterable[pl.DataFrame]]:
        added = self.timeline.rows(step_columns(model, results, spelling(format)))
        if format not in TYPED:  # A prediction is on the data's scale, which may be any.
            predicted = pl.col("^predicted:.*$").round_sig_figs(7).cast(pl.String)
            mark = self.table.decimal_mark if format == "table" else "."
            added = added.with_columns(predicted.str.replace(".", mark, literal=True))
        header, given = passed_through(self.table, format)
        if format == "xlsx":
            self.file.admit(SHEET_CELL * (len(added) * (len(header) + added.width)))

        def blocks() -> Iterator[pl.DataFrame]:
            start = 0
            for block in given:
                yield block.hstack(added.slice(start, len(block)).cast({pl.Enum: pl.String}))
                start += len(block)

        return header + [self._new_name(name) for name in added.columns], blocks()

    def _new_name(self, name: str) -> str:
        """A name for a column that we add, which no column of the table has yet."""
        return self._new_name(f"decoded_{name}") if self.table.matches(name) else name

    def _refuse_empty(self, columns: list[int]) -> None:
        if not any(cells.count() for i in columns for cells in self.table.cells.column(i)):
            raise self.file.error(f"the column {quoted(self.table.name(columns[0]))} is empty")

    def _refuse_joining(self) -> None:
        """Several animals or people in one table are seldom meant as one sequence."""
        unused = set(range(len(self.table.header))).difference(self.reserved, self.read)
        for column in sorted(unused) if self.layout.sequence is None else ():
            name = self.table.name(column)
            typed = name if re.fullmatch(r"[\w.]{1,40}", name) else quoted(name)
            advice = f"give --sequence {typed}, or --sequence '' to join them"
            if is_like_id(self.table, column):
                raise self.file.error(f"the column {quoted(name)} tells sequences apart; {advice}")
            if column == 0 and in_blocks(self.table, column):
                self.file.note(f"the column {quoted(name)} may tell sequences apart; {advice}")

    def _refuse_headless(self, column: int, symbols: Sequence[str]) -> None:
        if self.table.name(column) in symbols and not (self.layout.header or self.layout.columns):
            advice = "give the file a --header, or if that is its header, name it with --columns"
            raise self.file.error(f"begins with a symbol; {advice}")

    def _matrix(self, columns: list[int]) -> Array:
        """Steps × `columns`."""
        rows = self.table.matrix(columns)
        if columns:
            refuse_totals(self.table, columns[0], rows[:, 0])
        steps: Array = self.timeline.steps(rows)
        return steps

    def _reserve(self, name: str, advice: str = "") -> int:
        if (column := self.table.find(name, advice)) in self.reserved:
            raise self.file.error(f"the column {quoted(name)} is given two uses")
        self.reserved.add(column)
        return column

    def _token_features(self, reading: Reading) -> list[list[list[str]]]:
        if self.layout.columns:
            raise self.file.error("--columns has no use: the templates name their columns")
        if reading.unbuilt:
            raise self.file.error(
                f"no template builds the model's features {listed(reading.unbuilt)}; give each "
                "token's features in JSON Lines, or train with names such as pos[0]=NN"
            )

        def tokens(name: str) -> pl.Series:
            if (column := self.table.find(name)) in self.reserved:
                cause = f"the column {quoted(name)} cannot be both features and labels"
                raise self.file.error(cause)
            self.read.append(column)
            cells: pl.Series = self.timeline.steps(self._tokens(column))
            size = int(cells.str.len_bytes().sum()) * sum(x.count("[") for x in reading.templates)
            self.file.admit(Cost(size, 6 * size))
            return cells.str.normalize("NFC")

        self.file.admit(FEATURE * (len(self.table) * len(reading.templates)))
        return token_features(tokens, self.lengths, reading.templates)

    def _tokens(self, column: int) -> pl.Series:
        return self.table.text(column)

    def _by_column(self, reading: Reading, kinds: Mapping[str, str]) -> dict[str, Any]:
        """Each column of the model for all steps. `--columns` stands for its features only."""
        own = observed(self.table, self.layout, reading, self.reserved)
        found = dict(zip(reading.features or (), own, strict=True))
        found |= {name: self.table.find(name) for name in kinds if name not in found}
        self.read = list(found.values())
        self._refuse_empty(own)
        self.file.admit(Cost(1000, 200) * (len(self.ids) * len(kinds)))
        numeric = [name for name, kind in kinds.items() if kind == "number"]
        columns = dict(zip(numeric, self._matrix([found[x] for x in numeric]).T, strict=True))
        for name in kinds.keys() - columns.keys():
            symbols, codes = self._names(found[name], reading.symbols or ())
            columns[name] = symbols[codes].tolist()
        return {name: columns[name] for name in kinds}

    def _numbers(self, columns: list[int], reading: Reading) -> Any:
        steps = self._matrix(columns)
        fills = self.layout.gaps == "fill"
        if reading.type not in (*BY_STATE, "linear") or not (fills or np.isnan(steps).any()):
            return steps
        # These take no NaN: to them a null step is missing, and a null cell is not.
        frame = pl.DataFrame(steps, orient="row", nan_to_null=True)
        present = pl.any_horizontal(pl.all().is_not_null())
        return frame.select(pl.when(present).then(pl.concat_list(pl.all()))).to_series().to_list()

    def levels(self, column: int) -> list[str]:
        """The names in a column that do not stand for a missing one, sorted."""
        names = pl.Series(self.table.coded(column)[0], dtype=pl.String)
        levels: list[str] = names.filter(~self.table.is_missing(names)).sort().to_list()
        if len(levels) <= FEW_LEVELS and (pair := look_alikes(levels)):
            self.file.note(f"{listed(pair)} count as two symbols; mend the file if they are one")
        return levels

    def _symbols(self, column: int, reading: Reading) -> Any:
        if reading.symbols is None:
            indices = pl.Series(self._matrix([column])[:, 0], nan_to_null=True)
            return indices.to_list() if indices.has_nulls() else indices.to_numpy()
        if not reading.features:
            self._refuse_headless(column, reading.symbols)
        symbols, codes = self._names(column, reading.symbols)
        # Indices take less memory and time, but cannot be missing or be told from numerals.
        index = {symbol: i for i, symbol in enumerate(reading.symbols)}
        if index.keys() >= set(symbols) and not any(x.removeprefix("-").isdecimal() for x in index):
            return np.array([index[x] for x in symbols], np.min_scalar_type(len(index)))[codes]
        return symbols[codes].tolist()

    def _names(self, column: int, listed: Sequence[str]) -> tuple[Array, Array]:
        """A column's names as the model has `listed` them, or None, and each step's index there."""
        known = dict(zip(tidy(pl.Series(listed, dtype=pl.String)), listed, strict=True))
        names, codes = self.table.coded(column)
        absent = self.table.is_missing(pl.Series(names, dtype=pl.String))
        symbols = [
            name and (known.get(name) or known.get(name.removesuffix(".0"), None if gone else name))
            for name, gone in zip(names, absent, strict=True)
        ]
        return np.array(symbols, object), self.timeline.steps(codes)
