"""Seeded fuzzing of packed arrays in every place that takes one: an answer or a clear refusal."""

import base64
import copy
import json
import random

import numpy as np
import pytest

from tests.support.http import example, strict_json

WEATHER, ACTIVITY, ENTITIES, PHRASES = map(example, ("weather", "activity", "entities", "phrases"))
GAUSSIAN = WEATHER["model"] | {
    "emission": {"type": "gaussian", "means": [[0, 1], [1, 2], [2, 0]], "variances": [[1, 1]] * 3}
}
PADDED = {"model": WEATHER["model"], "observations": [[0, 1], [2, 3]], "mask": [[1, 1], [1, 0]]}
TRAINING = {
    "kind": "hmm",
    "emission": {"type": "gaussian"},
    "sequences": [{"observations": [[0.5], [1.5], [4], [5]], "labels": [0, 0, 1, 1]}],
}
SYMBOLS = WEATHER | {"observations": [3, 0, 1]}

# A route, a good request, and the way to an array in it.
PLACES = [
    ("/decode", SYMBOLS, ["observations"]),
    ("/decode", ENTITIES, ["observations"]),
    ("/decode", ACTIVITY | {"observations": [[1, 0, 0], [0, 1, 1]]}, ["observations"]),
    ("/decode", {"model": GAUSSIAN, "observations": [[0, 1], [2, 2]]}, ["observations"]),
    ("/decode", WEATHER | {"step_transitions": [np.eye(3).tolist()] * 2}, ["step_transitions"]),
    ("/decode", WEATHER, ["model", "transitions"]),
    ("/decode", WEATHER, ["model", "emission", "probabilities"]),
    ("/decode", ACTIVITY, ["model", "duration", "rates"]),
    ("/decode", PHRASES, ["model", "duration", "weights"]),
    ("/decode/batch", PADDED, ["observations"]),
    ("/decode/batch", PADDED, ["mask"]),
    ("/decode/stream", SYMBOLS, ["observations"]),
    ("/fit", TRAINING, ["sequences", 0, "observations"]),
    ("/fit", TRAINING, ["sequences", 0, "labels"]),
]
DTYPES = ["uint8", "int8", "int32", "int64", "uint64", "float16", "float32", "float64"]
JUNK = [None, True, -1, 2**70, 1.5, "", "é", "O", "=", [], {}, [[]], [-1], [1] * 9, [2**40, 0]]


def damaged(array, dice):
    dtype = dice.choice(DTYPES)
    with np.errstate(all="ignore"):
        data = bytearray(array.astype(dtype).tobytes())
    fields = {"dtype": dtype, "shape": list(array.shape)}
    match dice.randrange(7):
        case 0:
            data[dice.randrange(len(data))] = dice.choice([0x7F, 0x80, 0xFF])
        case 1:
            data = dice.randbytes(len(data))
        case 2:
            data = data[: dice.randrange(len(data))]
        case 3:
            shapes = [[array.size], [array.size, 1], [1, *array.shape], array.shape[::-1]]
            fields["shape"] = dice.choice(shapes)
        case 4:
            fields["shape"][dice.randrange(array.ndim)], data = 0, b""
        case 5:
            fields[dice.choice(["dtype", "shape", "base64", "other"])] = dice.choice(JUNK)
    return {"base64": base64.b64encode(data).decode()} | fields


@pytest.mark.parametrize(("route", "request_", "way"), PLACES)
def test_packed_arrays(client, route, request_, way):
    dice, request = random.Random(str(way)), copy.deepcopy(request_)
    holder = request
    for key in way[:-1]:
        holder = holder[key]
    array = np.nan_to_num(np.array(holder[way[-1]], float), nan=-np.inf)
    statuses = set()
    for _ in range(60):
        holder[way[-1]] = damaged(array, dice)
        response = client.post(route, content=json.dumps(request))
        assert response.status_code in (200, 413, 422), (holder[way[-1]], response.text)
        assert strict_json(response)
        statuses.add(response.status_code)
    assert statuses >= {200, 422}
