"""Rows of which few numbers are not 0, as named features give them."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from decoders.common.arrays import Array, Floats, Ints
from decoders.model.kernels.linear import compress_rows, sparse_scores
from decoders.model.observations.rows import Cell, Entries, Rows
from decoders.model.tables.axes import Axis

VALUE = Cell("a number from -1e100 to 1e100", gaps=False, switch=True, absent=0.0)


@dataclass(slots=True)
class SparseRows:
    """A T×(N + 1) matrix in compressed rows. Feature N is the bias: 1 at each step that is there.

    A feature may come twice in a row, and then counts twice.
    """

    starts: Ints  # T + 1 places in the other two
    features: Ints
    values: Floats

    @classmethod
    def of_entries(cls, steps: int, parts: Sequence[Entries], width: int) -> Self:
        entries = parts[0] if len(parts) == 1 else _merged(parts)
        room = len(entries.steps) + len(entries.features)
        starts = np.empty(steps + 1, np.int64)
        features = np.empty(room, np.int64)
        values = np.empty(room)
        kept = compress_rows(*entries, width, starts, features, values)
        return cls(starts, features[:kept], values[:kept])

    @classmethod
    def of(cls, data: "Floats | SparseRows") -> "SparseRows":
        """What `Features` has read, dense or sparse, as sparse rows."""
        if isinstance(data, SparseRows):
            return data
        return cls.of_entries(len(data), [_entries_of(np.arange(len(data)), data)], data.shape[1])

    @classmethod
    def join(cls, parts: Sequence["SparseRows"]) -> Self:
        counts = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
        spans = [slice(part.starts[0], part.starts[-1]) for part in parts]
        features = np.concatenate([p.features[s] for p, s in zip(parts, spans, strict=True)])
        values = np.concatenate([p.values[s] for p, s in zip(parts, spans, strict=True)])
        return cls(counts.cumsum(), features, values)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, steps: slice) -> "SparseRows":
        first, stop, _ = steps.indices(len(self))
        return SparseRows(self.starts[first : max(first, stop) + 1], self.features, self.values)

    def times(self, weights: Floats) -> Floats:
        """The T×Q product with a C-contiguous (N + 1)×Q table, whose last row is the bias."""
        out = np.empty((len(self), weights.shape[1]))
        sparse_scores(self.starts, self.features, self.values, weights, out)
        return out


class Features(Rows):
    """Reads `SparseRows`, or a table if all steps are numbers. An unknown name adds nothing."""

    def __init__(self, axis: Axis, ordered: bool = True) -> None:
        super().__init__(axis, VALUE)
        self.ordered = ordered  # whether the features have an order, which rows of numbers need

    def read(self, observations: Any, lenient: bool = True) -> Any:
        return super().read(observations, True)

    def _table(self, steps: Sized) -> Floats | None:
        if not self.ordered and not len(steps):
            return np.empty((0, self.axis.size))
        return super()._table(steps) if self.ordered else None

    def _assemble(self, steps: int, parts: list[Entries | tuple[Ints, Array]]) -> Any:
        entries = [part if isinstance(part, Entries) else _entries_of(*part) for part in parts]
        return SparseRows.of_entries(steps, entries, self.axis.size)

    def _forms(self) -> str:
        if self.ordered:
            return super()._forms()
        return (
            "a list of names or an object of values (rows of numbers need the model's 'features')"
        )


def _entries_of(at: Ints, table: Floats) -> Entries:
    rows, features = np.nonzero(table)
    return Entries(at, np.count_nonzero(table, axis=1), features.copy(), table[rows, features])


def _merged(parts: Sequence[Entries]) -> Entries:
    """The entries of all parts, in the order of their steps."""
    nothing = (*np.empty((3, 0), np.int64), np.empty(0))
    steps, counts, features, values = map(np.concatenate, zip(nothing, *parts, strict=True))
    rows, cells = steps.argsort(), steps.repeat(counts).argsort(kind="stable")
    return Entries(steps[rows], counts[rows], features[cells], values[cells])
