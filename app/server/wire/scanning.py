"""Kernels on JSON text, which need no GIL. The parser judges whatever they pass over."""

from typing import Annotated

import numpy as np
from numba import types
from numpy.typing import NDArray

from decoders.simd.jit import OutInts1, inline, kernel

Bytes = Annotated[NDArray[np.uint8], types.Array(types.uint8, 1, "C", readonly=True)]
OutBytes = Annotated[NDArray[np.uint8], types.Array(types.uint8, 1, "C")]

QUOTE, BACKSLASH, COMMA, COLON, LIST, LIST_END, OBJECT, OBJECT_END = b'"\\,:[]{}'
ZERO, NINE, SPACE, TAB, RETURN, NEWLINE = b"09 \t\r\n"
# Each of true, false, null, NaN and Infinity holds one of these letters, and no number does.
WORD_U, WORD_A, WORD_I = b"uaI"

BLOCK = 256


@kernel
def scan(text: Bytes, start: int, enough: int, stop: int) -> tuple[int, int, int, int, int]:
    """Survey a run of neighbouring items that begins at `start`.

    The run ends at the bracket that closes their container, or at their first comma from `enough`
    on, or where the text does. The survey gives up at `stop`.

    Returns the end (the last comma if it gave up; -1 if there was none), the deepest nesting, and
    the numbers of values, of containers and of things that are neither numbers nor lists.
    """
    end = -1
    depth = deepest = values = containers = others = 0
    at, stop = start, min(stop, len(text))
    while at < stop:
        byte = text[at]
        if byte == COMMA:
            values += 1
            if depth == 0:
                end = at
                if at >= enough:
                    break
        elif byte == QUOTE:
            others += 1
            at = _closing_quote(text, at + 1, stop)
        elif byte < COLON:
            pass
        elif byte in (LIST, OBJECT):
            containers += 1
            others += byte == OBJECT
            depth += 1
            deepest = max(deepest, depth)
        elif byte in (LIST_END, OBJECT_END):
            if depth == 0:
                values += 1
                end = at
                break
            depth -= 1
        else:
            values += byte == COLON
            others += byte in (WORD_U, WORD_A, WORD_I)
        at += 1
    if at >= len(text):
        end = len(text)
    return end, deepest, values, containers, others


@kernel
def read_naturals(text: Bytes, out: OutInts1) -> bool:
    """Fill `out` if the text is just so many whole numbers of up to 18 digits, between commas.

    Symbols and counts are the commonest long input, and this makes no Python object for each.
    """
    at = 0
    for n in range(len(out)):
        at = first = _after_space(text, at)
        value = 0
        while at < len(text) and ZERO <= text[at] <= NINE:
            value = 10 * value + (text[at] - ZERO)
            at += 1
        if not 0 < at - first <= 18 or (text[first] == ZERO and at - first > 1):
            return False
        out[n] = value
        at = _after_space(text, at)
        if at == len(text) or text[at] != COMMA:
            return at == len(text) and n == len(out) - 1
        at += 1
    return False


@kernel
def flatten_rows(text: OutBytes) -> int:
    """Blank out the brackets of `[…], […], …`, and return the length of those rows.

    Returns 0, with the text spoilt, unless it is such rows of one length with no lists inside.
    """
    at = width = 0
    while at < len(text):
        at, length = _after_space(text, at), 1
        if at == len(text) or text[at] != LIST:
            return 0
        text[at] = SPACE
        while at < len(text) and text[at] != LIST_END and text[at] != LIST:
            length += text[at] == COMMA
            at += 1
        if at == len(text) or text[at] == LIST or width not in (0, length):
            return 0
        text[at], width = SPACE, length
        at = _after_space(text, at)
        if at < len(text) and text[at] != COMMA:
            return 0
        at += 1
    return width


@inline
def _closing_quote(text: Bytes, at: int, stop: int) -> int:
    while at < stop and text[at] != QUOTE:
        if text[at] == BACKSLASH:
            at += 2
        elif at % BLOCK == 0 and at + BLOCK <= stop and _is_plain(text[at : at + BLOCK]):
            at += BLOCK
        else:
            at += 1
    return at


@inline
def _is_plain(block: Bytes) -> bool:
    """Without a branch, so that it runs on vectors: a packed array is one very long string."""
    special = False
    for at in range(BLOCK):
        special |= (block[at] == QUOTE) | (block[at] == BACKSLASH)
    return not special


@inline
def _after_space(text: Bytes, at: int) -> int:
    while at < len(text) and text[at] <= SPACE and text[at] in (SPACE, NEWLINE, RETURN, TAB):
        at += 1
    return at
