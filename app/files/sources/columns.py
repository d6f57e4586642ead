"""Which columns of a table hold the observations. A guess is made only where one answer fits."""

import re

import numpy as np
import polars as pl

from app.files.options import Layout
from app.files.sources.source import BY_STATE, Reading, unnamed_columns
from app.files.tables.dates import BARE_CLOCK, from_digits, is_dated, readings
from app.files.tables.numbers import are_flags, mostly, roughly, unit_of
from app.files.tables.table import Table, listed, loose
from decoders.common.clocks import TIME_NAMES, date_forms, marks_place

SUBJECT_NAME = r"(?i)id|(subject|subj|animal|individual|participant|patient)[\W_]?(id)?"
ID_NAME = r"(?i:(.*[\W_])?(id|identifier)|(person|track|trial|session|series)(id)?)|.*[a-z]I[Dd]"
COUNTED_TIMES = ("t", "step", "day", "month")
SHORTEST_BLOCK = 20  # rows, on average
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
        doubtful = any(_trend(roughly(table.sample(column))) for column in columns)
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
    distinct, runs = _runs(table, column)
    return 2 <= (distinct if subjects else runs) <= len(table) / 2


def in_blocks(table: Table, column: int) -> bool:
    """Whether each value of a column fills one long run of rows, and never comes back."""
    if len((sample := table.sample(column)).rle()) > len(sample) / SHORTEST_BLOCK + 1:
        return False
    distinct, runs = _runs(table, column)
    return 2 <= distinct == runs <= len(table) / SHORTEST_BLOCK and not is_place(table, column)


def _runs(table: Table, column: int) -> tuple[int, int]:
    """How many different values a column has, and how many runs of one value."""
    names, codes = table.coded(column)
    return len(names), int(np.count_nonzero(codes[1:] != codes[:-1])) + 1


def holds_numbers(table: Table, column: int) -> bool:
    """Whether it holds mostly numbers or flags, and not the names of levels."""
    return _is_readable(table, column, Reading("gaussian")) or are_flags(table.sample(column)).all()


def _is_readable(table: Table, column: int, reading: Reading) -> bool:
    """Whether most of its cells are of a sort that the emission can read."""
    cells = table.sample(column)
    if reading.type == "bernoulli":
        return mostly(are_flags(cells))
    if reading.type == "categorical":
        symbols = reading.symbols or cells
        return mostly(cells.is_in([*symbols, *(f"{x}.0" for x in symbols)]))
    figures = cells.str.contains(r"^\W?\d[\d\s.,']*$")  # Reading them says what is wrong.
    codes = mostly(cells.str.contains(r"^\d+\p{L}+$"))  # such as 2a, 3m or 4th
    return mostly(roughly(cells).is_not_null() | figures) or bool(not codes and unit_of(cells))


def _trend(numbers: pl.Series) -> int:
    """1 if they only rise, −1 if they only fall, and else 0."""
    signs = numbers.diff()[1:].sign().unique().to_list()
    return int(signs[0]) if len(numbers) > 2 and signs in ([1], [-1]) else 0


def _clocks(table: Table) -> list[int]:
    """The columns that are named as a time; else the first, if it counts down as a clock would."""
    names = [loose(name) for name in table.header]
    bare = [re.sub(r"[(\[].*|[\W_]", "", name) for name in names]
    exact = [i for time in TIME_NAMES for i, name in enumerate(names) if name == time]
    alike = [i for time in TIME_NAMES for i, name in enumerate(bare) if name == time]
    if named := exact + [i for i in alike if i not in exact and _may_be_clock(table.sample(i))]:
        return named
    numbers = roughly(table.sample(0))
    falls = _trend(numbers) < 0 and len(table.header) > 1
    timed = falls and (bare[0] in COUNTED_TIMES or from_digits(numbers).dtype.is_temporal())
    return [0] if timed else []


def _may_be_clock(cells: pl.Series) -> bool:
    """Words are no clock, nor are numbers that go up and down, as reaction times do."""
    numbers = roughly(cells).drop_nulls().to_numpy()
    return mostly(cells.str.contains(r"\d")) and marks_place("t", [numbers])


def time_column(table: Table, layout: Layout) -> tuple[int, list[pl.Series]] | None:
    """The column that orders the rows, if there is one, and the ways in which it can be read."""
    if layout.time is not None:
        named = columns = [table.find(layout.time)] if layout.time else []
    else:
        named = _clocks(table)
        columns = list(dict.fromkeys([*named, *range(len(table.header))]))
    unreadable = []
    for column in columns:
        if dates := readings(table, column):
            return column, dates
        if column in named:
            cells = table.sample(column)
            if mostly(roughly(cells).is_not_null()):
                return column, [from_digits(table.each(column, roughly))]
            if not mostly(cells.str.contains(BARE_CLOCK)) and len(cells):
                unreadable.append(column)
    for column in unreadable:
        advice = f"give its --date-format, such as '%d/%m/%Y %H:%M', or {UNLESS_TIME}"
        if any(map(date_forms, table.sample(column)[1:2])):
            advice = "mend it, or remove the row"
        cause = f"cannot be read as a time, so the order of the rows is unknown; {advice}"
        raise table.error(table.text(column).is_not_null().arg_max() or 0, column, cause)
    return None
