"""Finds the symbols or features of sequences that come without a model.

It passes over whatever is malformed, which the reader that it leads to then refuses.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from decoders.common.arrays import numbers
from decoders.errors import StatepathError
from decoders.model.observations.columns import Columns, is_keyed
from decoders.model.observations.steps import by_kind, steps_of
from decoders.model.observations.symbols import LARGEST_CODE
from decoders.model.tables.axes import Axis

SPARE_INDICES = 2**16  # integers that leave more indices than this unused are taken as names


def find_symbols(
    sequences: Sequence[Any],
    missing: Collection[str],
    features: Sequence[str] | None = None,
    indexed: bool = True,
) -> Axis:
    """The symbols: the names that occur, sorted. If `indexed`, integers alone give 0…highest."""
    sequences = [_column(one, features) for one in sequences]
    characters = set().union(*(one for one in sequences if isinstance(one, str)))
    folded = {name.lower() for name in missing}
    names = {character for character in characters if character.lower() not in folded}
    arrays: list[Any] = [one.ravel() for one in sequences if isinstance(one, np.ndarray)]
    steps = list(chain.from_iterable(one for one in sequences if isinstance(one, list)))
    for kind, _, group in by_kind(steps, steps):
        if issubclass(kind, str):
            names.update(map(str, set(group)))
        elif (array := numbers(group)) is not None:
            arrays.append(array.ravel())
    values = np.unique(np.concatenate([np.empty(0, np.int64), *arrays]))
    integers = values[np.abs(values) < LARGEST_CODE].astype(np.int64).tolist()
    integers = [integer for integer in dict.fromkeys(integers) if str(integer) not in missing]
    names.difference_update(missing, map(str, integers))
    if (
        indexed
        and not names
        and all(0 <= index < len(integers) + SPARE_INDICES for index in integers)
    ):
        return Axis("symbol", max(integers, default=0) + 1)
    symbols = (*map(str, integers), *sorted(names))
    return Axis("symbol", len(symbols), symbols)


def find_features(sequences: Sequence[Any]) -> Axis:
    """The features: a table's columns, the first row's numbers, or the names that occur."""
    for one in sequences:
        if isinstance(one, Columns):
            return Axis("feature", len(one.names), tuple(one.names))
        if isinstance(one, np.ndarray) and one.size:
            return Axis("feature", one.shape[1] if one.ndim > 1 else 1)
    steps = list(chain.from_iterable(one for one in sequences if isinstance(one, list)))
    names: set[str] = set()
    for kind, _, group in by_kind(steps, steps):
        if issubclass(kind, dict):
            names.update(map(str, chain.from_iterable(group)))
        elif issubclass(kind, list | tuple | np.ndarray) and (row := _first_filled(group)):
            if not isinstance(row[0], str):
                return Axis("feature", len(row))
            names.update(filter(str.__instancecheck__, chain.from_iterable(group)))
    return Axis("feature", len(names), tuple(sorted(names))) if names else Axis("feature", 1)


def holds_text(columns: Sequence[Any]) -> bool:
    """Whether the first value of these columns that is not missing is a string."""
    for column in columns:
        if isinstance(column, np.ndarray) and column.size:
            return column.dtype.kind in "SUT"
        for value in column:
            if value is not None and value == value:
                return isinstance(value, str)
    return False


def _column(observations: Any, features: Sequence[str] | None) -> Any:
    """The symbols' own column, if they come in a table or in keyed steps."""
    if features and is_keyed(observations):
        return [step.get(features[0]) for step in observations if isinstance(step, dict)]
    with suppress(StatepathError):
        if isinstance(observations, Columns):
            observations = observations[next(iter(observations.matched(features)))]
        return observations if isinstance(observations, str) else steps_of(observations)
    return []


def _first_filled(rows: Sequence[Any]) -> Any:
    row = rows[0].tolist() if isinstance(rows[0], np.ndarray) else next(filter(None, rows), None)
    return row if isinstance(row, list | tuple) else None
