"""Named columns of text, each row knowing its line, and the numbers that the cells spell."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from app.files.access import BadFile, File
from app.files.options import Dialect
from decoders.errors import quoted

MISSING = ("na", "n/a", "#n/a", "nan", "null")
FLAGS = {"true": 1, "false": 0, "on": 1, "off": 0, "yes": 1, "no": 0}


@dataclass(frozen=True)
class Table:
    """`header` and `cells` are as they were written. Columns are known by their position."""

    file: File
    dialect: Dialect
    header: list[str]
    cells: pl.DataFrame
    lines: pl.Series

    def take(self, rows: pl.Series | np.ndarray) -> Self:
        return replace(self, cells=self.cells[rows], lines=self.lines.gather(rows))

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
                if len(self.header) == 1 and loose(name) in loose(self.header[0]):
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

    def text(self, column: int) -> pl.Series:
        """The cells without stray spaces, and null where they are empty."""
        cell = pl.nth(column).str.strip_chars()
        return self.cells.select(pl.when(cell != "").then(cell)).to_series()

    def sample(self, column: int, size: int = 1000) -> pl.Series:
        """The first cells that are not empty: enough to tell what sort of column it is."""
        cells = self.cells.to_series(column).drop_nulls().head(size).str.strip_chars()
        return cells.filter(cells != "")

    def names(self, column: int) -> pl.Series:
        """A column in which every row must hold a name."""
        cells = self.text(column).str.normalize("NFC").str.replace_all("\xa0", " ", literal=True)
        self.refuse(cells.is_null(), column, "is empty")
        return cells

    def numbers(self, column: int) -> pl.Series:
        """The cells as floats, and null where they are missing."""
        values = self.cells.to_series(column).cast(pl.Float64, strict=False)
        if values.has_nulls() or self.dialect.separator == ";" or self.dialect.decimal == ",":
            cells = self.text(column)
            values = self._with_points(cells, column).cast(pl.Float64, strict=False)
            if values.null_count() > cells.null_count():
                words = cells.str.to_lowercase()
                values = values.fill_null(words.replace_strict(FLAGS, default=None))
                unread = values.is_null() & ~words.is_in(MISSING)
                self.refuse(unread, column, "is not a number; leave a missing value empty")
        return values.fill_nan(None)

    def _with_points(self, cells: pl.Series, column: int) -> pl.Series:
        """Semicolons go with decimal commas, all else with points, unless the cells prove not."""
        usual = self.dialect.decimal or ("," if self.dialect.separator == ";" else ".")
        other = "." if usual == "," else ","
        odd = cells.str.contains(other, literal=True)
        if odd.any():
            if self.dialect.decimal or cells.str.contains(usual, literal=True).any():
                self.refuse(odd, column, f"is not a number with the decimal mark '{usual}'")
            if cells.filter(odd).str.contains(r"^[-+]?[1-9]\d{0,2}([.,]\d{3})+$").all():
                advice = f"remove it, or give --decimal '{other}' if it is the decimal mark"
                self.refuse(odd, column, f"may have '{other}' between thousands; {advice}")
        return cells.str.replace(",", ".", literal=True)

    def refuse(self, wrong: pl.Series, column: int, cause: str) -> None:
        """Raise for the first row that is `wrong`, if any is."""
        if wrong.any():
            raise self.error(wrong.arg_true()[0], column, cause)

    def error(self, row: int, column: int, cause: str) -> BadFile:
        cell = (self.cells[row, column] or "").strip()
        subject = f"{quoted(cell)} in column" if cell else "column"
        return self.file.error(f"{subject} {quoted(self.name(column))} {cause}", self.lines[row])


def loose(name: str) -> str:
    """A name without what people do not see or mind: case, spacing, the mark of `inert`."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removeprefix("'")


def inert(name: str) -> str:
    """A name that no spreadsheet takes for a formula. Numbers and bare signs stay as they are."""
    risky = re.match(r"\s*[-+=@]|[\t\r]", name) and not re.fullmatch(r"[-+][0-9.]*", name)
    return f"'{name}" if risky else name


def mapped(names: pl.Series, convert: Callable[[str], str | None] = str) -> np.ndarray:
    """Names as Python objects, each converted once and shared by all the rows that hold it."""
    distinct = names.unique()
    codes = names.cast(pl.Enum(distinct)).to_physical().to_numpy()
    return np.array(list(map(convert, distinct)), object).take(codes)


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(quoted(name.strip()) for name in names[:12])
    return f"{shown} and {len(names) - 12} more" if len(names) > 12 else shown
