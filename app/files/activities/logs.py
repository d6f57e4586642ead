"""Event logs of a home's sensors and activities, as intervals."""

import re
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from app.files.access import File
from app.files.options import Dialect
from app.files.sources.formats import read_table, signed_format
from app.files.tables.cells import Cells
from app.files.tables.dates import is_dated, offsets, times
from app.files.tables.numbers import mostly, roughly
from app.files.tables.table import BadCells, Table, listed, loose, settle_rows, tidy

ON = ("on", "open", "opened", "true", "yes", "1", "1.0", "start", "begin")
OFF = ("off", "close", "closed", "false", "no", "0", "0.0", "stop", "end")
NAME_COLUMNS = ("name", "sensor", "activity", "label")

# A line of a log without separators: a time, a sensor, its value and perhaps a mark.
SPACED = r"^\s*(\d[\d/.-]+[\sT]+\d+:[\d:.]+(?:Z|[-+][\d:]+)?)\s+(\S+)\s+(\S+)\s*(.*?)\s*$"
MARK = r'(?i)^(.+?)[\s=]+"?(begin|start|end)"?$'


class EventLog(NamedTuple):
    """Each has the columns `start`, `end`, `name` and `offset`, the start's lead on UTC.

    An event that never ends has no `end`.
    """

    events: pl.DataFrame
    marked: pl.DataFrame | None = None  # the activities that are marked beside the events


def read_log(file: File, dialect: Dialect) -> EventLog:
    table = _table(file, dialect)
    filled = [i for i in range(len(table.header)) if len(table.sample(i))]
    dated = [i for i in filled if is_dated(table, i)]
    clocks = [i for i in filled if _mostly(table, i, r"^\d\d?:\d\d")]
    marks = [i for i in filled if _mostly(table, i, MARK) and table.text(i).has_nulls()]
    others = [i for i in filled if i not in dated + clocks + marks]
    if dated and clocks:
        table, dated = _with_days(table, clocks, dated), clocks
    named = [i for i in others if loose(table.header[i]) in NAME_COLUMNS]
    # Sensors may be numbered 0, 1, 2, so the switch is the column with the most ON and OFF.
    switches = {i: table.sample(i).str.to_lowercase().is_in(ON + OFF).sum() for i in others}
    switch = sorted((i for i in others if switches[i] and i not in named), key=switches.__getitem__)
    names = named or [i for i in others if len(dated) == 2 or i not in switch[-1:]]
    # Several unnamed columns of words, such as a place and a kind of sensor, are one name.
    words = names if named else [i for i in names if not _mostly(table, i, r"^[-+.,\d]+$")]
    names = words if len(names) > 1 else names
    if names and len(named) < 2:
        match dated, switch:
            case [first, second], _:
                return EventLog(_intervals(table, first, second, names))
            case [moment], [*_, state]:
                return _switches(table, moment, names, state, marks)
    if not dated:
        advice = "write the times so, or give their --date-format (%s for seconds since 1970)"
        advice = "give its --separator" if len(table.header) == 1 else advice
        raise table.file.error(f"has no column of dates, as 2024-01-31 13:00; {advice}")
    raise table.file.error(
        f"cannot tell what the columns {listed(table.header)} hold: a log has a start, an end and "
        "a name, or a time, a name and ON or OFF; if it has more, call one sensor or activity"
    )


def _table(file: File, dialect: Dialect) -> Table:
    kind = signed_format(file) or "table"
    head = "" if kind != "table" else next(file.pieces(dialect.encoding, 2**12), "")
    first = re.match(SPACED, head.lstrip().partition("\n")[0])
    if not first or dialect.header or dialect.separator or re.search("[,;:]", first[2] + first[3]):
        return read_table(file, dialect, kind)
    lines = pl.Series([file.text(dialect.encoding)]).str.split("\n").explode()
    cells = lines.str.extract_groups(SPACED).struct.unnest()
    read = cells.to_series().is_not_null()
    if len(odd := (~read & (lines.str.strip_chars() != "")).arg_true() + 1):
        settle_rows(file, dialect, odd, "is not a time, a sensor and a value")
    header = ["time", "sensor", "value", "mark"]
    cells = cells.filter(read).with_columns(pl.nth(3).replace("", None))
    return Table(file, dialect, header, Cells.of(cells, read.arg_true() + 1))


def _mostly(table: Table, column: int, pattern: str) -> bool:
    return mostly(table.sample(column).str.contains(pattern))


