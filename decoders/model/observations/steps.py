"""What every reader of observations does: find the steps, sort them by form, and find a fault."""

import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress, repeat
from typing import Any, TypeAlias

import numpy as np

from decoders.common.arrays import Array, Ints, unwrap_column
from decoders.errors import OBSERVATIONS, quoted
from decoders.model.observations.columns import columns_of

Steps: TypeAlias = list[Any] | tuple[Any, ...] | Array

UNKNOWN = -1  # the index of a name that the model lacks


def steps_of(observations: Any, names: Sequence[str] | None = None) -> Steps:
    """A list of steps or a numeric array. Columns are matched to `names`."""
    if type(observations) is list:
        return observations
    try:
        steps = unwrap_column(_stacked(observations, names), OBSERVATIONS)
    except (TypeError, ValueError, RuntimeError):  # such as a tensor that is on a GPU
        raise OBSERVATIONS.refuse(f"NumPy cannot read {quoted(observations)}.") from None
    if isinstance(steps, list | tuple | range):
        return list(steps)
    if not isinstance(steps, np.ndarray):
        advice = ' Columns go inside {"columns": …}.' * isinstance(steps, dict)
        raise OBSERVATIONS.refuse(f"Give a list of observations, not {quoted(steps)}.{advice}")
    if steps.dtype.kind in "fiub":
        return steps
    if steps.dtype.kind not in "SUT":
        raise OBSERVATIONS.refuse(f"Give an array of numbers or names, not of {steps.dtype.name}.")
    return list((np.char.decode(steps, "latin-1") if steps.dtype.kind == "S" else steps).tolist())


def column_names(observations: Any) -> list[str] | None:
    columns = columns_of(observations)
    return None if columns is None else columns.names


def _stacked(observations: Any, names: Sequence[str] | None) -> Any:
    if (columns := columns_of(observations)) is None:
        return observations
    chosen = [columns[name] for name in columns.matched(names)]
    if len(chosen) == 1:
        return chosen[0]
    if all(isinstance(column, np.ndarray) for column in chosen):
        return np.column_stack(chosen)
    return list(zip(*chosen, strict=True))


def by_kind(steps: Sequence[Any], samples: Sequence[Any]) -> Iterator[tuple[type, Ints, Any]]:
    """Groups the steps by the type of their `samples`: (the type, their numbers, the steps)."""
    kinds = list(dict.fromkeys(map(type, samples)))
    if len(kinds) == 1:
        yield kinds[0], np.arange(len(steps)), steps
        return
    codes = np.fromiter(map(kinds.index, map(type, samples)), np.int64, len(steps))
    for code, kind in enumerate(kinds):
        yield kind, np.flatnonzero(codes == code), list(compress(steps, (codes == code).tobytes()))


def first_cells(rows: Sequence[Any]) -> list[Any]:
    """The first entry of each row. An empty row, which lists no names, has an empty name."""
    return list(map(next, map(iter, rows), repeat("")))


def first_fault(steps: Steps, read: Callable[[Any], object]) -> tuple[int, Any]:
    """The index and value of the first step for which `read` gives None, found by halving."""
    low, high = 0, len(steps)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if read(steps[low:middle]) is None else (middle, high)
    step = steps[low]
    return low, step.tolist() if isinstance(step, np.ndarray | np.generic) else step


def look_up(names: Sequence[Any], positions: dict[Any, int], unknown: int) -> Ints:
    return _packed(map(positions.get, names, repeat(unknown)), len(names))


def lengths_of(rows: Sequence[Any]) -> Ints:
    return _packed(map(len, rows), len(rows))


def _packed(integers: Iterable[int], count: int) -> Ints:
    """An array of these integers, made twice as fast as by `np.fromiter`."""
    return np.frombuffer(struct.pack(f"{count}q", *integers), np.int64)
