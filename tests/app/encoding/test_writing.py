"""Writing in pieces gives the JSON of the whole."""

import base64
import json

import numpy as np
import pytest

from app.encoding import writing
from app.encoding.writing import dumps, listing, named, numbers, packed, records


@pytest.fixture(autouse=True, params=[3, 30, 3000])
def piece_size(request, monkeypatch):
    monkeypatch.setattr(writing, "PIECE_NUMBERS", request.param)


def written(value):
    return json.loads(b"".join(dumps({"before": "\0", "value": value, "after": 1})))["value"]


@pytest.mark.parametrize("shape", [(0,), (0, 3), (1,), (101,), (20, 7), (5, 4, 4)])
def test_numbers(shape):
    array = np.random.default_rng(0).normal(size=shape)
    assert written(numbers(array)) == array.tolist()
    assert written(numbers(array.T)) == array.T.tolist()


def test_minus_infinity_is_null():
    assert written(numbers(np.array([0.5, -np.inf] * 5))) == [0.5, None] * 5


def test_names_stay_text():
    names = ['"]', "\0", "é"]
    assert written(named(np.arange(40) % 3, np.array(names, object))) == (names * 14)[:40]


def test_records():
    columns = {"start": np.arange(20), "end": np.arange(1, 21)}
    assert written(records(columns)) == [{"start": n, "end": n + 1} for n in range(20)]


def test_long_values_inside_long_lists():
    rows = [np.arange(n) for n in range(12)]
    value = listing(12, 66, lambda part: [numbers(row) for row in rows[part]])
    assert written(value) == [row.tolist() for row in rows]


@pytest.mark.parametrize("dtype", ["int8", "int16", "float64"])
def test_packed(dtype):
    array = np.arange(1001).astype(dtype).reshape(143, 7)
    text = base64.b64encode(array.tobytes()).decode()
    assert written(packed(array)) == {"dtype": dtype, "shape": [143, 7], "base64": text}
