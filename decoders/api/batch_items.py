"""The two forms of a batch, ragged and padded. Neither does much Python work for a plain item."""

from contextlib import suppress
from itertools import accumulate, chain, compress
from typing import Any, TypeAlias

import numpy as np

from decoders.common.arrays import is_packed, numbers, unpack, unwrap
from decoders.errors import OBSERVATIONS, REQUEST, StatepathError, no_field, quoted
from decoders.model.observations.columns import Columns, columns_of, count_steps, is_by_column

FIELDS = "observations", "allowed_states", "step_transitions", "transcript"  # in `decode`'s order
PLAIN_FIELDS = ({"observations"}, {"observations", "id"})


class Ragged:
    """Item n has the steps from `offsets[n]` up to `offsets[n + 1]` of all."""

    def __init__(self, sequences: Any) -> None:
        self.given = sequences
        self.parts = [_plain(item) if type(item) is dict else item for item in sequences]
        try:
            self.offsets = [0, *accumulate(map(len, self.parts))]
        except TypeError:
            self.offsets = [0, *accumulate(map(count_steps, self.parts))]

    def one(self, index: int) -> dict[str, Any]:
        """An item's `observations`, and its own options."""
        item = self.given[index]
        if not isinstance(item, dict) or is_packed(item) or is_by_column(item):
            return {"observations": item}
        for name in item:
            if name != "id" and name not in FIELDS:
                raise REQUEST.at(str(name)).refuse(no_field(name, sorted([*FIELDS, "id"])))
        if "observations" not in item:
            raise REQUEST.at("observations").refuse("Add the required field 'observations'.")
        return item

    def joined(self, first: int, stop: int) -> Any:
        """These items' observations end to end; None if they differ in form or have options."""
        return _join(self.parts[first:stop])

    def locate(self, index: int, error: StatepathError) -> StatepathError:
        """Point an error about one item into the batch. Its `step` still counts decoded steps."""
        return error.within("sequences", index)


class Padded:
    """Rows of one length with a mask, which answer as `Ragged` does."""

    def __init__(self, rows: Any, mask: Any) -> None:
        flags = numbers(mask, booleans=True) if len(rows) else np.zeros((0, 0))
        if flags is None or flags.ndim != 2 or not ((flags == 0) | (flags == 1)).all():
            raise REQUEST.at("mask").refuse("Give a B×T table of zeros and ones as the mask.")
        if len(flags) != len(rows):
            raise REQUEST.at("mask").refuse(f"Give {len(rows)} rows, one for each sequence.")
        self.rows, self.kept = rows, flags == 1
        self.offsets = [0, *self.kept.sum(axis=1).cumsum().tolist()]

    def one(self, index: int) -> dict[str, Any]:
        row, kept = unwrap(self.rows[index], OBSERVATIONS), self.kept[index]
        if not isinstance(row, list | tuple | str | np.ndarray) or len(row) != len(kept):
            raise OBSERVATIONS.refuse(f"Give {len(kept)} steps here, as many as the mask has.")
        if isinstance(row, np.ndarray):
            return {"observations": row[kept]}
        steps = compress(row, kept.tolist())
        return {"observations": "".join(steps) if isinstance(row, str) else list(steps)}

    def joined(self, first: int, stop: int) -> Any:
        rows, kept = self.rows[first:stop], self.kept[first:stop]
        if isinstance(rows, np.ndarray) and rows.shape[:2] == kept.shape:
            return rows.reshape(kept.size, *rows.shape[2:]).compress(kept.reshape(-1), axis=0)
        return _join([self.one(index)["observations"] for index in range(first, stop)])

    def locate(self, index: int, error: StatepathError) -> StatepathError:
        step = [] if error.step is None else [int(np.flatnonzero(self.kept[index])[error.step])]
        error.path = ("observations", index, *step)
        return error


Items: TypeAlias = Ragged | Padded


def items_of(sequences: Any, observations: Any, mask: Any) -> Items:
    if observations is mask is None and sequences is not None:
        return Ragged(_listed(sequences, "sequences"))
    if sequences is not None or observations is None or mask is None:
        raise REQUEST.refuse("Give either 'sequences', or padded 'observations' with a 'mask'.")
    return Padded(_listed(observations, "observations"), unwrap(mask, REQUEST.at("mask")))


def _listed(value: Any, name: str) -> Any:
    value = unwrap(value, REQUEST.at(name))
    if not isinstance(value, list | tuple | np.ndarray):
        raise REQUEST.at(name).refuse(f"Give a list of sequences, not {quoted(value)}.")
    return value


def _plain(item: dict[Any, Any]) -> Any:
    """An item's observations, unpacked. If it has options or a fault, a range as long as they."""
    if is_by_column(item) or is_packed(item):
        item = {"observations": item}
    observations: Any = item.get("observations")
    try:
        if is_by_column(observations):
            observations = columns_of(observations)
        elif is_packed(observations):
            observations = unpack(observations)
    except StatepathError:
        return range(0)
    return observations if item.keys() in PLAIN_FIELDS else range(count_steps(observations))


def _join(parts: list[Any]) -> Any:
    forms = set(map(type, parts))
    if forms == {list}:
        return list(chain.from_iterable(parts))
    if forms == {str}:
        return "".join(parts)
    if forms == {np.ndarray}:
        with suppress(ValueError, TypeError):  # they differ in shape or dtype
            return np.concatenate(parts, casting="no")
    if forms == {Columns} and all(part.names == parts[0].names for part in parts):
        table = {name: _join([part[name] for part in parts]) for name in parts[0].names}
        if all(column is not None for column in table.values()):
            return {"columns": table}
    return None
