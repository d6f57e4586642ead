"""Which columns of a table hold the observations. A guess is made only where one answer fits."""

import polars as pl

from app.files.dates import is_dated, readings
from app.files.layout import Layout
from app.files.source import BY_STATE, Reading
from app.files.table import FLAGS, Table, listed, loose

TIME_NAMES = {"time", "timestamp", "date", "datetime", "year"}
PLACE_NAMES = {*TIME_NAMES, "", "t", "day", "month", "step", "id", "index", "row", "rownames"}


def observed(table: Table, layout: Layout, reading: Reading, reserved: set[int]) -> list[int]:
    """In the order of the model's features. The `reserved` columns have another use."""
    width = 1 if reading.type == "categorical" else reading.width
    if layout.columns:
        columns = table.select(layout.columns)
        by_name = [table.matches(name) for name in reading.features or ()]
        if sorted(by_name) == sorted([column] for column in columns):
            columns = [column for [column] in by_name]
        if width and len(columns) != width:
            raise table.file.error(f"--columns gives {len(columns)}, but the model reads {width}")
        return columns

    named = reading.features or ()
    if named and (reading.type not in BY_STATE or any(map(table.matches, named))):
        advice = "; name the ones that stand for the model's features with --columns"
        return [table.find(name, advice) for name in named]

    free = [column for column in range(len(table.header)) if column not in reserved]
    columns = [column for column in free if loose(table.header[column]) not in PLACE_NAMES]
    if len(table.header) > 1:
        columns = [column for column in columns if _may_be_data(table, column, reading)]
    if len(columns) == (width or 1) or (columns and not width and reading.type == "bernoulli"):
        return columns
    choices = listed([table.header[column] for column in free])
    raise table.file.error(f"say with --columns which of these hold the observations: {choices}")


def _may_be_data(table: Table, column: int, reading: Reading) -> bool:
    """Not if it counts along, holds dates, or is mostly of a sort that the emission cannot read."""
    cells = table.sample(column)
    numbers = _roughly(cells)
    changes = numbers.diff()[1:]
    steady = len(changes) > 1 and not numbers.has_nulls()
    if (steady and ((changes > 0).all() or (changes < 0).all())) or is_dated(table, column):
        return False
    if reading.type == "bernoulli":
        readable = numbers.is_in([0.0, 1.0]) | cells.str.to_lowercase().is_in(list(FLAGS))
    elif reading.type == "categorical" and reading.symbols:
        readable = cells.str.strip_suffix(".0").is_in(reading.symbols) | cells.is_in(
            reading.symbols
        )
    else:
        readable = numbers.is_not_null() | (reading.type == "categorical")
    return 2 * readable.sum() > len(cells)


def time_column(table: Table, layout: Layout) -> tuple[int, list[pl.Series]] | None:
    """The column that orders the rows, if there is one, and the ways in which it can be read."""
    if layout.time is not None:
        columns = [table.find(layout.time)] if layout.time else []
    else:
        columns = sorted(range(len(table.header)), key=lambda i: not _is_time(table, i))
    for column in columns:
        if dates := readings(table, column):
            return column, dates
        if layout.time:
            return column, [table.numbers(column)]
        if _is_time(table, column):
            numbers = _roughly(table.text(column))
            if 2 * numbers.count() > len(numbers):
                return column, [numbers]
    return None


def _roughly(cells: pl.Series) -> pl.Series:
    """The cells that are numbers, with either decimal mark."""
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() == cells.null_count():
        return numbers
    return cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _is_time(table: Table, column: int) -> bool:
    return loose(table.header[column]) in TIME_NAMES
