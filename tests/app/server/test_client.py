import subprocess
import sys
import threading
from contextlib import suppress
from datetime import date
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import polars as pl
import pytest

import decoders
from decoders.api.answers import ANSWERS
from decoders.client import Client, ModelNotFound, ServiceError
from tests.app.test_cases import CASES
from tests.support.http import example
from tests.support.server import free_port, serving


@pytest.fixture
def service(server):
    with Client(server.url) as client:
        yield client


def applies(model, part):
    with suppress(decoders.Unsupported):
        return decoders.decode(model, [], include=[part])


@pytest.mark.parametrize("name", ["weather", "activity", "entities", "phrases"])
def test_results_are_those_of_the_library(service, name):
    request = example(name)
    model = decoders.load(request["model"])
    include = [part for part in ANSWERS if applies(model, part)]
    expected = decoders.decode(model, request["observations"], include=include, n_best=2)
    single = service.decode(model, request["observations"], include=include, n_best=2)
    [batched] = service.decode_batch(model, [request["observations"]], include=include, n_best=2)
    fields = ("path", "score", "include", "alternatives", "durations", "path_probability", *include)
    for result in (single, batched):
        for field in fields:
            np.testing.assert_equal(getattr(result, field), getattr(expected, field), field)


def test_tables_and_transcripts_come_back_as_the_library_gives_them(service):
    requests = [c["request"] for c in CASES if "route" not in c and c.get("status", 200) == 200]
    assert any("transcript" in request for request in requests)
    for request in requests:
        fields = {name: value for name, value in request.items() if name != "arrays"}
        fields["model"] = decoders.load(request["model"])
        got, expected = service.decode(**fields), decoders.decode(**fields)
        for field in ("path", "score", "include", "missing_covariates", *expected.include):
            np.testing.assert_equal(getattr(got, field), getattr(expected, field), field)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_data_frame_goes_by_the_names_of_its_columns(service, frame):
    level = {"type": "gaussian", "features": ["level"], "means": [0, 9], "variances": [1, 1]}
    sky = {"type": "categorical", "features": ["sky"], "symbols": ["blue", "grey"]}
    sky["probabilities"] = [[0.9, 0.1], [0.1, 0.9]]
    chain = {"kind": "hmm", "transitions": [[0.5, 0.5]] * 2}
    model = chain | {"emission": {"type": "independent", "parts": [level, sky]}}
    days = [date(2024, 5, day) for day in (1, 2, 3)]
    table = frame({"sky": ["grey", None, "grey"], "day": days, "level": [0.0, 0.0, np.nan]})
    assert service.decode(model, table).path.tolist() == [0, 0, 1]
    by_column = {"columns": {"level": np.array([9.0]), "sky": ["blue"]}}
    batch = service.decode_batch(model, [table, by_column])
    assert [result.path.tolist() for result in batch] == [[0, 0, 1], [1]]
    lone = frame({"any name": [9.0, 0.0]})
    assert service.decode(chain | {"emission": level}, lone).path.tolist() == [1, 0]


def test_a_padded_batch(service):
    padded = {"observations": np.array([[3, 0], [0, 9]]), "mask": np.array([[1, 1], [1, 0]]) == 1}
    results = service.decode_batch(example("weather")["model"], **padded)
    assert [result.path.tolist() for result in results] == [[2, 0], [0]]


def test_long_columns_are_read_as_the_library_reads_them(service):
    emission = {"type": "poisson", "features": ["a", "b"], "rates": [[1, 9], [9, 1]]}
    model = decoders.load({"kind": "hmm", "transitions": [[0.5, 0.5]] * 2, "emission": emission})
    a, b = np.random.default_rng(0).poisson(5, (2, 100_000)).tolist()
    table = {"columns": {"b": b, "a": [*a[1:], None]}}
    np.testing.assert_equal(service.decode(model, table).path, decoders.decode(model, table).path)


def test_the_client_needs_nothing_of_the_service_and_the_core_nothing_of_the_client():
    script = "import sys, decoders; assert 'httpx' not in sys.modules; import decoders.client; "
    subprocess.run([sys.executable, "-c", script + "assert 'app' not in sys.modules"], check=True)


def test_arrays_travel_packed_so_that_minus_infinity_and_nan_survive(service):
    model = {"kind": "crf", "transitions": np.zeros((2, 2)), "emission": {"type": "log_scores"}}
    scores = np.array([[-np.inf, 1], [2, 0]], np.float32)
    assert service.decode(model, scores).path.tolist() == [1, 0]
    for unsound in (scores * np.nan, [[np.nan, 1.0]]):
        with pytest.raises(decoders.InvalidObservation):
            service.decode(model, unsound)


def test_errors_are_the_cores_own(service):
    model = example("weather")["model"]
    with pytest.raises(decoders.InvalidObservation) as caught:
        service.decode(model, ["dry", "wet"])
    assert (caught.value.pointer, caught.value.step) == ("/observations/1", 1)
    good, bad = service.decode_batch(model, [["dry"], ["wet"]])
    assert good.path.tolist() == [0]
    assert isinstance(bad, decoders.InvalidObservation)


@pytest.mark.parametrize("id", ["absent", "..", "../health/live", "a?b", "a#b", ""])
def test_an_id_is_only_ever_an_id(service, id):
    with pytest.raises(ModelNotFound if id and "/" not in id else decoders.StatepathError):
        service.model(id)


def test_models_are_listed_across_pages(tmp_path):
    model = decoders.load(example("weather")["model"])
    with serving(tmp_path) as server, Client(server.url) as service:
        ids = {service.add_model(model, id=f"paged-{i}") for i in range(101)}
        assert ids == {summary["id"] for summary in service.models()}


@pytest.mark.parametrize(
    ("retry_after", "waits"),
    [("2", [2, 2]), (formatdate(0, usegmt=True), [0, 0]), ("3600", []), ("soon", [])],
)
def test_retry_after_is_honoured_so_many_times(retry_after, waits, monkeypatch):
    class Busy(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(503)
            self.send_header("Retry-After", retry_after)
            self.send_header("Content-Type", "application/problem+json")
            self.end_headers()
            self.wfile.write(b'{"code": "overloaded", "detail": "Later."}')

    monkeypatch.setattr("decoders.client.client.sleep", (slept := []).append)
    with HTTPServer(("127.0.0.1", 0), Busy) as busy:
        threading.Thread(target=busy.serve_forever, args=[0.01], daemon=True).start()
        with (
            Client(f"http://127.0.0.1:{busy.server_port}", retries=2) as client,
            pytest.raises(decoders.StatepathError, match="Later") as caught,
        ):
            client.model("any")
        busy.shutdown()
    assert (caught.value.code, slept) == ("overloaded", waits)


def test_what_is_not_the_service_is_named_as_such(service):
    with pytest.raises(ServiceError, match="not as statepath does"):
        service.request("GET", "/docs")
    with (
        Client(f"http://name:secret@127.0.0.1:{free_port()}") as client,
        pytest.raises(ServiceError, match=r"No answer from http://127\.0\.0\.1:\d+: "),
    ):
        client.model("any")
