"""Observations that are symbols: names, indices, numerals or the characters of one string."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from decoders.common.arrays import Array, Ints, integers, numbers
from decoders.errors import OBSERVATIONS, hint, quoted
from decoders.model.kernels.reading import all_below
from decoders.model.observations.columns import Columns, KeyedSteps, columns_of, is_keyed
from decoders.model.observations.steps import (
    UNKNOWN,
    Steps,
    by_kind,
    first_fault,
    look_up,
    steps_of,
)
from decoders.model.tables.axes import Axis

NUMERAL = re.compile(r"0|-?[1-9][0-9]{0,17}")
LARGEST_CODE = 10**18


class Codes:
    """Translates integers into indices, by a table if they lie close enough together."""

    def __init__(self, indices: dict[int, int]) -> None:
        self.indices, self.table = indices, None
        self.below = min(indices, default=0) - 1
        if (size := max(indices, default=0) + 2 - self.below) <= 1024 + 4 * len(indices):
            self.table = look_up(range(self.below, self.below + size), indices, UNKNOWN)

    def __call__(self, codes: Ints, unknown: int) -> Ints:
        if self.table is None:
            return look_up(codes.tolist(), self.indices, unknown)
        indices = self.table.take(codes - self.below, mode="clip")
        return indices if unknown == UNKNOWN else np.where(indices < 0, unknown, indices)


class Symbols:
    """Reads each step as the index of its symbol, or as M where it is missing."""

    def __init__(
        self,
        axis: Axis,
        missing: Sequence[str] = (),
        feature: str | None = None,
        indexed: bool = True,
    ) -> None:
        """`feature` names their column, and `indexed` lets an index stand for a name."""
        self.axis, self.missing, self.size = axis, missing, axis.size
        self.features = None if feature is None else (feature,)
        self.takes_indices = indexed and not axis.has_numerals

    def read(self, observations: Any, lenient: bool) -> Ints:
        plain = type(observations) is np.ndarray and observations.dtype.kind in "iu"
        if plain and observations.ndim == 1 and self.takes_indices:
            codes = np.ascontiguousarray(observations, np.int64)
            if all_below(codes, self.size):
                return codes
        if self.features and is_keyed(observations):
            observations = KeyedSteps(observations, dict.fromkeys(self.features))
        if (columns := columns_of(observations)) is None:
            return self._read_steps(observations, lenient)
        name, *others = columns.matched(self.features)
        if others:
            raise OBSERVATIONS.refuse("Give one column, or name it in the model's 'features'.")
        return self.read_column(columns, name, lenient)

    def read_column(self, columns: Columns, name: str, lenient: bool) -> Ints:
        return columns.read(name, lambda column: self._read_steps(nan_as_null(column), lenient))

    def _read_steps(self, observations: Any, lenient: bool) -> Ints:
        unknown = self.size if lenient else UNKNOWN
        whole = isinstance(observations, str) and self._characters
        steps = observations if whole else steps_of(observations)
        if (indices := self._indices(steps, unknown)) is None:
            index, step = first_fault(steps, lambda part: self._indices(part, unknown))
            raise OBSERVATIONS.at(index).refuse(self._explain(step))
        return indices

    def _indices(self, steps: Steps | str, unknown: int) -> Ints | None:
        if isinstance(steps, np.ndarray):
            return self._of_numbers(steps, unknown)
        if isinstance(steps, str):
            assert self._characters
            points = np.frombuffer(steps.encode("utf-32-le", "surrogatepass"), "<u4")
            return self._known(self._characters(points.astype(np.int64), unknown))
        if (codes := integers(steps)) is not None:
            return self._of_numbers(codes, unknown)
        if steps and isinstance(steps[0], str):
            with suppress(TypeError):  # a step cannot be hashed
                if (named := self._known(look_up(steps, self._names, UNKNOWN))) is not None:
                    return named
        indices = np.empty(len(steps), np.int64)
        for kind, at, group in by_kind(steps, steps):
            if issubclass(kind, str | None):
                part = self._known(look_up(group, self._names, unknown))
            else:
                array: Array | None = integers(group)
                array = numbers(group) if array is None else array
                part = None if array is None else self._of_numbers(array, unknown)
            if part is None:
                return None
            indices[at] = part
        return indices

    def _of_numbers(self, array: Array, unknown: int) -> Ints | None:
        if not len(array):
            return np.empty(0, np.int64)
        if array.ndim != 1:
            return self._of_numbers(array[:, 0], unknown) if array.shape[1:] == (1,) else None
        if array.dtype.kind == "b":
            return None
        if array.dtype.kind == "f":
            if not (np.isfinite(array) & (array == np.trunc(array))).all():
                return None
            array = array.astype(np.float64).clip(-LARGEST_CODE, LARGEST_CODE)
        elif array.dtype.kind == "u":
            array = np.minimum(array, LARGEST_CODE, dtype=np.uint64)
        codes = np.ascontiguousarray(array, np.int64)
        if self.takes_indices and all_below(codes, self.size):
            return codes
        return self._known(self._integers(codes, unknown))

    def _known(self, indices: Ints) -> Ints | None:
        return indices if all_below(indices, self.size + 1) else None

    @cached_property
    def _names(self) -> dict[Any, int]:
        return dict.fromkeys([None, *self.missing], self.size) | self.axis.positions

    @cached_property
    def _integers(self) -> Codes:
        indices = {int(n): i for n, i in self._names.items() if n and NUMERAL.fullmatch(n)}
        return Codes(indices | {i: i for i in range(self.size) if self.takes_indices})

    @cached_property
    def _characters(self) -> Codes | None:
        """What translates code points into indices, if every symbol is one character."""
        if not self.axis.names or any(len(name) != 1 for name in self.axis.names):
            return None
        indices = {name: index for name, index in self._names.items() if name and len(name) == 1}
        cases = [(case, i) for name, i in indices.items() for case in (name.lower(), name.upper())]
        if len(dict(cases)) == len(set(cases)):
            indices = dict(cases) | indices
        return Codes({ord(name): index for name, index in indices.items() if len(name) == 1})

    def _explain(self, step: Any) -> str:
        whole = type(step) is int or (type(step) is float and step.is_integer())
        if not whole and not isinstance(step, str):
            return f"Give a {self.axis.noun} here, or null if it is missing, not {quoted(step)}."
        advice = "Set 'unknown_symbols' to 'missing' to pass over such steps."
        if self.axis.names and not (whole and self.takes_indices):
            nearest = hint(step if isinstance(step, str) else quoted(step), self.axis.names)
            return f"There is no {self.axis.noun} {quoted(step)}; {nearest} {advice}"
        return f"{quoted(step)} is no index of a symbol, from 0 to {self.size - 1}. {advice}"


def nan_as_null(column: Any) -> Any:
    """A column of numerals with gaps comes as floats, and NaN is then its missing value."""
    if isinstance(column, np.ndarray) and column.dtype.kind == "f" and np.isnan(column).any():
        return np.ma.masked_where(np.isnan(column), column).tolist()
    return column
