"""Dates and times in a table's cells."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial

import polars as pl

from app.files.tables.table import BadCells, Table
from decoders.common.clocks import QUARTERS, WEEKDAY, date_forms
from decoders.errors import InvalidRequest

CLOCKS = ("%H:%M:%S", "%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p", "%H%M%S%.f", "%H%M")
TIMES = ("", *(joint + clock + zone for zone in ("", "%#z") for clock in CLOCKS for joint in " T"))
BARE_CLOCK = r"^\d+:\d\d"
OFFSET = r"(?:[:T]\d\d[\d.]*|M)(Z|[-+]\d\d(?::?\d\d)?)$"
# A zone's name does not tell its offset (CST has three), but summer time is an hour ahead.
RESPELLINGS = {
    r"\s+": " ",
    WEEKDAY: "",
    r"(:\d\d),(\d)": "$1.$2",
    r"(?:, |_)(\d+:)": " $1",
    r" ?(?:UTC|GMT)? ?([-+]\d\d:?\d\d)$": "$1",
    r" ([A-Z]{1,2}DT|[CEMW]EST|MESZ|BST)$": "+01:00",
    r" (Z|[A-Z]{3,4})$": "Z",
}
DIGIT_DATES = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


def is_dated(table: Table, column: int) -> bool:
    return any(_fitting(table, column))


def readings(table: Table, column: int) -> list[pl.Series]:
    """The column under each date form that fits its first cell; null where a cell does not fit.

    Times with an offset come out in UTC.
    """
    found = []
    for forms in _fitting(table, column):
        times = table.each(column, partial(_read, forms))
        found.append(_in_nearest_century(times) if "%y" in forms[0] else times)
    fewest = min((times.null_count() for times in found), default=0)
    return [times for times in found if times.null_count() == fewest]


def from_digits(numbers: pl.Series) -> pl.Series:
    """Numbers such as 20240131 as dates, if all of them are dates; else the numbers."""

    def dates(numbers: pl.Series) -> pl.Series | None:
        digits = numbers.cast(pl.Int64, strict=False)
        form = DIGIT_DATES.get(len(str(digits.max())))
        if not form or not (digits == numbers).all():
            return None
        found = _parse(digits.cast(pl.String), form)
        usual = found.count() == numbers.count() and found.dt.year().is_between(1800, 2200).all()
        return found if usual else None

    found = None if dates(numbers.head(100)) is None else dates(numbers)
    return numbers if found is None else found


def times(table: Table, column: int) -> tuple[pl.Series, BadCells]:
    """A column in which every row should hold a date of one meaning, and the rows that do not."""
    found = readings(table, column)
    if not found:
        advice = "write 2024-01-31 13:00, or give --date-format"
        raise table.error(0, column, f"is not a date; {advice}")
    doubt = "may be read in more than one order; give --date-format, such as '%d/%m/%Y %H:%M:%S'"
    for other in found[1:]:
        for row in (found[0] != other).arg_true().head(1):
            raise table.error(row, column, doubt)
    return found[0], BadCells(found[0].is_null(), column, "is not a date in the form of the others")


def offsets(table: Table, column: int) -> pl.Series:
    """How far each time is ahead of UTC, and null where it does not say."""

    def read(cells: pl.Series) -> pl.Series:
        midnights = "2000-01-01 00:00" + _respelled(cells).str.extract(OFFSET)
        return datetime(2000, 1, 1) - _parse(midnights, "%Y-%m-%d %H:%M%#z")

    if read(table.sample(column)).count():
        return table.each(column, read)
    return pl.repeat(None, len(table), dtype=pl.Duration("us"), eager=True)


def _fitting(table: Table, column: int) -> Iterator[list[str]]:
    """For each way to write the first cell's date, its forms; the first fits that whole cell."""
    first = table.sample(column).head(1)
    for cell in first:
        families = [[date + time for time in TIMES] for date in date_forms(cell)]
        for forms in [[table.dialect.date_format]] if table.dialect.date_format else families:
            spellings = pl.concat([first, _respelled(first)])
            if fit := next((form for form in forms if _parse(spellings, form).count()), None):
                yield [fit, *forms]


def _read(forms: list[str], cells: pl.Series) -> pl.Series:
    """Spreadsheets drop the clock at midnight, and seconds at zero, so each form gets a try."""
    times = _parse(cells, forms[0])
    if times.null_count() > cells.null_count():
        rest = _respelled(cells.set(times.is_not_null(), None))
        for form in forms:
            if (rest := rest.set(times.is_not_null(), None)).count():
                times = times.fill_null(_parse(rest, form))
    return times


def _in_nearest_century(times: pl.Series) -> pl.Series:
    """Two digits are parsed as 1970 to 2069, but 69 beside 70 is 1969: the years lie together."""
    years = times.dt.year().drop_nulls().unique().sort()
    before = years.diff().fill_null(years[0] + 100 - years[-1])  # the gap before each, in a circle
    if not (first := before.arg_max()):
        return times
    return times.dt.offset_by("-100y").zip_with(times.dt.year() >= years[first], times)


def _respelled(cells: pl.Series) -> pl.Series:
    for pattern, replacement in RESPELLINGS.items():
        cells = cells.str.replace_all(pattern, replacement)
    return cells


def _parse(cells: pl.Series, form: str) -> pl.Series:
    quarterly = form in QUARTERS
    if "%m" in form and "%d" not in form:
        cells, form = cells + " 1", f"{form} %d"
    if form.endswith("%H"):
        cells, form = cells + " 0", f"{form} %M"
    try:
        parsed = cells.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise InvalidRequest("--date-format must be a whole form, as '%d/%m/%Y %H:%M'") from None
    parsed = parsed.dt.replace_time_zone(None)
    # %Y would also take the 24 of 31/01/24, or its 31.
    early = parsed < datetime(1000, 1, 1)
    parsed = parsed.set(early.fill_null(False), None) if early.any() else parsed
    return parsed.dt.replace(month=(3 * parsed.dt.month() - 2).clip(1, 12)) if quarterly else parsed
