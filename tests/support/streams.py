"""Sends a /decode request as a stream."""

import base64
import zlib
from itertools import pairwise

import decoders


def pieces(request, cuts):
    """The fields of each call, for a stream that is cut at these steps. The last is final."""
    steps = len(request["observations"])
    allowed = {}
    for key, states in request.get("allowed_states", {}).items():
        step = int(key) % steps
        allowed[step] = [state for state in states if state in allowed.get(step, states)]
    for index, (first, stop) in enumerate(pairwise([0, *cuts, steps])):
        piece = {"observations": request["observations"][first:stop], "final": index == len(cuts)}
        if allowed:
            piece["allowed_states"] = {str(t): allowed[t] for t in allowed if first <= t < stop}
        if "step_transitions" in request:
            into = slice(max(first - 1, 0), max(stop - 1, 0))
            piece["step_transitions"] = request["step_transitions"][into]
        yield piece


def streamed(request, cuts, **options):
    """The result of each call."""
    model, cursor = decoders.load(request["model"]), None
    for piece in pieces(request, cuts):
        result = decoders.decode_stream(model, **piece, cursor=cursor, **options)
        cursor = result.cursor
        yield result


def joined(results):
    """The settled pieces, each of which must begin where the one before it ended."""
    path = []
    for result in results:
        assert result.offset == len(path)
        path += result.settled.tolist()
    return path


def forged(cursor, random):
    """The cursor with a few bytes changed, added or removed, and a checksum that fits."""
    body = bytearray(base64.b64decode(cursor)[:-4])
    for _ in range(random.integers(1, 4)):
        at = random.integers(17, len(body))  # past the version and the model's digest
        values = [0, 1, 2, 3, 0x7F, 0xF0, 0xFF, random.integers(256)]
        body[at : at + 1] = random.choice(values, random.choice([1] * 12 + [0, 2, 9])).tolist()
    return base64.b64encode(body + zlib.crc32(body).to_bytes(4, "little")).decode()
