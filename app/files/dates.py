"""Dates and times in a table's cells."""

import re
from collections.abc import Iterator
from datetime import datetime

import polars as pl

from app.files.table import Table
from decoders.errors import InvalidRequest

DAYS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),  # Only a whole column tells these apart.
)
MONTHS = ("%Y-%m", "%Y/%m", "%m/%Y", "%b %Y", "%B %Y")
DATES = (*DAYS, *(day.replace("%Y", "%y") for day in DAYS), *MONTHS)
CLOCK = re.compile(r"[T ]\d+:")
CLOCKS = (
    "%H:%M:%S",
    "%H:%M:%S%.f",
    "%H:%M",
    "%H:%M:%S%.f%#z",
    "%H:%M%#z",
    "%H:%M:%S%.f UTC",
    "%I:%M:%S %p",
    "%I:%M %p",
)
TIMES = ("", *(joint + clock for clock in CLOCKS for joint in "T "))


def is_dated(table: Table, column: int) -> bool:
    return any(_fitting(table, column))


def readings(table: Table, column: int) -> list[pl.Series]:
    """The column under each date form that fits its first cell; null where a cell does not fit.

    Times with an offset come out in UTC.
    """
    found = []
    for forms in _fitting(table, column):
        cells = table.text(column)
        times = _parse(cells, forms[0])
        for form in forms[1:]:  # Spreadsheets drop the clock at midnight, and seconds at zero.
            if times.null_count() > cells.null_count():
                times = times.fill_null(_parse(cells.set(times.is_not_null(), None), form))
        found.append(times)
    fewest = min((times.null_count() for times in found), default=0)
    return [times for times in found if times.null_count() == fewest]


def times(table: Table, column: int) -> pl.Series:
    """A column in which every row must hold a date, of one meaning."""
    advice = (
        "is not a date in the form of the others; write 2024-01-31 13:00, or give --date-format"
    )
    found = readings(table, column)
    if not found:
        raise table.error(0, column, advice.replace(" in the form of the others", ""))
    table.refuse(found[0].is_null(), column, advice)
    doubt = "may be read in more than one order; give --date-format, such as '%d/%m/%Y %H:%M:%S'"
    for other in found[1:]:
        table.refuse(found[0] != other, column, doubt)
    return found[0]


def _fitting(table: Table, column: int) -> Iterator[list[str]]:
    """For each way to write the first cell's date, its forms; the first fits that whole cell."""
    for first in table.sample(column).head(1):
        day = CLOCK.split(first)[0]
        families = [[date + time for time in TIMES] for date in DATES if _fits(day, date)]
        for forms in [[table.dialect.date_format]] if table.dialect.date_format else families:
            if fit := next((x for x in forms if _parse(pl.Series([first]), x).count()), None):
                yield [fit, *forms]


def _fits(text: str, form: str) -> bool:
    try:
        return bool(datetime.strptime(text, form))
    except ValueError:
        return False


def _parse(cells: pl.Series, form: str) -> pl.Series:
    try:
        parsed = cells.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    except pl.exceptions.PolarsError:
        raise InvalidRequest("--date-format must be a whole form, as '%d/%m/%Y %H:%M'") from None
    # %Y would also take the 24 of 31/01/24, or its 31.
    return parsed.dt.replace_time_zone(None).set(parsed.dt.year() < 1000, None)
