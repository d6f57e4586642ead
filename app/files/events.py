"""Event logs of a home's sensors and activities, cut into time slices.

The features are those of van Kasteren et al. (2011): `raw` is 1 in each slice in which a sensor
fires, `change` where it starts or stops, and `last` for the sensor that changed most recently.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, time, timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

from app.files.dates import is_dated, times
from app.files.table import Table, inert, listed, loose
from decoders.errors import InvalidRequest, TooLarge

FEATURES = ("raw", "change", "last")
IDLE = "idle"
MOST_CELLS = 10**9
ON = ("on", "open", "true", "1", "start", "begin")
OFF = ("off", "close", "closed", "false", "0", "stop", "end")
NAME_COLUMNS = ("name", "sensor", "activity", "label")


def read_events(table: Table) -> pl.DataFrame:
    """A log as the columns `start`, `end` and `name`. An event that never ends has no `end`."""
    filled = [i for i in range(len(table.header)) if len(table.sample(i))]
    dated = [i for i in filled if is_dated(table, i)]
    clocks = [i for i in filled if table.sample(i).str.contains(r"^\d\d?:\d\d").all()]
    others = [i for i in filled if i not in dated + clocks]
    if dated and clocks:
        table, dated = _with_days(table, clocks, dated), clocks
    named = [i for i in others if loose(table.header[i]) in NAME_COLUMNS]
    # Sensors may be numbered 0, 1, 2, so the switch is the column with the most ON and OFF.
    switches = {i: table.sample(i).str.to_lowercase().is_in(ON + OFF).sum() for i in others}
    switch = sorted((i for i in others if switches[i] and i not in named), key=switches.__getitem__)
    names = named or [i for i in others if len(dated) == 2 or i not in switch[-1:]]
    match dated, names, switch:
        case [first, second], [name], _:
            return _intervals(table, first, second, name)
        case [moment], [name], [*_, state]:
            return _switches(table, moment, name, state)
    if not dated:
        option = "--separator" if len(table.header) == 1 else "--date-format"
        raise table.file.error(f"has no column of dates, as 2024-01-31 13:00; or give {option}")
    raise table.file.error(
        f"cannot tell what the columns {listed(table.header)} hold: a log has a start, an end and "
        "a name, or a time, a name and ON or OFF; if it has more, call one sensor or activity"
    )


def _with_days(table: Table, clocks: list[int], days: list[int]) -> Table:
    """Where dates and times of day stand apart, each time gets the date to its left."""
    cells = table.cells.clone()
    for clock in clocks:
        day = max((day for day in days if day < clock), default=days[0])
        joined = table.text(day) + " " + table.text(clock)
        cells.replace_column(clock, joined.alias(cells.columns[clock]))
    return replace(table, cells=cells)


def _names(table: Table, column: int) -> pl.Series:
    """Logs are often typed, so names that differ in case or spacing get the commonest spelling."""
    names, usual = table.names(column), dict[str, str]()
    counts = names.alias("name").value_counts().sort("count", "name", descending=True)
    return names.replace({name: usual.setdefault(loose(name), name) for name in counts["name"]})


def _intervals(table: Table, first: int, second: int, name: int) -> pl.DataFrame:
    start, end = times(table, first), times(table, second)
    if (end < start).sum() > (start < end).sum() and "start" not in loose(table.header[first]):
        start, end, second = end, start, first
    table.refuse(end < start, second, "is before the event's start")
    return pl.DataFrame({"start": start, "end": end, "name": _names(table, name)})


def _switches(table: Table, moment: int, name: int, state: int) -> pl.DataFrame:
    """An ON lasts until the next OFF of its name. Repeats of either change nothing."""
    words = table.names(state).str.to_lowercase()
    table.refuse(~words.is_in(ON + OFF), state, "is neither ON nor OFF")
    log = pl.DataFrame({"start": times(table, moment), "name": _names(table, name)})
    log = log.with_columns(on=words.is_in(ON))
    if log["start"][0] > log["start"][-1]:  # Newest first, which decides among equal times.
        log = log.reverse()
    return (
        log.sort("start", maintain_order=True)
        .filter(pl.col("on") != pl.col("on").shift(fill_value=False).over("name"))
        .with_columns(end=pl.col("start").shift(-1).over("name"))
        .filter("on")
        .select("start", "end", "name")
    )


def time_slices(
    sensors: pl.DataFrame,
    activities: pl.DataFrame | None,
    length: timedelta,
    day_starts: time,
    columns: Sequence[str] | None = None,
) -> pl.DataFrame:
    """A row for each slice: `time`, `day`, `activity` if any were logged, and `columns`.

    Those are named as `change:Fridge`. By default there is one for each feature and sensor.
    """
    logs = pl.concat([sensors] if activities is None else [sensors, activities])
    if sensors.is_empty():
        raise InvalidRequest("no sensor is ever ON")
    first, last = logs.select(
        pl.min("start"), pl.max_horizontal("start", "end").max().alias("end")
    ).row(0)
    midnight = datetime.combine(first, time())
    origin = first - (first - midnight) % length
    count = (last - origin) // length + 1
    names = sensors["name"].unique().sort().to_list()
    columns = columns or [f"{feature}:{name}" for feature in FEATURES for name in names]
    if count * (len(columns) + 24) > MOST_CELLS:
        raise TooLarge(
            f"the logs run from {first} to {last}: {count:,} slices of {len(columns):,} features, "
            f"past the limit of {MOST_CELLS:,} cells; check those dates, or give more --seconds"
        )

    def in_slices(log: pl.DataFrame) -> pl.DataFrame:
        """Adds the slices in which each event starts and stops, and the last that it fills."""
        unit = length // timedelta(microseconds=1)
        start, end = ((pl.col(x) - origin).dt.total_microseconds() for x in ("start", "end"))
        filled = pl.max_horizontal(start, (end - 1).fill_null(count * unit - 1))
        return log.with_columns(first=start // unit, stop=end // unit, last=filled // unit)

    starts = pl.datetime_range(origin, last, length, time_unit="us", eager=True)
    into_day = datetime.combine(first, day_starts) - midnight
    table = {"time": starts, "day": (starts - into_day).dt.date()}
    if activities is not None:
        table["activity"] = _labels(in_slices(activities), count)
    return pl.DataFrame(table | _features(in_slices(sensors), count, columns))


def trimmed(slices: pl.DataFrame) -> pl.DataFrame:
    """From the first activity to the last. Outside, `idle` may only mean that no log was kept."""
    if "activity" not in slices.columns:
        raise InvalidRequest("--trim needs a log of activities")
    times = pl.col("time").filter(pl.col("activity") != IDLE)
    return slices.filter(pl.col("time").is_between(times.min(), times.max()))


def _labels(activities: pl.DataFrame, count: int) -> pl.Series:
    """Of the activities that touch a slice, the one that began last."""
    covered = activities.sort("start", maintain_order=True).select(
        "name", slice=pl.int_ranges("first", pl.col("last") + 1)
    )
    latest = covered.explode("slice").unique("slice", keep="last")
    names = latest["name"].replace({name: inert(name) for name in activities["name"].unique()})
    return pl.repeat(IDLE, count, eager=True).scatter(latest["slice"], names)


def _features(sensors: pl.DataFrame, count: int, columns: Sequence[str]) -> dict[str, pl.Series]:
    starts = sensors.select("name", time="start", slice="first")
    stops = sensors.select("name", time="end", slice="stop").drop_nulls()
    changes = pl.concat([stops, starts]).sort("time", maintain_order=True)
    latest = changes.unique("slice", keep="last")
    most_recent = pl.repeat(None, count, dtype=pl.String, eager=True)
    most_recent = most_recent.scatter(latest["slice"], latest["name"]).forward_fill()

    logged = {loose(name): name for name in sensors["name"].unique()}

    def tally(slices: pl.Series) -> NDArray[np.int64]:
        return np.bincount(slices.to_numpy(), minlength=count + 1)[:count]

    def feature(column: str) -> pl.Series:
        kind, _, name = column.partition(":")
        name = logged.get(loose(name), name)
        match kind:
            case "raw":
                own = sensors.filter(name=name)
                return pl.Series(np.cumsum(tally(own["first"]) - tally(own["last"] + 1)) > 0)
            case "change":
                return pl.Series(tally(changes.filter(name=name)["slice"]) > 0)
            case "last":
                return most_recent.is_in([name]).fill_null(False)
        raise InvalidRequest(f"the model reads {listed([column])}, which is no feature of a log")

    return {column: feature(column).cast(pl.UInt8) for column in columns}
