"""A stream as text, and back. A cursor is untrusted: all that a kernel relies on is checked.

It is base64 of: the header; a bit for each score, set where that is finite; the finite scores, part
by part; the window's backpointers, in the narrowest type that holds them; the last values of the
columns that have lags; and a CRC-32. All is little-endian.
"""

import math
import struct
import zlib
from typing import Any, NamedTuple

import numpy as np
import pybase64

from decoders.common.arrays import LARGEST, Floats
from decoders.common.memo import derived
from decoders.errors import REQUEST, TooLarge
from decoders.inference.split import HUGE
from decoders.inference.streaming import Stream
from decoders.inference.viterbi.frontier import Frontier
from decoders.model.model import Model

# The parts of a score, the model's digest, the steps seen, the rows of scores, the unsettled steps.
HEADER = struct.Struct("<B16sQII")
MOST_WINDOW_BYTES = 2**23
MOST_STEPS = 2**60
HIGHEST_SCORE = 1e300  # adding factors to it cannot overflow
LOWEST_POINTERS = np.array([[[0]], [[1]]], np.int16)  # of a source, and of a length
NO_HISTORY = np.empty(0)

PLACE = REQUEST.at("cursor")
DAMAGED = (
    "This cursor is damaged. Send that of the previous answer as it is, or none to start anew."
)


class Form(NamedTuple):
    """What all cursors of one model share."""

    digest: bytes
    states: int
    longest: int  # D; 0 for a chain
    cell: np.dtype[Any]  # of the window


@derived
def _form(model: Model) -> Form:
    states, durations = model.factors.n_states, model.factors.durations
    longest = durations.longest if durations else 0
    cell = np.min_scalar_type(max(states - 1, longest)).newbyteorder("<")
    return Form(bytes.fromhex(model.digest[:32]), states, longest, cell)


def write_cursor(stream: Stream, model: Model, history: Floats = NO_HISTORY) -> str:
    (steps, scores), window = stream
    digest, _, _, cell = _form(model)
    if window.size * cell.itemsize > MOST_WINDOW_BYTES:
        most = MOST_WINDOW_BYTES // (window[:, 0].size * cell.itemsize)
        raise TooLarge(
            f"{stream.unsettled:,} steps are unsettled, and a cursor holds {most:,} under this "
            f"model (a fixed {MOST_WINDOW_BYTES:,} bytes). Set 'max_lag' to that or less.",
            path=("max_lag",),
        )
    finite = scores[0].ravel() > -np.inf
    values = scores.reshape(len(scores), -1).compress(finite, 1)
    # No survivor meets an unreachable cell. With those made valid too, any cursor can be traced.
    traceable = np.maximum(window, LOWEST_POINTERS[: len(window)])
    header = HEADER.pack(len(scores), digest, steps, scores.shape[1], stream.unsettled)
    numbers = values.astype("<f8"), traceable.astype(cell), history.astype("<f8")
    body = header + b"".join(map(np.ndarray.tobytes, (np.packbits(finite), *numbers)))
    return pybase64.b64encode_as_string(body + _checksum(body))


def read_cursor(cursor: Any, model: Model) -> tuple[Stream, Floats]:
    """The stream so far, and the history that its lags reach into. None starts a new one."""
    if cursor is None:
        return Stream.at_start(model.factors), np.full(model.emission.history, np.nan)
    try:
        data = pybase64.b64decode(cursor, validate=True)
        parts, digest, *sizes = HEADER.unpack_from(data)
    except (ValueError, TypeError, struct.error):
        raise PLACE.refuse(DAMAGED) from None
    body = data[:-4]
    if data[-4:] != _checksum(body) or parts not in (1, 3):
        raise PLACE.refuse(DAMAGED)
    form = _form(model)
    if digest != form.digest:
        raise PLACE.refuse(
            "This cursor was made for another model, or for this one before it was replaced. "
            "Carry on with that model, or send no cursor to start anew."
        )
    history_at = max(len(body) - 8 * model.emission.history, 0)
    stream = _stream(body[:history_at], form, parts, *sizes)
    if stream is None:
        raise PLACE.refuse(DAMAGED)
    if not model.emission.history:
        return stream, NO_HISTORY
    history = np.frombuffer(body, "<f8", offset=history_at)
    return stream, np.where(np.abs(history) <= LARGEST, history, np.nan)


def _stream(
    body: bytes, form: Form, parts: int, steps: int, rows: int, unsettled: int
) -> Stream | None:
    """None unless the sizes fit the model and one another, and every number is in its range."""
    _, states, longest, cell = form
    shape = 2 if longest else 1, unsettled, states
    scores_at = HEADER.size + -(-rows * states // 8)
    window_at = len(body) - math.prod(shape) * cell.itemsize
    if not (
        unsettled <= steps <= MOST_STEPS
        and 1 <= rows <= 1 + min(longest, steps)
        and max(scores_at, len(body) - MOST_WINDOW_BYTES) <= window_at
    ):
        return None
    bits = np.ndarray(scores_at - HEADER.size, np.uint8, body, HEADER.size)
    finite = np.unpackbits(bits, count=rows * states).view(bool)
    count = np.count_nonzero(finite)
    if window_at - scores_at != 8 * parts * count:
        return None
    values = np.ndarray((parts, count), "<f8", body, scores_at)
    window = np.ndarray(shape, cell, body, window_at)
    top = float(values[0].max(initial=-np.inf))
    if not (
        (top > -math.inf) == (steps > 0)
        and top <= HIGHEST_SCORE
        and (parts == 1 or abs(values[1:]).max(initial=0) <= HIGHEST_SCORE)
        and window[0].max(initial=0) < states
        and (not longest or 1 <= window[1].min(initial=1) <= window[1].max(initial=1) <= longest)
    ):
        return None
    if parts == 1 and HUGE < abs(top) < math.inf:  # they were never centred
        values = values - top
    scores = np.zeros((parts, rows * states))
    scores[0] = -np.inf
    for part in range(parts):
        scores[part][finite] = values[part]
    return Stream(Frontier(steps, scores.reshape(parts, rows, states)), window)


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4, "little")
