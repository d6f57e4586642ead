"""JSON to values, a piece at a time, with the memory counted as it is taken."""

import codecs
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import orjson
from pydantic_core import from_json

from app.server.runtime.settings import past_limit
from app.server.wire.scanning import flatten_rows, read_naturals, scan
from decoders.common.service_errors import MalformedJson
from decoders.common.stopping import may_stop
from decoders.errors import TooLarge

PIECE_BYTES = 2**16
GZIP_MAGIC = b"\x1f\x8b"

# Long runs of numbers anywhere under these keys become arrays, a fifth the size of Python's lists.
NUMERIC_KEYS = ("observations", "step_transitions", "columns")

# What Python's objects take, at most, beside the text of strings.
VALUE_BYTES = 56
CONTAINER_BYTES = 160
# A long string is a packed array or a run of symbols, and each character may become a float64.
TEXT_BYTES = 10

SPACE = rb"[ \t\r\n]*+"
BLANK = re.compile(SPACE)
CLOSERS = {b"[": b"]", b"{": b"}"}
# What leads up to an item that is itself a container, in a list and in an object.
LEADS = {
    b"[": re.compile(SPACE + rb"(?=[\[{])"),
    b"{": re.compile(
        SPACE + rb'("(?:[^"\\]|\\.){0,1000}+")' + SPACE + b":" + SPACE + rb"(?=[\[{])"
    ),
}


class BodyReader:
    """Reads one body. `reserve` is told of memory before it is taken, and may refuse."""

    def __init__(self, text: bytearray, max_nesting: int, reserve: Callable[[int], None]) -> None:
        if text.startswith(codecs.BOM_UTF8):
            del text[: len(codecs.BOM_UTF8)]
        if text.startswith(GZIP_MAGIC):
            raise MalformedJson("The body is in gzip; add the header `Content-Encoding: gzip`.")
        self._text = text
        self._bytes = np.frombuffer(text, np.uint8)
        self._max_nesting = max_nesting
        self._reserve = reserve

    def read(self) -> Any:
        text = self._text
        if len(text) <= PIECE_BYTES:
            self._check_nesting(scan(self._bytes, 0, len(text), len(text))[1])
            return self._parse(0, len(text))
        if not (lead := LEADS[b"["].match(text)):
            raise self._malformed("expected an object", self._skip_space(0))
        value, end = self._container(lead.end(), depth=1, numeric=False)
        if end < len(text):
            raise self._malformed("trailing characters", end)
        return value

    def _container(self, at: int, depth: int, numeric: bool) -> tuple[Any, int]:
        """The list or object that opens at `at`, and where the next token begins."""
        opener = bytes(self._text[at : at + 1])
        parts = []
        while True:
            part, at = self._items(at + 1, opener, depth, numeric)
            parts.append(part)
            mark = self._text[at : at + 1]
            if not len(part) and (mark == b"," or len(parts) > 1):
                raise self._malformed("expected a value", at)
            if mark == CLOSERS[opener]:
                return _join(parts), self._skip_space(at + 1)
            if mark != b",":
                raise self._malformed(f"expected `,` or `{CLOSERS[opener].decode()}`", at)

    def _items(self, start: int, opener: bytes, depth: int, numeric: bool) -> tuple[Any, int]:
        """A container's next short items, or its next long one, as a container of their own."""
        enough, stop = start + PIECE_BYTES, start + 2 * PIECE_BYTES
        end, deepest, values, containers, others = scan(self._bytes, start, enough, stop)
        self._check_nesting(depth + deepest)
        may_stop()
        if end < 0 and (lead := LEADS[opener].match(self._text, start)):
            self._check_nesting(depth + 1)
            if opener == b"[":
                item, end = self._container(lead.end(), depth + 1, numeric)
                return (item[np.newaxis] if isinstance(item, np.ndarray) else [item]), end
            key = self._parse(*lead.span(1))
            item, end = self._container(lead.end(), depth + 1, numeric or key in NUMERIC_KEYS)
            return {key: item}, end
        if end < 0:  # A long string, as a rule. It is parsed whole, from a copy.
            stop = len(self._text)
            end, deepest, values, containers, others = scan(self._bytes, start, start, stop)
            self._check_nesting(depth + deepest)
        as_objects = 2 * (end - start) + VALUE_BYTES * values + CONTAINER_BYTES * containers
        as_objects = max(as_objects, TEXT_BYTES * (end - start))
        self._reserve(as_objects)
        if numeric and not others and opener == b"[":
            items = self._numbers(start, end)
        else:
            items = self._parse(start, end, opener)
        if isinstance(items, np.ndarray):
            self._reserve(2 * items.nbytes - as_objects)  # Joining the parts copies them.
        return items, end

    def _numbers(self, start: int, end: int) -> np.ndarray | list[Any]:
        """Items that hold nothing but numbers: as an array, if they are rectangular and fit one."""
        rows = self._bytes[start:end].copy()
        width = flatten_rows(rows)
        if (array := _flat_numbers(rows if width else self._bytes[start:end])) is not None:
            return array.reshape(-1, width) if width else array
        items: list[Any] = self._parse(start, end, b"[")
        with suppress(ValueError):
            array = np.array(items)
            if array.size and array.dtype.kind in "if":
                return array
        return items

    def _parse(self, start: int, end: int, opener: bytes = b"") -> Any:
        piece = memoryview(self._text)[start:end]
        try:
            return from_json(b"".join((opener, piece, CLOSERS.get(opener, b""))))
        except ValueError as error:
            reason, line, column = re.split(r" at line (\d+) column (\d+)$", str(error))[:3]
            at = start - len(opener)
            for _ in range(int(line) - 1):
                at = self._text.find(b"\n", at) + 1
            raise self._malformed(reason, at + max(int(column) - 1, 0)) from None

    def _skip_space(self, at: int) -> int:
        return blank.end() if (blank := BLANK.match(self._text, at)) else at

    def _check_nesting(self, depth: int) -> None:
        if depth > self._max_nesting:
            what = "The JSON is nested too deeply"
            raise TooLarge(past_limit(what, self._max_nesting, "max_nesting"))

    def _malformed(self, reason: str, at: int) -> MalformedJson:
        line, column = self._text.count(b"\n", 0, at) + 1, at - self._text.rfind(b"\n", 0, at)
        return MalformedJson(
            f"The body must be JSON in UTF-8: {reason} at line {line}, column {column}."
        )


def _flat_numbers(text: np.ndarray) -> np.ndarray | None:
    """Counts or fractions between commas, the commonest long input; None for anything else."""
    listed = b"[%s]" % text.data
    array = np.empty(np.count_nonzero(text == ord(",")) + 1, np.int64)
    if read_naturals(text, array):
        return array
    if b"." in listed and listed.find(b"[", 1) < 0:
        with suppress(orjson.JSONDecodeError):
            return np.fromiter(orjson.loads(listed), np.float64, len(array))
    return None


def _join(parts: list[Any]) -> Any:
    if isinstance(parts[0], dict):
        return {key: value for part in parts for key, value in part.items()}
    arrays = all(isinstance(part, np.ndarray) for part in parts)
    if arrays and len({part.shape[1:] for part in parts}) == 1:
        return np.concatenate(parts)
    items = []
    parts.reverse()
    while parts:  # Each part is freed in its turn, for all at once would hold the GIL too long.
        part = parts.pop()
        items += part.tolist() if isinstance(part, np.ndarray) else part
    return items
