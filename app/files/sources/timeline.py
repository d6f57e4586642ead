"""How the rows of a table form sequences in time: their groups, their order and their gaps."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self

import numpy as np
import polars as pl

from app.files.options import Layout
from app.files.sources import gaps
from app.files.sources.columns import UNLESS_TIME, is_like_id, time_column
from app.files.sources.gaps import Stretch
from app.files.sources.margins import SUMMARY, SUMMED
from app.files.tables.dates import offsets
from app.files.tables.table import BadCells, Table, likewise
from decoders.common.arrays import Array, Floats, Ints
from decoders.common.cost import Cost
from decoders.errors import TooLarge, quoted

MOST_FILLED = 10**8
HOUR = 3600 * 10**6  # in the microseconds that times count
SUNDAY = 7


@dataclass(frozen=True)
class Timeline:
    """Sequence i is the steps from `bounds[i]` to `bounds[i + 1]`, oldest first."""

    bounds: Ints
    order: Array | None  # the row of each step, unless that is the step's own number

    @classmethod
    def of(cls, rows: int, keys: Ints | None, reverse: bool) -> tuple[Self, Ints]:
        """Rows with one key form a sequence. Also gives the key of each sequence.

        Keys count up from 0 in the order in which they first occur.
        """
        order = np.arange(rows, dtype=np.int32)[::-1] if reverse else None
        if keys is None:
            return cls(np.array([0, rows]), order), np.zeros(1, np.int64)
        met = np.arange(int(keys.max()) + 1)
        if reverse:
            met = pl.Series(keys[::-1]).unique(maintain_order=True).to_numpy()
            keys = met.argsort()[keys[::-1]]
        if (keys[1:] < keys[:-1]).any():
            grouped = keys.argsort(kind="stable")
            order = (grouped if order is None else order[grouped]).astype(np.int32)
        return cls(np.append(0, np.bincount(keys).cumsum()), order), met

    def steps(self, rows: Any) -> Any:
        """Values for each row, in the order of the steps."""
        return rows if self.order is None else rows[self.order]

    def rows(self, steps: Any) -> Any:
        """Values for each step, in the order of the rows."""
        return steps if self.order is None else steps[self.order.argsort()]

    def row(self, step: int) -> int:
        return int(step if self.order is None else self.order[step])


def read_clock(
    table: Table, layout: Layout, timeline: Timeline
) -> tuple[int | None, dict[int, list[Stretch]]]:
    """The time column, once it is seen to run forwards in each sequence, and the cuts at gaps."""
    if not (found := time_column(table, layout)):
        return None, {}
    column, readings = found
    if readings[0].has_nulls():
        table.refuse(table.each(column, lambda x: x.str.contains(SUMMARY)), column, SUMMED)
        odd = readings[0].is_null() & ~table.each(column, table.is_missing)
        table.settle([BadCells(odd, column, f"is not a time like the others ({UNLESS_TIME})")])
    for times in readings:
        steps = timeline.steps(times)
        changes = _changes(steps, timeline.bounds)
        if len(repeats := _repeated_hours(steps, changes)) and not offsets(table, column).count():
            changes[repeats] += HOUR
            if not (changes < 0).any():
                said = f"column {quoted(table.name(column))} repeats an hour, as summer time ends"
                line = table.lines[timeline.row(repeats[0])]
                table.file.note(f"{said}; the rows are read in their order", line)
        if not (changes < 0).any():
            tick = gaps.tick_of(changes)
            if tick and times.has_nulls():  # Rows without a time took a tick each.
                known = np.flatnonzero(steps.is_not_null())
                changes[known[1:]] -= (np.diff(known) - 1) * tick
            return column, _cuts(table, column, layout, timeline, changes, tick)

    advice = "leave out --reverse" if layout.reverse else "give --reverse"
    if not any(_runs_back(timeline.steps(times), timeline.bounds) for times in readings):
        ids = (table.name(i) for i in range(len(table.header)) if is_like_id(table, i))
        option = " ".join(["--sequence", *map(quoted, ids)][:2])
        advice = "sort the rows if they are out of order"
        if not layout.sequence:
            advice += f", or tell sequences apart with {option}"
    row = timeline.row(int(np.argmax(changes < 0)))
    raise table.error(row, column, f"runs backwards; {advice} (or {UNLESS_TIME})")


def _repeated_hours(times: pl.Series, changes: Floats) -> Ints:
    """The steps at which a rising clock is set back an hour, in the night before a Sunday."""
    back = np.flatnonzero(changes < 0)
    if not len(back) or not times.dtype.is_temporal() or not (changes > 0).any():
        return back[:0]
    later = times.gather(back) + timedelta(hours=2)  # Some countries do it before midnight.
    at_night = ((later.dt.weekday() == SUNDAY) & (later.dt.hour() < 6)).to_numpy()
    # It happens once a night, so any other step back in the same run of steps is disorder.
    runs = np.isnan(changes).cumsum()[back]
    once = pl.DataFrame({"run": runs, "day": later.dt.date()}).is_unique().to_numpy()
    repeats: Ints = back[at_night & once & (changes[back] >= -HOUR)]
    return repeats


def _runs_back(times: pl.Series, bounds: Ints) -> bool:
    """Whether each sequence would run forwards if it were read from its end."""
    changes = _changes(times := times.reverse(), bounds[-1] - bounds[::-1])
    return int(np.count_nonzero(changes < 0)) == len(_repeated_hours(times, changes))


def _changes(times: pl.Series, bounds: Ints) -> Floats:
    """The time since the step before; NaN at the start of a sequence, or where it is not known."""
    changes, last, start = np.empty(len(times)), np.nan, 0
    for block in times.to_physical().to_frame().iter_slices(2**16):
        values = block.to_series().cast(pl.Float64).fill_nan(None).forward_fill().fill_null(last)
        with np.errstate(invalid="ignore", over="ignore"):
            changes[start : (start := start + len(values))] = np.diff(values, prepend=last)
        last = values[-1]
    if times.has_nulls():  # No sequence takes its first time from the one before.
        known = np.append(np.flatnonzero(times.is_not_null()), len(times) - 1)
        changes[known[known[:-1].searchsorted(bounds[:-1])]] = np.nan
    changes[bounds[:-1]] = np.nan
    return changes


def _cuts(
    table: Table,
    column: int,
    layout: Layout,
    timeline: Timeline,
    changes: Floats,
    tick: float | None,
) -> dict[int, list[Stretch]]:
    if layout.gaps == "join":
        return {}
    file, name = table.file, quoted(table.name(column))
    if layout.gaps == "fill":
        if tick is None:
            raise file.error(f"--gaps fill needs a regular clock, and column {name} is none")
        skipped = gaps.skipped_ticks(changes, tick)
        if (count := skipped.sum()) > MOST_FILLED:
            raise TooLarge(
                f"{file.name}: --gaps fill would add {count:,.0f} steps, past the limit of "
                f"{MOST_FILLED:,}; check the dates in column {name}, or give --gaps split"
            )
        file.admit(Cost(100 * int(count), 8 * int(count) * (len(table.header) + 2)))
        if count:
            file.note(f"filled the gaps in column {name} with {count:,.0f} missing steps")
        return gaps.filled(skipped, timeline.bounds)
    if tick is None or not len(steps := gaps.breaks(changes, tick)):
        return {}
    lines = table.lines.gather([timeline.row(step) for step in steps])
    said = f"column {name} skips {changes[steps[0]] / tick:,.0f} ticks{likewise(file, lines)}"
    file.note(f"{said}, so a new sequence starts; --gaps join or fill keeps it whole", lines[0])
    return gaps.split(steps, timeline.bounds)
