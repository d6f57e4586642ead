"""A frontier as text, and back. A cursor is untrusted: all that a kernel relies on is checked.

It is base64 of: the header; a bit for each score, set where that is finite; the finite scores; the
window's choices, in the narrowest type that holds them; and a CRC-32. All is little-endian.
"""

import math
import struct
import zlib
from typing import Any

import numpy as np
import pybase64

from decoders.errors import REQUEST, TooLarge
from decoders.inference.streaming.frontier import Frontier
from decoders.inference.viterbi.recursion import plan_of
from decoders.model.model import Model

VERSION = 1
HEADER = struct.Struct("<B16sQII")  # version, digest, steps seen, rows of scores, unsettled steps
MOST_WINDOW_BYTES = 2**23
MOST_STEPS = 2**60
HIGHEST_SCORE = 1e300  # adding factors to it cannot overflow
LOWEST_CHOICES = np.array([[[0]], [[1]]], np.int16)  # of a source, and of a length

PLACE = REQUEST.at("cursor")
DAMAGED = (
    "This cursor is damaged. Send that of the previous answer as it is, or none to start anew."
)


def write_cursor(frontier: Frontier, model: Model) -> str:
    steps, scores, choices = frontier
    cell = _cell_type(model)
    if choices.size * cell.itemsize > MOST_WINDOW_BYTES:
        most = MOST_WINDOW_BYTES // (choices[:, 0].size * cell.itemsize)
        raise TooLarge(
            f"{frontier.unsettled:,} steps are unsettled, and a cursor holds {most:,} under this "
            f"model (a fixed {MOST_WINDOW_BYTES:,} bytes). Set 'max_lag' to that or less.",
            path=("max_lag",),
        )
    finite = scores > -np.inf
    # No survivor meets an unreachable cell. With those made valid too, any cursor can be traced.
    traceable = np.maximum(choices, LOWEST_CHOICES[: len(choices)])
    body = b"".join(
        (
            HEADER.pack(VERSION, _digest(model), steps, len(scores), frontier.unsettled),
            np.packbits(finite).tobytes(),
            scores[finite].astype("<f8", copy=False).tobytes(),
            traceable.astype(cell).tobytes(),
        )
    )
    return pybase64.b64encode_as_string(body + _checksum(body))


def read_cursor(cursor: Any, model: Model) -> Frontier:
    try:
        data = pybase64.b64decode(cursor, validate=True)
        version, digest, *sizes = HEADER.unpack_from(data)
    except (ValueError, TypeError, struct.error):
        raise PLACE.refuse(DAMAGED) from None
    body = data[:-4]
    if data[-4:] != _checksum(body) or version != VERSION:
        raise PLACE.refuse(DAMAGED)
    if digest != _digest(model):
        raise PLACE.refuse(
            "This cursor was made for another model, or for this one before it was replaced. "
            "Carry on with that model, or send no cursor to start anew."
        )
    frontier = _frontier(body, model, *sizes)
    if frontier is None:
        raise PLACE.refuse(DAMAGED)
    return frontier


def _frontier(body: bytes, model: Model, steps: int, rows: int, unsettled: int) -> Frontier | None:
    """None unless the sizes fit the model and one another, and every number is in its range."""
    states, longest = model.factors.n_states, plan_of(model.factors).windows.longest
    cell, shape = _cell_type(model), (2 if longest else 1, unsettled, states)
    scores_at = HEADER.size + -(-rows * states // 8)
    choices_at = len(body) - math.prod(shape) * cell.itemsize
    if not (
        unsettled <= steps <= MOST_STEPS
        and 1 <= rows <= 1 + min(longest, steps)
        and max(scores_at, len(body) - MOST_WINDOW_BYTES) <= choices_at
    ):
        return None
    bits = np.frombuffer(body[HEADER.size : scores_at], np.uint8)
    finite = np.unpackbits(bits, count=rows * states).view(bool)
    if choices_at - scores_at != 8 * np.count_nonzero(finite):
        return None
    values = np.frombuffer(body[scores_at:choices_at], "<f8")
    choices = np.frombuffer(body, cell, offset=choices_at).reshape(shape)
    if not (
        (len(values) > 0) == (steps > 0)
        and values.max(initial=0) <= HIGHEST_SCORE
        and choices[0].max(initial=0) < states
        and (not longest or 1 <= choices[1].min(initial=1) <= choices[1].max(initial=1) <= longest)
    ):
        return None
    scores = np.full(rows * states, -np.inf)
    scores[finite] = values
    return Frontier(steps, scores.reshape(rows, states), choices)


def _cell_type(model: Model) -> np.dtype[Any]:
    highest = max(model.factors.n_states - 1, plan_of(model.factors).windows.longest)
    return np.dtype("u1" if highest < 2**8 else "<u2" if highest < 2**16 else "<u4")


def _digest(model: Model) -> bytes:
    return bytes.fromhex(model.digest[:32])


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4, "little")
