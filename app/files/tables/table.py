"""Named columns, each row knowing its line, and the names and numbers that the cells spell."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from app.files.access import BadFile, File
from app.files.options import Dialect
from app.files.tables.cells import Cells
from app.files.tables.headers import MISSING
from decoders.common.arrays import Array, Floats
from decoders.common.clocks import SAMPLE_ROWS
from decoders.errors import quoted

FLAGS = {"true": 1, "false": 0, "on": 1, "off": 0, "yes": 1, "no": 0}
FORMULA = r"^(\s*[-+=@]|[\t\r])"
SIGNED_NUMBER = r"^[-+][0-9.]*$"
LISTED_ROWS = 5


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
        alike = self._by_loose_name.get(loose(name), [])
        return [column for column in alike if self.name(column) == name] or alike

    @cached_property
    def _by_loose_name(self) -> dict[str, list[int]]:
        columns: dict[str, list[int]] = {}
        for column, name in enumerate(self.header):
            columns.setdefault(loose(name), []).append(column)
        return columns

    def find(self, name: str, advice: str = "") -> int:
        match self.matches(name):
            case [column]:
                return column
            case []:
                present = listed(self.header)
                if (
                    len(self.header) == 1
                    and self.dialect.separator
                    and re.search(r"[^\w()]", self.name(0))
                ):
                    advice = "; if that is several columns, give their --separator"
                raise self.file.error(f"has no column {quoted(name)}, only {present}{advice}")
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
        sample = pl.Series(dtype=pl.String)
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

    def numbers(self, column: int) -> pl.Series:
        """The cells as floats, and null where they are missing."""
        return pl.Series(self.matrix([column])[:, 0], nan_to_null=True)

    def matrix(self, columns: Sequence[int]) -> Floats:
        """Rows × `columns`, with NaN where a cell is missing."""
        matrix = np.empty((len(self), len(columns)))
        self.settle([self._read_numbers(column, matrix[:, i]) for i, column in enumerate(columns)])
        return matrix

    def _read_numbers(self, column: int, out: Floats) -> BadCells:
        usual = self.dialect.decimal_mark
        other = "." if usual == "," else ","
        markers = pl.Series(self.dialect.markers, dtype=pl.String).cast(pl.Float64, strict=False)
        unread, odd = np.zeros((2, len(out)), bool)
        start = 0
        for cells in self.cells.column(column):
            rows = slice(start, start := start + len(cells))
            typed = cells.dtype.is_numeric() or cells.dtype == pl.Boolean
            values = (cells if typed else as_text(cells)).cast(pl.Float64, strict=False)
            if not typed and (values.null_count() > cells.null_count() or usual == ","):
                text = stripped(cells)
                text = text.set(self.is_missing(text, number=True), None)
                values = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
                if values.null_count() > text.null_count():
                    values = values.fill_null(_typeset_numbers(text))
                    unread[rows] = values.is_null() & text.is_not_null()
                odd[rows] = text.str.contains(rf"^\W?[\d.,]*[{other}]\d").fill_null(False)
            out[rows] = values.to_numpy()
            out[rows][np.isin(out[rows], markers.drop_nulls())] = np.nan
        if odd.any():
            self._check_marks(pl.Series(odd), column, usual, other)
        return BadCells(pl.Series(unread), column, "is not a number")

    def _check_marks(self, odd: pl.Series, column: int, usual: str, other: str) -> None:
        """Semicolons go with decimal commas, all else with points, unless the cells prove not."""

        def matching(pattern: str) -> pl.Series:
            return self.each(column, lambda cells: cells.str.contains(pattern))

        if self.dialect.decimal or matching(rf"^\W?[\d.,]*[{usual}]\d").any():
            self.refuse(odd, column, f"is not a number with the decimal mark '{usual}'")
        if matching(r"^[-+]?[1-9]\d{0,2}([.,]\d{3})+$").filter(odd).all():
            advice = "remove it"
            if not matching(r"[.,].*[.,]").filter(odd).any():
                advice += f", or give --decimal '{other}' if it is the decimal mark"
            self.refuse(odd, column, f"may have '{other}' between thousands; {advice}")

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


def _typeset_numbers(text: pl.Series) -> pl.Series:
    """Flags, and numbers with wide digits, a true minus sign, or spaces between thousands."""
    text = text.str.normalize("NFKC").str.replace_many({",": ".", "\N{MINUS SIGN}": "-"})
    grouped = text.str.contains(r"^[-+]?\d{1,3}([ ']\d{3})+(\.\d+)?$").fill_null(False)
    plain = text.str.replace_all("[ ']", "").zip_with(grouped, text)
    flags = text.str.to_lowercase().replace_strict(FLAGS, default=None)
    return plain.cast(pl.Float64, strict=False).fill_null(flags)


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


def inert(name: str) -> str:
    """A name that no spreadsheet takes for a formula. Numbers and bare signs stay as they are."""
    return f"'{name}" if re.match(FORMULA, name) and not re.match(SIGNED_NUMBER, name) else name


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(quoted(name.strip()) for name in names[:12])
    return f"{shown} and {len(names) - 12} more" if len(names) > 12 else shown
