"""The service as programs other than our own client reach it."""

import gzip
import importlib
import json
import socket
import subprocess

import pytest

from tests.support.http import example, read_response, refusal
from tests.support.programs import system_program
from tests.support.server import ROOT

WEATHER = example("weather")
PATH = ["rainy", "sunny", "sunny"]
GZIP = {"Content-Encoding": "gzip"}


@pytest.mark.parametrize("options", [[], ["--header", "Transfer-Encoding: chunked"]])
def test_curl_may_offer_http2(server, options):
    """Twice over one connection."""
    command = [system_program("curl"), "--silent", "--http2", "--noproxy", "*", *options]
    command += ["--data", "@examples/weather.json", "--write-out", "\n"]
    output = subprocess.check_output([*command, *[f"{server.url}/decode"] * 2], cwd=ROOT)
    assert [json.loads(line)["path"] for line in output.splitlines()] == [PATH, PATH]


def test_connect_is_refused(server):
    connection = socket.create_connection(("127.0.0.1", server.port))
    connection.sendall(b"CONNECT 127.0.0.1:%d HTTP/1.1\r\n\r\n" % server.port)
    refusal(read_response(connection), 400, "malformed_http")


@pytest.mark.parametrize("path", ["/health/live", "/health/ready", "/metrics", "/models", "/docs"])
def test_head_answers_as_get_does(client, path):
    assert client.head(path).status_code == 200


@pytest.mark.parametrize("repeats", [1, 200_000])
def test_a_body_in_gzip(client, repeats):
    request = WEATHER | {"observations": ["dry"] * repeats, "include": []}
    body = gzip.compress(json.dumps(request).encode(), 1)
    assert client.post("/decode", content=body, headers=GZIP).json()["path"] == ["sunny"] * repeats


def test_a_body_that_is_not_packed_as_its_header_says(client):
    plain = json.dumps(WEATHER).encode()
    for body in (plain, gzip.compress(plain)[:-9]):
        refusal(client.post("/decode", content=body, headers=GZIP), 400, "malformed_http")
    unannounced = client.post("/decode", content=gzip.compress(plain))
    assert "Content-Encoding" in refusal(unannounced, 400, "malformed_json")["detail"]
    other = client.post("/decode", content=plain, headers={"Content-Encoding": "br"})
    refusal(other, 415, "unsupported_encoding")
    assert other.headers["accept-encoding"] == "gzip"


def test_every_line_of_a_header_counts(client):
    etag = client.put("/models/lines", json=WEATHER["model"]).headers["etag"]
    for tags in ([etag, '"other"'], ['"other"', etag]):
        matching, none = ([(name, tag) for tag in tags] for name in ("If-Match", "If-None-Match"))
        assert client.get("/models/lines", headers=none).status_code == 304
        assert client.put("/models/lines", json=WEATHER["model"], headers=matching).is_success


def test_a_generated_python_client_has_every_operation(server, tmp_path, monkeypatch):
    document = server.client.get("/openapi.json").json()
    (tmp_path / "openapi.json").write_text(json.dumps(document))
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    options = "--path openapi.json --config config.json --meta none"
    command = [system_program("openapi-python-client"), "generate", *options.split()]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    # It cannot send a file as text/csv, and sends it as application/octet-stream.
    output = run.stdout + run.stderr
    assert output.count("WARNING") == output.count("Unsupported content type text/csv"), output
    generated = list(tmp_path.glob("statepath_client/api/*/[a-z]*.py"))
    assert len(generated) == sum(map(len, document["paths"].values()))

    monkeypatch.syspath_prepend(tmp_path)
    package, models, decode, put, fit = (
        importlib.import_module(f"statepath_client{name}")
        for name in (
            "",
            ".models",
            ".api.decoding.decode",
            ".api.models.put_model",
            ".api.sampling_and_fitting.fit",
        )
    )
    with package.Client(server.url, httpx_args={"trust_env": False}) as client:
        put.sync("made", client=client, body=models.ModelDocument.from_dict(WEATHER["model"]))
        request = models.DecodeRequest(model_id="made", observations=WEATHER["observations"])
        assert decode.sync(client=client, body=request).path == PATH
        request.arrays = models.DecodeRequestArrays.PACKED
        assert decode.sync(client=client, body=request).path.shape == [3]
        request.model_id = "absent"
        assert decode.sync(client=client, body=request).code == "model_not_found"
        examples = document["paths"]["/fit"]["post"]["requestBody"]["content"]["application/json"]
        for shown in examples["examples"].values():
            body = models.FitRequest.from_dict(shown["value"])
            assert fit.sync(client=client, body=body).model.kind == "hmm"
