"""Finding where JSON text may be cut, without the GIL. The parser judges all the rest."""

from typing import Annotated

import numpy as np
from numba import types
from numpy.typing import NDArray

from decoders.kernels.jit import kernel

Bytes = Annotated[NDArray[np.uint8], types.Array(types.uint8, 1, "C", readonly=True)]

QUOTE, BACKSLASH, COMMA, COLON, LIST, LIST_END, OBJECT, OBJECT_END = b'"\\,:[]{}'
# Each of true, false, null, NaN and Infinity holds one of these letters, and no number does.
WORD_U, WORD_A, WORD_I = b"uaI"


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
            at += 1
            while at < stop and text[at] != QUOTE:
                at += 2 if text[at] == BACKSLASH else 1
        elif byte < COLON:
            pass
        elif byte in (LIST, OBJECT):
            containers += 1
            others += byte == OBJECT
            depth += 1
            deepest = max(deepest, depth)
        elif byte in (LIST_END, OBJECT_END):
            if depth == 0:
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
