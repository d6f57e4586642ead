"""Every layer refuses with a problem document."""

import codecs
import json
import socket

import pytest

from app.encoding.problems import PROBLEMS
from app.files.access import BadFile
from decoders.client import ServiceError
from decoders.errors import StatepathError
from tests.support.http import example, read_response, refusal

WEATHER = example("weather")


def test_every_error_has_a_status():

    def family(error):
        return {error}.union(*map(family, error.__subclasses__()))

    served = family(StatepathError) - {StatepathError, ServiceError}
    errors = {error for error in served if error.__module__.startswith(("decoders", "app"))}
    assert BadFile in errors
    assert {error.code for error in errors} == PROBLEMS.keys()


@pytest.mark.parametrize(
    "body", [b"", b"{", b"{'a': 1}", b'{"a": "\xff"}', b'{"a": "\\ud800"}', "{}".encode("utf-16")]
)
def test_malformed_json(client, body):
    refusal(client.post("/decode", content=body), 400, "malformed_json")


@pytest.mark.parametrize("content_type", ["application/x-www-form-urlencoded", "text/plain"])
@pytest.mark.parametrize("start", [b"", codecs.BOM_UTF8])
def test_a_saved_file_sent_by_plain_curl_is_read(client, content_type, start):
    body = start + json.dumps(WEATHER, indent=2).replace("\n", "\r\n").encode()
    response = client.post("/decode", content=body, headers={"Content-Type": content_type})
    assert response.json()["path"] == ["rainy", "sunny", "sunny"]


@pytest.mark.parametrize(
    ("change", "code", "pointer"),
    [
        ({"algoritm": "viterbi"}, "invalid_request", "/algoritm"),
        ({"include": ["x"] * 50_000}, "invalid_request", "/include/0"),
        ({"n_best": True}, "invalid_request", "/n_best"),
        ({"n_best": float("nan")}, "invalid_request", "/n_best"),
        ({"arrays": "x" * 100_000}, "invalid_request", "/arrays"),
        ({"model_id": "both"}, "invalid_request", ""),
        ({"model": None}, "invalid_request", ""),
        ({"model": WEATHER["model"] | {"kind": "hm"}}, "invalid_model", "/model/kind"),
        (
            {"observations": ["dry"] * 50_000 + ["wet"]},
            "invalid_observation",
            "/observations/50000",
        ),
        ({"observations": [0] * 50_000 + [4]}, "invalid_observation", "/observations/50000"),
        ({"observations": [0] * 50_000 + [0.5]}, "invalid_observation", "/observations/50000"),
        ({"observations": [0] * 50_000 + [True]}, "invalid_observation", "/observations/50000"),
    ],
)
def test_a_refusal_points_to_the_place_and_echoes_nothing(client, change, code, pointer):
    response = client.post("/decode", content=json.dumps(WEATHER | change))
    assert refusal(response, 422, code).get("pointer") == pointer


@pytest.mark.parametrize("route", ["/decode", "/decode/batch", "/decode/stream", "/sample", "/fit"])
@pytest.mark.parametrize("body", [b"[]", b"null", b'"text"', b"{}"])
def test_a_body_of_the_wrong_shape(client, route, body):
    refusal(client.post(route, content=body), 422, "invalid_request")


@pytest.mark.parametrize("path", ["/absent", "/playground/absent.js", "/playground/%2e%2e/main.py"])
def test_unknown_paths(client, path):
    refusal(client.get(path), 404, "not_found")


@pytest.mark.parametrize(
    ("method", "path", "allowed"),
    [
        ("GET", "/decode", "POST"),
        ("POST", "/models/x", "DELETE, GET, PUT"),
        ("POST", "/", "GET"),
    ],
)
def test_wrong_methods(client, method, path, allowed):
    response = client.request(method, path)
    refusal(response, 405, "method_not_allowed")
    assert response.headers["allow"] == allowed


def test_what_is_not_http(server):
    connection = socket.create_connection(("127.0.0.1", server.port))
    connection.sendall(b"hello\r\n\r\n")
    refusal(read_response(connection), 400, "malformed_http")
