"""Which columns of a table hold the observations. A guess is made only where one answer fits."""

import polars as pl

from app.files.dates import is_dated, readings
from app.files.options import Layout
from app.files.source import BY_STATE, Reading
from app.files.table import FLAGS, Table, listed, loose

TIME_NAMES = ("datetime", "timestamp", "date", "time", "year")  # The earlier, the surer.
PLACE_NAMES = {*TIME_NAMES, "", "t", "day", "month", "step", "id", "index", "row", "rownames"}


def observed(table: Table, layout: Layout, reading: Reading, reserved: set[int]) -> list[int]:
    """In the order of the model's features. The `reserved` columns have another use."""
    width = 1 if reading.type == "categorical" else reading.width
    if layout.columns:
        columns = table.select(layout.columns)
        by_name = [table.matches(name) for name in reading.features or ()]
        if sorted(by_name) == sorted([column] for column in columns):
            return [column for [column] in by_name]
        if width and len(columns) != width:
            raise table.file.error(f"--columns gives {len(columns)}, but the model reads {width}")
        for own, given in zip(by_name, columns, strict=False):
            if given not in own and set(own) & set(columns):
                order = listed(reading.features or ())
                raise table.file.error(f"give --columns in the order of the model's {order}")
        return columns

    named = reading.features or ()
    if named and (reading.type not in BY_STATE or any(map(table.matches, named))):
        advice = "; name the ones that stand for the model's features with --columns"
        return [table.find(name, advice) for name in named]

    free = [column for column in range(len(table.header)) if column not in reserved]
    columns = [column for column in free if loose(table.header[column]) not in PLACE_NAMES]
    doubtful = False
    if len(table.header) > 1:
        columns = [column for column in columns if _may_be_data(table, column, reading)]
        # What only rises or only falls may be a clock, or else the data with a trend.
        doubtful = any(_is_one_way(_changes(table, column)) for column in columns)
    any_number = bool(columns) and not width and reading.type == "bernoulli"
    if not doubtful and (len(columns) == (width or 1) or any_number):
        return columns
    choices = listed([table.header[column] for column in free])
    raise table.file.error(f"say with --columns which of these hold the observations: {choices}")


def _may_be_data(table: Table, column: int, reading: Reading) -> bool:
    """Not if it counts along, holds dates, or is mostly of a sort that the emission cannot read."""
    changes = _changes(table, column)
    if (_is_one_way(changes) and changes.round(9).n_unique() == 1) or is_dated(table, column):
        return False
    cells = table.sample(column)
    numbers = _roughly(cells)
    if reading.type == "bernoulli":
        readable = numbers.is_in([0.0, 1.0]) | cells.str.to_lowercase().is_in(list(FLAGS))
    elif reading.type == "categorical" and reading.symbols:
        readable = cells.is_in([*reading.symbols, *(f"{x}.0" for x in reading.symbols)])
    else:
        readable = numbers.is_not_null() | (reading.type == "categorical")
    return 2 * readable.sum() > len(cells)


def _changes(table: Table, column: int) -> pl.Series:
    return _roughly(table.sample(column)).diff()[1:]


def _is_one_way(changes: pl.Series) -> bool:
    return len(changes) > 1 and changes.sign().unique().to_list() in ([1], [-1])


def time_column(table: Table, layout: Layout) -> tuple[int, list[pl.Series]] | None:
    """The column that orders the rows, if there is one, and the ways in which it can be read."""
    if layout.time is not None:
        columns = [table.find(layout.time)] if layout.time else []
    else:
        named = [column for name in TIME_NAMES for column in table.matches(name)]
        columns = list(dict.fromkeys([*named, *range(len(table.header))]))
    for column in columns:
        if dates := readings(table, column):
            return column, dates
        if layout.time:
            return column, [table.numbers(column)]
        if loose(table.header[column]) in TIME_NAMES:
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
