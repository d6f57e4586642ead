"""With the default limits and a cap on memory, an input just past each limit is refused."""

import gzip
import itertools
import json
import re
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.http import begin_post, example, read_response, refusal
from tests.support.server import serving

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps memory as only Linux can")

MB = 2**20
WEATHER = example("weather")
COIN = {"type": "categorical", "symbols": ["h", "t"]}


def crf(n_states, **fields):
    return {"kind": "crf", "initial": [0] * n_states, "emission": {"type": "log_scores"}} | fields


def coin(n_states):
    rows = [[1 / n_states] * n_states] * n_states
    emission = COIN | {"probabilities": [[0.5, 0.5]] * n_states}
    return {"kind": "hmm", "transitions": rows, "emission": emission}


def lasting(n_states, longest):
    duration = {"type": "poisson", "rates": [2] * n_states, "max": longest}
    return crf(n_states, kind="semi_crf", duration=duration)


PAST = {
    "MAX_STEPS": {"model": coin(2), "observations": "h" * 10_000_001, "include": []},
    "MAX_DENSE_STATES": {"model": crf(4097) | {"transitions": {"0": []}}, "observations": []},
    "MAX_SPARSE_STATES": {"model": crf(100_001, transitions={"0": {"0": 0}}), "observations": []},
    "MAX_DURATION": {"model": lasting(2, 10_001), "observations": []},
    "MAX_MODEL_BYTES": {
        "model": lasting(20_000, 10_000) | {"transitions": {"0": {"0": 0}}},
        "observations": [],
    },
    "MAX_N_BEST": WEATHER | {"n_best": 101},
    "MAX_NESTING": WEATHER | {"observations": json.loads("[" * 32 + "]" * 32)},
    "MAX_OPERATIONS": {"model": crf(1000), "observations": [None] * 1_000_000, "include": []},
    "MEMORY_BYTES": {"model": coin(100), "observations": "h" * 3_000_000},
}


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("capped")) as server:
        process = psutil.Process(server.process.pid)
        process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + 400 * MB,) * 2)
        yield server


def refused_within(server, megabytes, send):
    """The detail of a refusal, during which the peak of resident memory rose by less than this."""
    folder = Path(f"/proc/{server.process.pid}")

    def peak():
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", (folder / "status").read_text())[1])

    before = peak()
    detail = refusal(send(), 413, "too_large")["detail"]
    assert peak() - before < megabytes * MB
    assert server.client.post("/decode", json=WEATHER).status_code == 200
    return detail


@pytest.mark.parametrize("setting", PAST)
def test_just_past_a_limit(capped, setting):
    detail = refused_within(capped, 48, lambda: capped.client.post("/decode", json=PAST[setting]))
    assert f"STATEPATH_{setting}" in detail


def test_a_table_that_is_too_large_comes_with_advice(capped):
    detail = capped.client.post("/decode", json=PAST["MEMORY_BYTES"]).json()["detail"]
    assert "`include`" in detail
    assert "packed" in detail


@pytest.mark.parametrize(
    ("route", "fields"),
    [
        ("/decode/batch", {"sequences": [{"observations": "h" * 5_000_001}] * 2, "include": []}),
        ("/decode/stream", {"observations": "h" * 10_000_001}),
        ("/sample", {"length": 10_000_001}),
    ],
)
def test_every_route_counts_its_steps(capped, route, fields):
    request = {"model": coin(2)} | fields
    detail = refused_within(capped, 48, lambda: capped.client.post(route, json=request))
    assert "STATEPATH_MAX_STEPS" in detail


@pytest.mark.parametrize("route", ["/decode", "/decode/batch", "/decode/stream"])
def test_every_route_counts_its_step_transitions(capped, route):
    sequence = {"observations": [None] * 5000, "step_transitions": {}}
    request = {"model": crf(200)} | ({"sequences": [sequence]} if "batch" in route else sequence)
    detail = refused_within(capped, 48, lambda: capped.client.post(route, json=request))
    assert "STATEPATH_MEMORY_BYTES" in detail


def test_long_names_count_in_the_response(capped):
    model = coin(2) | {"states": ["a" * 30_000, "b"]}
    request = {"model": model, "observations": "h" * 100_000, "include": []}
    detail = refused_within(capped, 48, lambda: capped.client.post("/decode", json=request))
    assert "STATEPATH_MEMORY_BYTES" in detail


def test_an_announced_body_is_refused_unread(capped):
    def send():
        return read_response(begin_post(capped, "/decode", b"", length=128 * MB + 1))

    assert "STATEPATH_MAX_BODY_BYTES" in refused_within(capped, 4, send)


def test_a_body_in_gzip_is_counted_as_it_is_unpacked(capped):
    def send():
        body = gzip.compress(b" " * MB) * 2000
        return capped.client.post("/decode", content=body, headers={"Content-Encoding": "gzip"})

    assert "STATEPATH_MAX_BODY_BYTES" in refused_within(capped, 200, send)


def test_a_chunked_body_is_counted_as_it_arrives(capped):
    def send():
        return capped.client.post("/decode", content=itertools.repeat(b" " * MB, 300))

    process, kept = psutil.Process(capped.process.pid), 72  # glibc keeps up to 62 MiB once freed
    before = process.memory_info().rss
    assert "STATEPATH_MAX_BODY_BYTES" in refused_within(capped, 128 + kept, send)
    assert process.memory_info().rss - before < kept * MB
