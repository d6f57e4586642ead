"""The axes of a model's tables: states, symbols, features, components and lengths."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from decoders.common.arrays import Ints, is_packed
from decoders.errors import Place, hint, quoted


@dataclass(frozen=True)
class Axis:
    noun: str
    size: int
    names: tuple[str, ...] | None = None
    optional: bool = False  # whether tables may leave it out where its size is 1

    @classmethod
    def named(cls, noun: str, names: Sequence[str], place: Place, optional: bool = False) -> Self:
        axis = cls(noun, len(names), tuple(names), optional)
        if len(axis.positions) < len(names):
            first = next(i for i, name in enumerate(names) if axis.positions[name] != i)
            repeat = place.at(axis.positions[names[first]])
            raise repeat.refuse(f"The {noun} {quoted(names[first])} is named twice; rename one.")
        return axis

    @cached_property
    def positions(self) -> dict[str, int]:
        """The index of each key: of each name, or without names of each decimal index."""
        keys = self.names or map(str, range(self.size))
        return dict(zip(keys, range(self.size), strict=True))

    @cached_property
    def has_numerals(self) -> bool:
        """Whether any name is an integer, like the face of a die."""
        return any(name.removeprefix("-").isdecimal() for name in self.names or ())

    @cached_property
    def all_numerals(self) -> bool:
        return all(name.removeprefix("-").isdecimal() for name in self.names or ())

    def index(self, key: object, place: Place) -> int:
        """The index of a key in a keyed form."""
        if (index := self.positions.get(str(key))) is not None:
            return index
        if self.names:
            raise place.refuse(f"There is no {self.noun} {quoted(key)}; {hint(key, self.names)}")
        raise place.refuse(
            f"{quoted(key)} is no index from 0 to {self.size - 1}; to use names as keys, "
            f"list them in '{self.noun}s'."
        )

    def indices(self, keys: Collection[Any], place: Place) -> Ints:
        """The indices of the keys of the object at `place`."""
        try:
            return np.fromiter(map(self.positions.__getitem__, keys), np.int64, len(keys))
        except KeyError:
            return np.array([self.index(key, place.at(str(key))) for key in keys], np.int64)

    def label(self, index: int) -> str:
        """How a message names one entry."""
        return f"{self.noun} {quoted(self.names[index]) if self.names else index}"


def keys_to(table: Any, axes: Sequence[Axis], index: Sequence[int]) -> Iterator[str | int]:
    """The path to `table[index]` as the table was written: names where keyed, else indices."""
    for axis, position in zip(axes, index, strict=False):
        if isinstance(table, dict) and not is_packed(table):
            yield (key := axis.names[position] if axis.names else str(position))
            table = table.get(key)
        else:
            yield position
            table = table[position] if isinstance(table, list | tuple) else None


def extent(tables: Iterable[Any], depth: int) -> int | None:
    """The size that `tables` show for their axis number `depth`; None if none has that axis.

    The first list or array decides. If all are keyed, the highest decimal key does.
    """
    highest = None
    for size, exact in _sizes(tables, depth):
        if exact:
            return size
        highest = max(size, highest or 0)
    return highest


def _sizes(tables: Iterable[Any], depth: int) -> Iterator[tuple[int, bool]]:
    for table in tables:
        shape = table.get("shape") if is_packed(table) else getattr(table, "shape", None)
        if isinstance(shape, list | tuple):
            if depth < len(shape) and type(shape[depth]) is int:
                yield shape[depth], True
        elif isinstance(table, dict) and not depth:
            keys = (key for key in map(str, table) if key.isdecimal() and len(key) < 16)
            yield max(map(int, keys), default=0) + 1, False
        elif isinstance(table, list | tuple) and not depth:
            yield len(table), True
        elif isinstance(table, list | tuple | dict):
            yield from _sizes(table.values() if isinstance(table, dict) else table, depth - 1)
