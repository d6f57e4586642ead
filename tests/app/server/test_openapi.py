"""The OpenAPI document is complete, and the service keeps to it."""

import re
import subprocess
import sys
from urllib.parse import urljoin

import pytest

from app.encoding.problems import MEDIA_TYPE, PROBLEMS
from tests.support.http import example, refusal
from tests.support.server import serving


@pytest.fixture(scope="module")
def document(client):
    return client.get("/openapi.json").json()


def test_every_field_and_parameter_is_described(document):
    described = {
        f"{name}.{field}": about
        for name, schema in document["components"]["schemas"].items()
        for field, about in schema.get("properties", {}).items()
    }
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            described[f"{method} {path}"] = operation
            described |= {f"{path}?{p['name']}": p for p in operation.get("parameters", ())}
    assert len(described) > 100
    assert [name for name, about in described.items() if not about.get("description")] == []


def test_every_example_succeeds_in_the_order_of_the_page(client, document):
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            if "files" in operation["tags"]:  # routes/test_files.py sends theirs.
                continue
            body = operation.get("requestBody")
            examples = body["content"]["application/json"]["examples"].values() if body else [{}]
            assert examples
            for shown in examples:
                response = client.request(
                    method, path.format(id="weather"), json=shown.get("value")
                )
                assert response.is_success, (method, path, response.text)


def test_decode_has_an_example_of_each_kind(document):
    body = document["paths"]["/decode"]["post"]["requestBody"]["content"]["application/json"]
    kinds = {example["value"]["model"]["kind"] for example in body["examples"].values()}
    assert kinds == {"hmm", "hsmm", "crf", "semi_crf"}


def test_the_docs_page_needs_no_network(client):
    links = re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text)
    assert links
    assert all("//" not in link and client.get(link).is_success for link in links)


def test_the_page_opens_with_a_request_that_works(client, document):
    request = re.search(r"```json(.*?)```", document["info"]["description"], re.DOTALL)[1]
    answer = client.post("/decode", content=request).json()
    assert [segment["state"] for segment in answer["segments"]] == ["fair", "loaded"]


def test_every_link_holds_behind_a_path_prefix(client, document):
    """A link that stays under the prefix resolves, without it, to a page of the service."""
    prefix = "http://proxy.example/api"

    def follow(page, link):
        target = urljoin(prefix + page, link)
        assert target.startswith(prefix + "/"), link
        response = client.get(target.removeprefix(prefix))
        assert response.is_success, link
        return response

    for link in re.findall(r"""(?:src=|href=|url: )["']([^"']+)""", client.get("/docs").text):
        follow("/docs", link)
    for link in re.findall(r"]\((.*?)\)", document["info"]["description"]):
        follow("/docs", link)
    follow("/openapi.json", document["servers"][0]["url"])
    for method, path in [("POST", "/models"), ("PUT", "/models/prefixed")]:
        written = client.request(method, path, json=example("weather")["model"])
        assert follow(path, written.headers["location"]).headers["etag"] == written.headers["etag"]
    assert '<h3 id="long-sequences">' in follow("/manual/", "docs/http.md").text


@pytest.mark.parametrize("path", ["pyproject.toml", "docs/%2e%2e/pyproject.toml", "docs"])
def test_the_manual_serves_nothing_else(client, path):
    refusal(client.get(f"/manual/{path}"), 404, "not_found")


def test_every_error_is_shown_on_some_route(document):
    shown = {
        (int(status), code)
        for operations in document["paths"].values()
        for operation in operations.values()
        for status, response in operation["responses"].items()
        for code in response.get("content", {}).get(MEDIA_TYPE, {}).get("examples", ())
    }
    of_no_route = {"not_found", "method_not_allowed", "internal_error", "unauthorized"}
    assert shown == {(PROBLEMS[code][0], code) for code in PROBLEMS.keys() - of_no_route}


def test_the_playground_is_served_under_a_strict_policy(client):
    for path in ("/", "/playground/index.html"):
        response = client.get(path)
        assert response.headers["content-type"].startswith("text/html")
        assert "default-src 'self'" in response.headers["content-security-policy"]
        assert "unsafe" not in response.headers["content-security-policy"]


def test_schemathesis_finds_no_fault_and_no_departure_from_the_schema(tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    options = f"--checks {checks},response_schema_conformance --phases examples,fuzzing"
    options += " --max-examples 10 --generation-deterministic --suppress-health-check all"
    with serving(tmp_path, fit_seconds=1, max_steps=10_000) as server:
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
        run = subprocess.run(
            command + options.split(), cwd=tmp_path, capture_output=True, text=True
        )
    assert run.returncode == 0, run.stdout + run.stderr
