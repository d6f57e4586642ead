"""Streams over HTTP, held to /decode."""

import numpy as np
import pytest

from tests.support.http import example, refusal
from tests.support.streams import forged, pieces

every_kind = pytest.mark.parametrize("name", ["weather", "activity", "entities", "phrases"])


def sequence(name):
    request = example(name)
    return {"model": request["model"], "observations": request["observations"]}


@every_kind
def test_a_stream_of_single_steps_gives_the_offline_path(client, name):
    request, path, cursor = sequence(name), [], None
    for piece in pieces(request, range(len(request["observations"]) + 1)):
        call = piece | {"model": request["model"], "cursor": cursor}
        answer = client.post("/decode/stream", json=call).json()
        assert answer["offset"] == len(path)
        path, cursor = path + answer["settled"], answer["cursor"]
    assert path == client.post("/decode", json=request).json()["path"]
    assert cursor is None


@every_kind
def test_a_forged_cursor_never_gives_a_server_error(client, name):
    request, random = sequence(name), np.random.default_rng(0)
    cursor = client.post("/decode/stream", json=request).json()["cursor"]
    calls = [request | {"cursor": forged(cursor, random), "final": n < 20} for n in range(60)]
    assert {client.post("/decode/stream", json=call).status_code for call in calls} == {200, 422}


def test_the_cursor_of_another_model_is_refused(client):
    cursor = client.post("/decode/stream", json=sequence("weather")).json()["cursor"]
    response = client.post("/decode/stream", json=sequence("activity") | {"cursor": cursor})
    assert refusal(response, 422, "invalid_request")["pointer"] == "/cursor"
