"""Which columns of a table only say where a row stands: its dates, counters and identifiers.

The command line and `fit` on a data frame both leave such columns out of the observations.
"""

import re
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np

from decoders.common.arrays import Array

TIME_NAMES = ("datetime", "timestamp", "date", "time", "year")  # The earlier, the surer.
PLACE_NAMES = {*TIME_NAMES, "", "t", "day", "month", "step", "id", "index", "row", "rownames"}
SAMPLE_ROWS = 1000  # enough to tell what sort of column it is

DAYS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"),
    *("%b %d %Y", "%B %d %Y", "%d%b%Y", "%d/%b/%Y", "%d. %m. %Y", "%Y年%m月%d日"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),  # Only a whole column tells these apart.
)
MONTHS = ("%Y-%m", "%Y/%m", "%m/%Y", "%b %Y", "%B %Y", "%b-%y", "%YM%m")
QUARTERS = ("%YQ%m", "%Y-Q%m", "%Y Q%m", "Q%m %Y", "Q%m-%Y")  # %m is the quarter's number.
DATES = (*DAYS, *(day.replace("%Y", "%y") for day in DAYS), *MONTHS, *QUARTERS)
WEEKDAY = r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "


def date_forms(text: str) -> list[str]:
    """The `strptime` forms of the date with which `text` begins. A time of day may follow it."""
    if re.match(r"\d{8}(T\d{4}| \d+:)", text):
        return ["%Y%m%d"]
    day = re.split(r",?[T_\s]\d+:", re.sub(WEEKDAY, "", text[:100]))[0]
    return [form for form in DATES if _fits(day, form)]


def marks_place(name: str, samples: Sequence[Array], *, alone: bool = False) -> bool:
    """Whether a column is no observation, by its name and the first values of each sequence.

    A column that is `alone` in its table is an observation unless its name says otherwise.
    """
    name = name.strip().casefold()
    numeric = bool(samples) and all(sample.dtype.kind in "fiu" for sample in samples)
    if name in PLACE_NAMES:
        return not (numeric and _is_measured(name, samples))
    if alone or numeric:
        return not alone and _is_counter(samples)
    first = next((cell for sample in samples for cell in sample if not _is_empty(cell)), None)
    if isinstance(first, str):
        return bool(date_forms(first.strip()))
    return isinstance(first, date | time | timedelta | np.datetime64 | np.timedelta64)


def observed_columns(frames: Sequence[Any], names: list[str]) -> list[str]:
    """The columns of data frames that do not mark a row's place; or all, if that leaves none."""

    def samples(name: str) -> list[Array]:
        return [np.asarray(frame[name])[:SAMPLE_ROWS] for frame in frames]

    return [name for name in names if not marks_place(str(name), samples(name))] or names


def _is_measured(name: str, samples: Sequence[Array]) -> bool:
    """Whether it goes up and down despite its name, as an animal's step or a reaction time does."""
    changes = _changes(samples)
    wanders = 4 * min(np.count_nonzero(changes > 0), np.count_nonzero(changes < 0)) > len(changes)
    return bool(wanders and (name in ("t", "step") or (changes != np.rint(changes)).any()))


def _is_counter(samples: Sequence[Array]) -> bool:
    """Whether each row differs from the one before by the same amount, which is not 0."""
    changes = _changes(samples)
    return bool(len(changes) > 1 and changes[0] and np.allclose(changes, changes[0], 1e-6, 0))


def _changes(samples: Sequence[Array]) -> Array:
    finite = (sample[np.abs(sample.astype(float)) < 1e300].astype(float) for sample in samples)
    return np.concatenate([np.diff(values) for values in finite])


def _is_empty(cell: object) -> bool:
    return cell is None or isinstance(cell, float)  # Data frames put NaN in columns of any sort.


def _fits(text: str, form: str) -> bool:
    try:  # Each form is compiled anew, so its punctuation is compared first.
        alike = re.findall("[-/.,]", text) == re.findall("[-/.,]", form)
        return alike and bool(re.search(r"\d\D|\D\d", text) and datetime.strptime(text, form))
    except ValueError:
        return False
