"""Observations by column: `{"columns": {name: values}}`, a data frame, or steps keyed by name."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from itertools import chain, repeat
from typing import Any, TypeVar

from decoders.common.arrays import is_packed, unwrap_column
from decoders.common.stopping import may_stop
from decoders.errors import OBSERVATIONS, InvalidObservation, Keys, StatepathError, hint, quoted

T = TypeVar("T")


class Columns:
    """Named columns of one length, each of which is validated only when it is read."""

    def __init__(self, table: Any, names: Iterable[str], steps: int) -> None:
        self.table, self.names, self.steps = table, list(names), steps
        self._known = set(self.names)

    def __len__(self) -> int:
        return self.steps

    def __getitem__(self, name: str) -> Any:
        """The column as a list, an array or a string, in which pandas' gaps are None or NaN."""
        if name not in self._known:
            advice = hint(name, map(str, self.names))
            raise OBSERVATIONS.refuse(f"The table has no column {quoted(name)}; {advice}")
        column = unwrap_column(self.table[name], OBSERVATIONS.at("columns", name))
        return list(column) if isinstance(column, tuple | range) else column

    def read(self, name: str, read: Callable[[Any], T]) -> T:
        """`read` on one column. Its errors come to name the column and the row."""
        may_stop()
        column = self[name]
        try:
            return read(column)
        except InvalidObservation as error:
            error.path = self.path_to(name, error.step)
            error.detail = f"In the column {quoted(name)}: {error.detail}"
            raise

    def path_to(self, name: str, step: int | None) -> Keys:
        return (*OBSERVATIONS.path, "columns", name, *(() if step is None else (step,)))

    def matched(self, names: Sequence[str] | None) -> Sequence[str]:
        """The columns for a model with these names. Without any, all are taken in order."""
        lone = len(self.names) == len(names or ()) == 1 and not isinstance(self.table, dict)
        return self.names if names is None or lone else names


class KeyedSteps(Columns):
    """A list of steps, each null or `{"name": value}`, seen by column."""

    def __init__(self, steps: list[Any], absent: Mapping[str, Any]) -> None:
        """`absent` has each column, with what stands for it in a step that leaves it out."""
        self.given, skipped = steps, dict.fromkeys(absent)
        rows = [skipped if step is None else step for step in steps]
        if not all(map(isinstance, rows, repeat(dict))):
            at = next(t for t, row in enumerate(rows) if not isinstance(row, dict))
            names = ", ".join(map(quoted, list(absent)[:12]))
            raise OBSERVATIONS.at(at).refuse(
                f"This model reads its columns by name ({names}). Give an object here, not "
                f'{quoted(rows[at])}; or give the whole sequence as {{"columns": {{…}}}}.'
            )
        if not set(chain.from_iterable(rows)) <= absent.keys():
            at, key = next(
                (t, key) for t, row in enumerate(rows) for key in row if key not in absent
            )
            detail = f"There is no column {quoted(key)}; {hint(key, absent)}"
            raise OBSERVATIONS.at(at, str(key)).refuse(detail)
        table = {
            name: list(map(dict.get, rows, repeat(name), repeat(default)))
            for name, default in absent.items()
        }
        super().__init__(table, table, len(steps))

    def path_to(self, name: str, step: int | None) -> Keys:
        return (*OBSERVATIONS.path, *(() if step is None else (step, name)))


class LoneColumn(Columns):
    """The observations of a model that reads one column only, given without its name."""

    def __init__(self, name: str, observations: Any) -> None:
        super().__init__({name: observations}, [name], count_steps(observations))

    def path_to(self, name: str, step: int | None) -> Keys:
        return (*OBSERVATIONS.path, *(() if step is None else (step,)))


def columns_of(observations: Any) -> Columns | None:
    """The observations by column, if they come so. A frame with numbered columns does not."""
    if isinstance(observations, Columns):
        return observations
    if isinstance(observations, dict):
        return _written(observations) if is_by_column(observations) else None
    if not hasattr(observations, "__len__"):  # a lazy frame has names, but no values yet
        return None
    names = getattr(observations, "columns", None)
    if names is None:
        names = getattr(getattr(observations, "dtype", None), "names", None) or ()
    if not any(isinstance(name, str) for name in names):
        return None
    return Columns(observations, names, count_steps(observations))


def is_by_column(observations: Any) -> bool:
    return isinstance(observations, dict) and "columns" in observations


def is_keyed(observations: Any) -> bool:
    """Whether this is a list in which the first step that is not null is an object."""
    steps = observations if isinstance(observations, list | tuple) else ()
    return isinstance(next((step for step in steps if step is not None), None), dict)


def count_steps(observations: Any) -> int:
    """The length of observations in any form, before they are validated; 0 if they have none."""
    if is_by_column(observations):
        table = observations["columns"]
        return max(map(_length, table.values()), default=0) if isinstance(table, dict) else 0
    return _length(observations)


def each_sequence(read: Callable[[Any], T], sequences: Sequence[Any]) -> list[T]:
    """`read` on each sequence of a fit. Its errors come to point at that sequence."""
    results: list[T] = []
    try:
        for sequence in sequences:
            results.append(read(sequence))
    except StatepathError as error:
        raise error.within("sequences", len(results)) from None
    return results


def _length(value: Any) -> int:
    if is_packed(value):
        shape = value.get("shape")
        steps = shape[0] if isinstance(shape, list | tuple) and shape else 0
        return min(max(steps, 0), 2**48) if type(steps) is int else 0
    sized = isinstance(value, Sized) and not isinstance(value, dict)
    return len(value) if sized and getattr(value, "ndim", None) != 0 else 0


def _written(observations: dict[Any, Any]) -> Columns:
    table, place = observations["columns"], OBSERVATIONS.at("columns")
    if len(observations) > 1:
        name = next(key for key in observations if key != "columns")
        raise OBSERVATIONS.at(str(name)).refuse(f"Give only 'columns' here, not {quoted(name)}.")
    if not isinstance(table, dict) or not table:
        raise place.refuse(f"Give an object with a list for each column, not {quoted(table)}.")
    steps = count_steps(observations)
    for name, column in table.items():
        listed = isinstance(column, Sized) and (is_packed(column) or not isinstance(column, dict))
        if not listed or getattr(column, "ndim", None) == 0:
            raise place.at(str(name)).refuse(f"Give a list of values, not {quoted(column)}.")
        if _length(column) != steps:
            detail = f"Give {steps:,} values, as the longest column has, not {_length(column):,}."
            raise place.at(str(name)).refuse(detail)
    return Columns(table, table, steps)