def _with_days(table: Table, clocks: list[int], days: list[int]) -> Table:
    """Where dates and times of day stand apart, each time gets the date to its left."""
    columns = [table.text(column) for column in range(len(table.header))]
    for clock in clocks:
        day = max((day for day in days if day < clock), default=days[0])
        joined = columns[day].str.strip_suffix("T00:00:00") + " " + columns[clock]
        columns[clock] = joined.alias(columns[clock].name)
    return replace(table, cells=Cells.of(pl.DataFrame(columns), table.lines))


def _names(table: Table, columns: list[int]) -> tuple[pl.Series, BadCells]:
    parts = pl.concat_str(
        [pl.lit(table.text(i)) for i in columns], separator=" ", ignore_nulls=True
    )
    names = _usually_spelled(pl.select(parts).to_series().replace("", None))
    return names, BadCells(names.is_null(), columns[0], "is empty")


def _usually_spelled(names: pl.Series) -> pl.Series:
    """Logs are typed, so names that differ in case, spaces or a last point get one spelling."""
    counts = names.drop_nulls().alias("name").value_counts().sort("count", "name", descending=True)
    usual: dict[str, str] = {}
    spelled = [usual.setdefault(loose(name).rstrip("."), name) for name in tidy(counts["name"])]
    return names if spelled == counts["name"].to_list() else names.replace(counts["name"], spelled)


def _intervals(table: Table, first: int, second: int, named: list[int]) -> pl.DataFrame:
    (start, no_start), (end, no_end) = times(table, first), times(table, second)
    if (end < start).sum() > (start < end).sum() and "start" not in loose(table.header[first]):
        start, end, first, second = end, start, second, first
    names, nameless = _names(table, named)
    backwards = BadCells(end < start, second, "is before the event's start")
    table.settle([no_start, no_end, nameless, backwards])
    log = pl.DataFrame({"start": start, "end": end, "name": names, "offset": offsets(table, first)})
    log = log.filter(pl.col("start") <= pl.col("end"), pl.col("name").is_not_null())
    if log.is_empty():
        raise table.file.error("has no row that can be read")
    return log


def _switches(
    table: Table, moment: int, named: list[int], state: int, marks: list[int]
) -> EventLog:
    (start, no_start), (names, nameless) = times(table, moment), _names(table, named)
    words = table.text(state).str.to_lowercase().fill_null("")
    log = pl.DataFrame({"start": start, "name": names, "offset": offsets(table, moment)})

    # A thermometer is never ON or OFF, and gives other numbers than 0 and 1.
    numeric = roughly(words).is_not_null()
    switching = words.is_in(ON + OFF)
    measures, switches = pl.lit(numeric & ~switching), pl.lit(switching & ~numeric)
    meter = log.with_columns(measures=measures, switches=switches).select(
        (pl.col("measures").any() & ~pl.col("switches").any()).over("name")
    )
    reading = meter.to_series() & numeric
    unread = BadCells(~switching & ~reading, state, "is neither ON nor OFF")
    faults = [no_start, nameless, unread]
    marked = None
    for column in marks[:1]:
        name, word = table.text(column).str.extract_groups(MARK).struct.unnest()
        cause = "is not an activity followed by begin or end"
        faults.append(BadCells(name.is_null() & table.text(column).is_not_null(), column, cause))
        begins = word.str.to_lowercase() != "end"
        marked = log.with_columns(name=_usually_spelled(name), on=begins)
    table.settle(faults)
    if reading.any():
        meters = listed(names.filter(reading).drop_nulls().unique().sort().to_list())
        count = f"{reading.sum():,} reading{'s' * (reading.sum() > 1)}"
        table.file.note(f"left out {count} of {meters}: only ON and OFF are sliced")
    events = log.with_columns(on=words.is_in(ON)).filter(switching & ~reading)
    if not events.drop_nulls(["start", "name"])["on"].any():
        raise table.file.error("nothing in it is ever ON")
    return EventLog(_paired(events), None if marked is None else _paired(marked))


def _paired(log: pl.DataFrame) -> pl.DataFrame:
    """An ON lasts until the next OFF of its name. Repeats of either change nothing."""
    log = log.drop_nulls(["start", "name"])
    if len(log) and log["start"][0] > log["start"][-1]:  # Newest first decides among equal times.
        log = log.reverse()
    return (
        log.sort("start", maintain_order=True)
        .filter(pl.col("on") != pl.col("on").shift(fill_value=False).over("name"))
        .with_columns(end=pl.col("start").shift(-1).over("name"))
        .filter("on")
        .select("start", "end", "name", "offset")
    )
