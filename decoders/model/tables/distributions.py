"""The rule that a distribution sums to 1, to within what the rounding of its numbers explains."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from decoders.common.arrays import Array, Bools, Floats, Ints
from decoders.errors import Place
from decoders.model.tables.axes import Axis, keys_to

ALWAYS_EXPLAINED = 1e-5
NEVER_EXPLAINED = 0.02
MOST_DECIMALS = 8
NORMALIZE_ADVICE = "Correct it, or set 'normalize' to true to rescale it."


class NonZeros(NamedTuple):
    """The non-zero entries of a table whose rows are distributions."""

    rows: Ints
    columns: Ints
    values: Floats

    @classmethod
    def of(cls, table: Floats) -> Self:
        matrix = table.reshape(-1, table.shape[-1])
        rows, columns = np.nonzero(matrix)
        return cls(rows, columns, matrix[rows, columns])


def check_rows(
    table: Floats | NonZeros,
    written: Any,
    axes: Sequence[Axis],
    place: Place,
    *,
    exits: Floats | None = None,
    advice: str = NORMALIZE_ADVICE,
) -> None:
    """Refuse the first row that is no distribution, pointing into the table as it was `written`.

    Rows of transitions come with `exits`, each state's probability of ending the path: such a row
    may also sum to 1 together with its exit, or be all zero.
    """
    if not isinstance(table, NonZeros):
        if _near_one(table.sum(axis=-1)).all():
            return
        table = NonZeros.of(table)
    shape = tuple(axis.size for axis in axes[:-1])
    count = int(np.prod(shape))
    sums = np.bincount(table.rows, table.values, count)
    if len(axes) == 2 and count > 1 and not _near_one(sums).all():
        column_sums = np.bincount(table.columns, table.values, axes[-1].size)
        if _near_one(column_sums).all() and (exits is None or not _near_one(sums + exits).all()):
            raise place.refuse(
                "This matrix is transposed: its columns sum to 1 and its rows do not. "
                f"Give one row for each {axes[0].noun}."
            )
    valid = valid_rows(table, count, exits)
    if not valid.all():
        row = int(valid.argmin())
        index = [int(i) for i in np.unravel_index(row, shape)] if shape else []
        name = ", ".join(axis.label(i) for axis, i in zip(axes, index, strict=False))
        subject = f"The row of {name}" if name else "This distribution"
        advice = advice if sums[row] else "Give it a positive entry."
        place = place.at(*keys_to(written, axes, index))
        raise place.refuse(f"{subject} sums to {sums[row]:.8g}, not 1. {advice}")


def valid_rows(table: NonZeros, count: int, exits: Floats | None) -> Bools:
    """Whether each of `count` rows passes `check_rows`. `exits` repeat to cover them."""
    valid = _explained(table.rows, table.values, count)
    if exits is not None:
        rows = np.concatenate([table.rows, np.arange(count)])
        values = np.concatenate([table.values, np.resize(exits, count)])
        valid |= _explained(rows, values, count)
        valid |= np.bincount(table.rows, table.values, count) == 0
    return valid


def normalized(table: Floats) -> Floats:
    """Each row rescaled to sum to 1; an all-zero row is left alone."""
    sums = table.sum(axis=-1, keepdims=True)
    return table / np.where(sums > 0, sums, 1.0)


def _near_one(sums: Array) -> Bools:
    near: Bools = np.abs(sums - 1) <= ALWAYS_EXPLAINED * (1 + 1e-9)
    return near


def _explained(rows: Ints, values: Floats, count: int) -> Bools:
    """Whether each row misses 1 by at most a unit of its last decimal place per non-zero entry."""
    sums = np.bincount(rows, values, count)
    in_doubt = ~_near_one(sums)[rows]
    rows, values = rows[in_doubt], values[in_doubt]
    entries = np.bincount(rows, values > 0, count)
    slack = np.zeros(count)
    for decimals in range(MOST_DECIMALS + 1):
        # The margin lets a decimal through that has been stored as a float32.
        finer = np.abs(values - values.round(decimals)) > 1e-7 * values
        written_so = np.bincount(rows, finer, count) == 0
        slack = np.maximum(slack, written_so * entries * 10.0**-decimals)
    within: Bools = np.abs(sums - 1) <= np.minimum(slack, NEVER_EXPLAINED) + 1e-7
    return _near_one(sums) | within
