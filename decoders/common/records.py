"""Rows that are held as columns, so that a million of them cost no Python objects."""

from collections.abc import Iterator, Sequence
from itertools import repeat, starmap
from typing import Any, ClassVar, TypeVar

import numpy as np

Row = TypeVar("Row")


class Records(Sequence[Row]):
    """The base of a dataclass whose fields are the columns. One that is None is so in each row."""

    row: ClassVar[type]  # a named tuple with the same fields

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __iter__(self) -> Iterator[Row]:
        columns = (repeat(None) if one is None else _listed(one) for one in vars(self).values())
        return starmap(self.row, zip(*columns, strict=False))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return type(self)(**{name: column[index] for name, column in self.columns().items()})
        at = range(len(self))[index]
        return next(iter(self[at : at + 1]))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def columns(self) -> dict[str, Any]:
        """Those that are there, by name."""
        return {name: column for name, column in vars(self).items() if column is not None}


def _listed(column: Any) -> Any:
    return column.tolist() if isinstance(column, np.ndarray) else column
