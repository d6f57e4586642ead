"""Named columns, each row knowing its line, and the names and numbers that the cells spell."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property, reduce
from operator import and_
from typing import NamedTuple

import numpy as np
import polars as pl

from app.files.access import BadFile, File
from app.files.options import Dialect, Mark
from app.files.tables.cells import Cells
from app.files.tables.headers import MISSING, is_word
from app.files.tables.numbers import GROUPED, are_figures, plain, roughly, unit_of, widened
from decoders.common.arrays import Array, Floats
from decoders.common.clocks import SAMPLE_ROWS
from decoders.errors import quoted

FORMULA = r"^(\s*[-+=@]|[\t\r])"
SIGNED_NUMBER = r"^[-+][0-9.]*$"
LISTED_ROWS = 5
LONG = 2**18  # From so many rows on, the memory of their numbers matters.


class BadCells(NamedTuple):
    """The rows in which a column is `wrong`, and what to say of the first."""

    wrong: pl.Series
    column: int
    cause: str


@dataclass(frozen=True)
class Table:
    """`header` and `cells` are as they were written. Columns are known by their position."""

    file: File
    dialect: Dialect
    header: list[str]
    cells: Cells
    usual_mark: Mark = "."  # the decimal mark that a text file seems to have
    doubt: str = ""  # the advice for a column that is not found, if the file may have been misread
    _samples: dict[int, pl.Series] = field(default_factory=dict, init=False)

    @property
    def decimal_mark(self) -> Mark:
        return self.dialect.decimal or self.usual_mark

    @cached_property
    def lines(self) -> pl.Series:
        """Each row's line. Only a message needs them."""
        return pl.concat(self.cells.column(-1))

    def __len__(self) -> int:
        return self.cells.height

    def name(self, column: int) -> str:
        return self.header[column].strip()

    def matches(self, name: str) -> list[int]:
        """The columns of this name; failing that, those that differ only in case and spaces."""
        alike = self._by_loose_name.get(loose(name).removeprefix("# "), [])
        return [column for column in alike if self.name(column) == name] or alike

    @cached_property
    def _by_loose_name(self) -> dict[str, list[int]]:
        columns: dict[str, list[int]] = {}
        for column, name in enumerate(self.header):
            columns.setdefault(loose(name).removeprefix("# "), []).append(column)
        return columns

    def find(self, name: str, advice: str = "") -> int:
        match self.matches(name):
            case [column]:
                return column
            case []:
                if loose(name) in (loose(self.cell(0, i)) for i in range(len(self.header))[:100]):
                    advice = "; if the next row is the header, remove the title above it"
                cause = f"has no column {quoted(name)}, only {listed(self.header)}"
                raise self.file.error(cause + (self.doubt or advice))
            case _:
                raise self.file.error(f"has more than one column {quoted(name)}; rename one")

    def select(self, choices: Iterable[str]) -> list[int]:
        """The columns that `--columns` asks for: names or patterns, perhaps joined by commas."""
        columns = []
        for choice in choices:
            for name in [choice] if self.matches(choice) else choice.split(","):
                columns += ("*" in name and self._like(name)) or [self.find(name.strip())]
        return list(dict.fromkeys(columns))

    def _like(self, pattern: str) -> list[int]:
        pattern = loose(pattern).replace("[", "[[]")
        return [i for i, name in enumerate(self.header) if fnmatchcase(loose(name), pattern)]

    def each(self, column: int, read: Callable[[pl.Series], pl.Series]) -> pl.Series:
        """What `read` makes of a column's text. It gets a block at a time, to spare memory."""
        return pl.concat(read(stripped(cells)) for cells in self.cells.column(column))

    def text(self, column: int) -> pl.Series:
        """The cells without stray spaces, and null where they are empty."""
        return self.each(column, lambda cells: cells)

    def cell(self, row: int, column: int) -> str:
        return stripped(self.cells.cell(int(row), column)).item() or ""

    def sample(self, column: int) -> pl.Series:
        """The first cells that are not missing: enough to tell what sort of column it is."""
        if column in self._samples:
            return self._samples[column]
        sample = self._samples[column] = pl.Series(dtype=pl.String)
        for block in self.cells.column(column):
            cells = stripped(block.drop_nulls().head(SAMPLE_ROWS - len(sample)))
            if (
                len(sample.append(cells.filter(~self.is_missing(cells, number=True))))
                == SAMPLE_ROWS
            ):
                break
        return sample

    def coded(self, column: int) -> tuple[list[str | None], Array]:
        """The distinct names in a column, in their order, and each row's index into them."""
        index: dict[str | None, int] = {}
        blocks = []
        for block in self.cells.column(column):
            cells = as_text(block).fill_null("")
            distinct = cells.unique(maintain_order=True)
            known = [index.setdefault(name, len(index)) for name in tidy(stripped(distinct))]
            own = cells.cast(pl.Enum(distinct)).to_physical().to_numpy()
            blocks.append(np.array(known, np.min_scalar_type(-len(index)))[own])
        return list(index), np.concatenate(blocks)

    def names(self, column: int) -> pl.Series:
        """A column in which every row must hold a name."""
        names, codes = self.coded(column)
        cells = pl.Series(names, dtype=pl.String).gather(codes)
        self.refuse(cells.is_null(), column, "is empty")
        return cells

    def is_missing(self, cells: pl.Series, *, number: bool = False) -> pl.Series:
        """Where text is empty, or is one of the markers. A lone point is one, for a `number`."""
        markers = [*MISSING, *"." * number, *(marker.lower() for marker in self.dialect.markers)]
        return cells.str.to_lowercase().is_in(markers).fill_null(True)

    def matrix(self, columns: Sequence[int]) -> Array:
        """Rows × `columns`, with NaN for a missing cell. A long table's type may be narrow."""
        matrix = np.zeros((len(self), len(columns)), np.int8 if len(self) > LONG else float)
        faults = []
        for i, column in enumerate(columns):
            unread = pl.Series(dtype=pl.Boolean)
            for numbers, wrong in self._numbers(column):
                matrix = widened(matrix, numbers)
                matrix[len(unread) : len(unread) + len(numbers), i] = numbers
                unread.append(wrong)
            unit = unit_of(self.sample(column)) if unread.any() else None
            cause = f"is not a number in {quoted(unit)}" if unit else "is not a number"
            faults.append(BadCells(unread, column, cause))
        self.settle(faults)
        return matrix

    def _numbers(self, column: int) -> Iterator[tuple[Floats, pl.Series]]:
        """For each block: its numbers, and which cells hold something else."""
        decimal = self.dialect.decimal
        # Other columns are no proof of the mark, since 01.2024 is a month and 12.30 a time.
        customary = "," if self.dialect.separator == ";" else "."
        trusted = {decimal} if decimal else {self.usual_mark} & {customary}
        doubted = {mark: pl.Series(dtype=pl.Boolean) for mark in ".," if mark not in trusted}
        markers = roughly(pl.Series(self.dialect.markers, dtype=pl.String)).to_numpy()
        dressed = bool(decimal)  # whether any cell so far had more than a number
        for block in self.cells.column(column):
            if block.dtype.is_numeric() or block.dtype == pl.Boolean:
                values = cells = block.cast(pl.Float64)
            else:
                values = roughly(cells := as_text(block))
                if dressed or values.count() < cells.count():
                    cells = stripped(cells)
                    values = roughly(cells := cells.set(self.is_missing(cells, number=True), None))
                if dressed := dressed or values.count() < cells.count():
                    values = roughly(cells := plain(cells, self.sample(column), decimal))
                for mark, with_mark in doubted.items():
                    with_mark.append(cells.str.contains(mark, literal=True))
            numbers = values.to_numpy()
            unread = values.is_null() & cells.is_not_null()
            yield np.where(np.isin(numbers, markers), np.nan, numbers), unread
        for mark, with_mark in doubted.items():
            if with_mark.any():
                self._check_marks(with_mark, column, mark)

    def _check_marks(self, with_other: pl.Series, column: int, other: str) -> None:
        """A column may have the `other` decimal mark than its table, if its cells prove that."""
        usual = "." if other == "," else ","

        def matching(pattern: str) -> pl.Series:
            return self.each(column, lambda cells: cells.str.contains(pattern))

        with_other &= matching(r"^\W?[.,]?\d")
        if matching(GROUPED).filter(with_other).all() and not self.dialect.decimal:
            cause = f"may have '{other}' between thousands; give --decimal '{usual}' if so"
            self.refuse(with_other, column, f"{cause}, or else --decimal '{other}'")
        if self.dialect.decimal or matching(rf"^\W?[\d.,]*[{usual}]\d[^.,]*$").any():
            self.refuse(with_other, column, f"is not a number with the decimal mark '{usual}'")

    def settle(self, faults: Iterable[BadCells]) -> None:
        """Refuse these cells together, unless `--bad-rows` lets them pass. Then note them."""
        found = [fault for fault in faults if fault.wrong.any()]
        for wrong, column, cause in found:
            if wrong.sum() >= self.each(column, pl.Series.is_not_null).sum():
                self.refuse(wrong, column, cause)  # To pass over them would leave nothing.
        if found:
            wrong, column, cause = min(found, key=lambda fault: fault.wrong.arg_max() or 0)
            rows = pl.concat(fault.wrong.arg_true() for fault in found).unique().sort()
            said = f"{self._subject(rows[0], column)} {cause}"
            settle_rows(self.file, self.dialect, self.lines.gather(rows), said)

    def refuse(self, wrong: pl.Series, column: int, cause: str) -> None:
        """Raise for the rows that are `wrong`, if any is."""
        if wrong.any():
            rows = wrong.arg_true()
            raise self.error(rows[0], column, cause + likewise(self.file, self.lines.gather(rows)))

    def error(self, row: int, column: int, cause: str) -> BadFile:
        return self.file.error(f"{self._subject(row, column)} {cause}", self.lines[int(row)])

    def _subject(self, row: int, column: int) -> str:
        cell = self.cell(row, column)
        return f"{quoted(cell)} in " * bool(cell) + f"column {quoted(self.name(column))}"


