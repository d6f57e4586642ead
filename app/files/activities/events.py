"""Events of a home's sensors and activities, cut into time slices.

The features are those of van Kasteren et al. (2011): `raw` is 1 in each slice in which a sensor
fires, `change` where it starts or stops, and `last` for the sensor that changed most recently.
"""

from collections.abc import Sequence
from datetime import datetime, time, timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

from app.files.tables.table import listed, loose
from decoders.errors import InvalidRequest, TooLarge

FEATURES = ("raw", "change", "last")
IDLE = "idle"
MOST_CELLS = 10**9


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
    if logs["offset"].has_nulls() and (logs["offset"].to_physical() != 0).any():
        raise InvalidRequest("only some times have an offset from UTC; write all with one, or none")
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
    table = {"time": starts, "day": (starts + _lead(starts, logs) - into_day).dt.date()}
    if activities is not None:
        table["activity"] = _labels(in_slices(activities), count)
    return pl.DataFrame(table | _features(in_slices(sensors), count, columns))


def trimmed(slices: pl.DataFrame) -> pl.DataFrame:
    """From the first activity to the last. Outside, `idle` may only mean that no log was kept."""
    times = pl.col("time").filter(pl.col("activity") != IDLE)
    return slices.filter(pl.col("time").is_between(times.min(), times.max()))


def _lead(starts: pl.Series, logs: pl.DataFrame) -> pl.Series:
    """How far the home's clocks are ahead of UTC in each slice: as at the event before it."""
    events = logs.sort("start")
    before = events["start"].search_sorted(starts, "right").clip(1) - 1
    return events["offset"].gather(before).fill_null(timedelta())


def _labels(activities: pl.DataFrame, count: int) -> pl.Series:
    """Of the activities that touch a slice, the one that began last."""
    covered = activities.sort("start", maintain_order=True).select(
        "name", slice=pl.int_ranges("first", pl.col("last") + 1)
    )
    latest = covered.explode("slice").unique("slice", keep="last")
    return pl.repeat(IDLE, count, eager=True).scatter(latest["slice"], latest["name"])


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
