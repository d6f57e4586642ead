import threading
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

import decoders
from decoders.api.answers import ANSWERS
from decoders.client import Client, ModelNotFound, ServiceError
from tests.support.http import example
from tests.support.server import free_port, serving


@pytest.fixture
def service(server):
    with Client(server.url) as client:
        yield client


@pytest.mark.parametrize("name", ["weather", "activity", "entities", "phrases"])
def test_results_are_those_of_the_library(service, name):
    request = example(name)
    model = decoders.load(request["model"])
    include = [part for part in ANSWERS if part != "entities" or model.tag_scheme]
    expected = decoders.decode(model, request["observations"], include=include, n_best=2)
    single = service.decode(model, request["observations"], include=include, n_best=2)
    [batched] = service.decode_batch(model, [request["observations"]], include=include, n_best=2)
    fields = ("path", "score", "include", "alternatives", "durations", "path_probability", *include)
    for result in (single, batched):
        for field in fields:
            np.testing.assert_equal(getattr(result, field), getattr(expected, field), field)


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
