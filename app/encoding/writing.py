"""Values to strict JSON, straight from NumPy and a piece at a time. Minus infinity becomes null."""

from collections.abc import Callable
from itertools import repeat
from typing import Any

import numpy as np
import orjson

from decoders.common.arrays import pack
from decoders.common.stopping import may_stop

PIECE_NUMBERS = 3 * 2**13  # Base64 can be cut at multiples of three.

# JSON never holds this byte, so it can mark where a long value belongs.
GAP = b"\0"


class Long:
    """A value that is JSON already, in pieces that are never copied into one."""

    def __init__(self, pieces: list[bytes]) -> None:
        self.pieces = pieces


def dumps(document: object) -> list[bytes]:
    longs: list[Long] = []

    def set_aside(value: Any) -> object:
        if isinstance(value, np.ndarray):  # orjson leaves strided arrays to us.
            return value.tolist()
        longs.append(value)
        return orjson.Fragment(GAP)

    text = orjson.dumps(document, set_aside, orjson.OPT_SERIALIZE_NUMPY)
    if not longs:
        return [text]
    first, *rest = text.split(GAP)
    pieces = [first]
    for long, between in zip(longs, rest, strict=True):
        pieces += [*long.pieces, between]
    return pieces


def listing(count: int, numbers: int, rows: Callable[[slice], object]) -> object:
    """A list of `count` items that hold so many `numbers` in all; `rows` makes a slice of it."""
    if numbers <= PIECE_NUMBERS:
        return rows(slice(0, count))
    step = max(count * PIECE_NUMBERS // numbers, 1)
    pieces = []
    for start in range(0, count, step):
        may_stop()
        text = dumps(rows(slice(start, start + step)))
        text[0] = (b"," if start else b"[") + text[0][1:]
        text[-1] = text[-1][:-1]
        pieces += text
    return Long([*pieces, b"]"])


def numbers(array: np.ndarray) -> object:
    return listing(len(array), array.size, array.__getitem__)


def named(indices: np.ndarray, names: np.ndarray) -> object:
    """`names` is an array of Python strings, so that looking them up makes none."""
    return listing(len(indices), len(indices), lambda part: names[indices[part]].tolist())


def records(columns: dict[str, np.ndarray]) -> object:
    """Columns as a list of objects."""

    def rows(part: slice) -> object:
        values = zip(*(column[part].tolist() for column in columns.values()), strict=True)
        return list(map(dict, map(zip, repeat(tuple(columns)), values)))

    count = len(next(iter(columns.values())))
    return listing(count, 4 * count * len(columns), rows)


def packed(array: np.ndarray) -> object:
    step = 16 * PIECE_NUMBERS
    if array.size <= step:
        return pack(array)
    flat = array.reshape(-1)
    pieces = [pack(flat[at : at + step])["base64"].encode() for at in range(0, flat.size, step)]
    return pack(flat[:0]) | {"shape": array.shape, "base64": Long([b'"', *pieces, b'"'])}
