"""What tests of the HTTP service share."""

import base64
import json
import socket
import time
from http.client import HTTPResponse

import httpx
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from tests.support.server import ROOT


def example(name):
    return json.loads((ROOT / "examples" / f"{name}.json").read_text())


def strict_json(response):
    def refuse(token):
        raise AssertionError(f"{token} is not JSON")

    return json.loads(response.content, parse_constant=refuse)


def unpacked(packed):
    data = base64.b64decode(packed["base64"])
    return np.frombuffer(data, packed["dtype"]).reshape(packed["shape"])


def refusal(response, status, code):
    """Check that the response is this problem document, and a short one; return it."""
    assert response.status_code == status, response.text[:300]
    assert response.headers["content-type"] == "application/problem+json"
    problem = strict_json(response)
    assert (problem["status"], problem["code"]) == (status, code), problem
    assert problem["type"].endswith(f":{code}")
    assert problem["title"]
    assert problem["detail"]
    assert len(response.content) < 1000
    return problem


def begin_post(server, path, body, length=None):
    """A socket on which a POST was sent, whole or with `length` announcing more."""
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length or len(body)}"
    connection.sendall(head.encode() + b"\r\n\r\n" + body)
    return connection


def read_response(connection):
    with connection, HTTPResponse(connection) as reply:
        reply.begin()
        return httpx.Response(reply.status, headers=reply.getheaders(), content=reply.read())


def metric(client, name, **labels):
    """The sum of the metric's series that have these labels."""
    families = text_string_to_metric_families(client.get("/metrics").text)
    return sum(
        sample.value
        for family in families
        for sample in family.samples
        if sample.name == f"statepath_{name}" and labels.items() <= sample.labels.items()
    )


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "It never came to pass."
        time.sleep(0.01)
