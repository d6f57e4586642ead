"""Which columns of a table hold the observations. A guess is made only where one answer fits."""

import re

import numpy as np
import polars as pl

from app.files.options import Layout
from app.files.sources.source import BY_STATE, Reading, unnamed_columns
from app.files.tables.dates import BARE_CLOCK, from_digits, is_dated, readings
from app.files.tables.table import FLAGS, Table, listed, loose
from decoders.common.clocks import TIME_NAMES, marks_place

SUBJECT_NAME = r"(?i)id|(subject|subj|animal|individual|participant|patient)[\W_]?(id)?"
ID_NAME = r"(?i:(.*[\W_])?(id|identifier)|(person|track|trial|session)(id)?)|.*[a-z]I[Dd]"
UNLESS_TIME = "--time '', if it is not the time of the steps"


def observed(table: Table, layout: Layout, reading: Reading, reserved: set[int]) -> list[int]:
    """In the order of the model's features. The `reserved` columns have another use."""
    width = 1 if reading.type == "categorical" else reading.width
    if layout.columns:
        columns = table.select(layout.columns)
        by_name = [table.matches(name) for name in reading.features or ()]
        if sorted(by_name) == sorted([column] for column in columns):
            return [column for [column] in by_name]
        if reading.needs_names:
            raise unnamed_columns(table.file)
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
    if reading.needs_names:
        raise unnamed_columns(table.file)

    free = [column for column in range(len(table.header)) if column not in reserved]
    columns = [column for column in free if not is_place(table, column)]
    doubtful = False
    if len(table.header) > 1:
        columns = [column for column in columns if _is_readable(table, column, reading)]
        # What only rises or only falls may be a clock, or else the data with a trend.
        doubtful = any(_is_one_way(table, column) for column in columns)
    any_number = bool(columns) and not width and reading.type == "bernoulli"
    if not doubtful and (len(columns) == (width or 1) or any_number):
        return columns
    choices = listed([table.header[column] for column in free])
    raise table.file.error(f"say with --columns which of these hold the observations: {choices}")


def is_place(table: Table, column: int) -> bool:
    """Whether a column holds dates, a counter or the like."""
    cells = table.sample(column)
    numbers = roughly(cells)
    values = (cells if numbers.has_nulls() else numbers).to_numpy()
    dated = table.dialect.date_format and is_dated(table, column)
    name = loose(table.header[column])
    return bool(dated) or marks_place(name, [values], alone=len(table.header) == 1)


def is_like_id(table: Table, column: int) -> bool:
    """Whether a column is named like an identifier, and its values come in runs.

    The rows of subjects may also take turns.
    """
    subjects = re.fullmatch(SUBJECT_NAME, name := table.name(column)[-100:])
    if not (subjects or re.fullmatch(ID_NAME, name)):
        return False
    names, codes = table.coded(column)
    runs = int(np.count_nonzero(codes[1:] != codes[:-1])) + 1
    return 2 <= (len(names) if subjects else runs) <= len(codes) / 2


def holds_numbers(table: Table, column: int) -> bool:
    """Whether it holds mostly numbers or flags, and not the names of levels."""
    return any(_is_readable(table, column, Reading(sort)) for sort in ("gaussian", "bernoulli"))


def _is_readable(table: Table, column: int, reading: Reading) -> bool:
    """Whether most of its cells are of a sort that the emission can read."""
    cells = table.sample(column)
    numbers = roughly(cells)
    if reading.type == "bernoulli":
        readable = numbers.is_in([0.0, 1.0]) | cells.str.to_lowercase().is_in(list(FLAGS))
    elif reading.type == "categorical" and reading.symbols:
        readable = cells.is_in([*reading.symbols, *(f"{x}.0" for x in reading.symbols)])
    else:
        figures = cells.str.contains(r"^\W?\d[\d\s.,']*%?$")  # Reading them says what is wrong.
        readable = numbers.is_not_null() | figures | (reading.type == "categorical")
    return 2 * readable.sum() > len(cells)


def _is_one_way(table: Table, column: int) -> bool:
    changes = roughly(table.sample(column)).diff()[1:]
    return len(changes) > 1 and changes.sign().unique().to_list() in ([1], [-1])


def time_column(table: Table, layout: Layout) -> tuple[int, list[pl.Series]] | None:
    """The column that orders the rows, if there is one, and the ways in which it can be read."""
    if layout.time is not None:
        named = columns = [table.find(layout.time)] if layout.time else []
    else:
        named = [column for name in TIME_NAMES for column in table.matches(name)]
        columns = list(dict.fromkeys([*named, *range(len(table.header))]))
    unreadable = []
    for column in columns:
        if dates := readings(table, column):
            return column, dates
        if column in named:
            cells = table.sample(column)
            if 2 * roughly(cells).count() > len(cells):
                return column, [from_digits(table.each(column, roughly))]
            if 2 * cells.str.contains(BARE_CLOCK).sum() < len(cells):
                unreadable.append(column)
    for column in unreadable:
        advice = f"give its --date-format, such as '%d/%m/%Y %H:%M', or {UNLESS_TIME}"
        cause = f"cannot be read as a time, so the order of the rows is unknown; {advice}"
        raise table.error(table.text(column).is_not_null().arg_max() or 0, column, cause)
    return None


def roughly(cells: pl.Series) -> pl.Series:
    """The cells that are numbers, with either decimal mark."""
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() == cells.null_count():
        return numbers
    return cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