def rows_of_data(
    file: File, header: list[str], block: pl.DataFrame, lines: pl.Series
) -> tuple[pl.DataFrame, pl.Series]:
    """Without blank rows and repeats of the header. In one column, a blank row is an empty cell."""

    def cells(column: int) -> pl.Series:
        return as_text(block.to_series(column)).str.strip_chars().fill_null("")

    names = [name.strip() for name in header]
    first = cells(0)
    if block.width == 1 or not ((first == "") | (first == names[0])).any():
        return block, lines
    blank = reduce(and_, (cells(column) == "" for column in range(block.width)))
    repeats = reduce(and_, (cells(column) == name for column, name in enumerate(names))) & ~blank
    if not repeats.any():
        return block.filter(~blank), lines.filter(~blank)
    # Only a word among figures proves that such a row is no data.
    others = (cells(i).filter(~repeats) for i, name in enumerate(names) if is_word(name))
    if any(2 * are_figures(column).sum() >= (column != "").sum() for column in others):
        file.note("rows that repeat the header are left out")
        blank |= repeats
    else:
        file.note("rows that repeat the header are read as data; remove them if they are not")
    return block.filter(~blank), lines.filter(~blank)


def settle_rows(file: File, dialect: Dialect, lines: pl.Series, cause: str) -> None:
    """Refuse these lines with the offer of `--bad-rows`; or if that was taken, note them."""
    said, skips = cause + likewise(file, lines), dialect.cure == "skip"
    if dialect.bad_rows != dialect.cure:
        effect = "leave out such rows" if skips else "read such cells as missing"
        offer = f"mend that, or give --bad-rows {dialect.cure} to {effect}"
        raise file.error(f"{said}; {offer}", lines[0])
    file.note(f"{said}; {'left out' if skips else 'read as missing'}", lines[0])


