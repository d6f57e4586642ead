"""Metrics, logs, request ids and shutting down."""

import json
import os
import signal
import subprocess
import sys

import httpx
import psutil
import pytest

from tests.support.http import begin_post, example, metric, read_response, wait_until
from tests.support.server import ROOT, Server

WEATHER = example("weather")


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("pair"), workers=2).start()
    wait_until(lambda: server.logs().count("startup complete") == 2)
    yield server
    server.kill()


def workers(server):
    children = psutil.Process(server.process.pid).children()
    return [child for child in children if "--multiprocessing-fork" in child.cmdline()]


def test_probes(client):
    assert client.get("/health/live").json() == {"status": "live"}
    assert client.get("/health/ready").json() == {"status": "ready", "store": "available"}


def test_a_request_is_logged_under_its_id_without_its_payload(server, client):
    given = client.post("/decode", json=WEATHER, headers={"X-Request-ID": "trace-17"})
    made = client.post("/decode", json=WEATHER | {"seaweed": 1}, headers={"X-Request-ID": "a b"})
    assert given.headers["x-request-id"] == "trace-17"
    wait_until(lambda: made.headers["x-request-id"] in server.logs())
    lines = {line.get("request_id"): line for line in map(json.loads, server.logs().splitlines())}
    assert lines["trace-17"].items() >= {"route": "/decode", "status": 200}.items()
    assert lines[made.headers["x-request-id"]]["code"] == "invalid_request"
    assert "a b" not in lines
    assert "seaweed" not in server.logs()
    assert "soggy" not in server.logs()


def test_labels_never_come_from_the_request(client):
    client.get("/models/unbounded")
    client.request("PURGE", "/unbounded")
    text = client.get("/metrics").text
    assert 'route="/models/{id}"' in text
    assert "unbounded" not in text
    assert "PURGE" not in text


def test_metrics_add_up_across_workers(pair):
    for resting in workers(pair):  # So that each in turn takes the connection.
        resting.suspend()
        with httpx.Client(base_url=pair.url, trust_env=False) as client:
            assert client.post("/decode", json=WEATHER).status_code == 200
        resting.resume()
    wait_until(lambda: metric(pair.client, "requests_total", route="/decode", status="200") == 2)
    wait_until(lambda: metric(pair.client, "cache_models") == 2)
    assert metric(pair.client, "request_seconds_count", route="/decode") == 2
    assert metric(pair.client, "steps_decoded_total") == 6
    assert metric(pair.client, "cache_misses_total") == 2


def test_a_request_in_flight_finishes_after_sigterm(pair):
    body = json.dumps(WEATHER | {"observations": ["dry"] * 30_000}).encode()
    connection = begin_post(pair, "/decode", body[:-1], length=len(body))
    wait_until(lambda: metric(pair.client, "reserved_bytes") > 0)
    os.kill(pair.process.pid, signal.SIGTERM)
    wait_until(lambda: pair.logs().count("Shutting down") == 2)
    connection.sendall(body[-1:])
    assert read_response(connection).json()["path"] == ["sunny"] * 30_000
    assert pair.process.wait(60) == 0
    assert pair.logs().count('"route":"/decode"') == 3


def test_the_service_starts_without_the_libraries_of_files_and_of_the_client():
    program = "import sys, app.server.application; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True).split()
    assert not {"polars", "httpx", "app.server.reference"} & set(loaded)