def likewise(file: File, lines: pl.Series) -> str:
    """The end of a message about the first of these lines, which lists the others."""
    if len(lines) < 2:
        return ""
    shown, more = lines[1 : 1 + LISTED_ROWS], len(lines) - 1 - LISTED_ROWS
    others = ", ".join(map(str, shown)) + f" and {more:,} more" * (more > 0)
    return f" (see also {file.unit}{'s' * (len(shown) > 1)} {others})"


def as_text(cells: pl.Series) -> pl.Series:
    """Cells of any type as a text file would hold them."""
    if cells.dtype == pl.String:
        return cells
    if isinstance(cells.dtype, pl.Datetime):
        return cells.dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + "%:z" * bool(cells.dtype.time_zone))
    if isinstance(cells.dtype, pl.Duration):
        return cells.dt.to_string("iso")
    if cells.dtype.is_nested() or cells.dtype == pl.Binary:
        texts = [None if cell is None else str(cell) for cell in cells.to_list()]
        return pl.Series(cells.name, texts, pl.String)
    return cells.cast(pl.String)


def stripped(cells: pl.Series) -> pl.Series:
    """Text without stray spaces, and null where it is empty."""
    text = as_text(cells).str.strip_chars()
    empty = text == ""
    return text.set(empty.fill_null(False), None) if empty.any() else text


def tidy(names: pl.Series) -> pl.Series:
    """One spelling for accents and spaces that look the same."""
    return names.str.normalize("NFC").str.replace_all("\xa0", " ", literal=True)


def loose(name: str) -> str:
    """A name without what people do not see or mind: case, spacing, the mark of `inert`."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removeprefix("'")


def gist(value: str) -> str:
    """What slips of one value share: `Sleep` and `sleep.`, or `1` and `1.0`.

    H and h may be two states, as may tags of punctuation.
    """
    return re.sub(r"\.0*$", "", loose(value)) if len(value.strip(".")) > 1 else value


def look_alikes(values: Iterable[str]) -> tuple[str, str] | None:
    """The first two of these distinct values that have one gist."""
    seen: dict[str, str] = {}
    return next(((seen[gist(x)], x) for x in values if seen.setdefault(gist(x), x) != x), None)


def inert(name: str) -> str:
    """A name that no spreadsheet takes for a formula. Numbers and bare signs stay as they are."""
    return f"'{name}" if re.match(FORMULA, name) and not re.match(SIGNED_NUMBER, name) else name


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(quoted(name.strip()) for name in names[:12])
    return f"{shown} and {len(names) - 12} more" if len(names) > 12 else shown
