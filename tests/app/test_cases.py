"""Requests whose answers were found by enumerating every path, over HTTP."""

import json
from pathlib import Path

import pytest

from app.server.schemas.responses import (
    BatchResponse,
    DecodeResponse,
    ProblemDetails,
    StreamResponse,
)
from tests.support.http import strict_json

FILES = sorted(Path(__file__).with_name("cases").glob("*.json"))
CASES = [case for file in FILES for case in json.loads(file.read_text())]
SCHEMAS = {
    "/decode": DecodeResponse,
    "/decode/batch": BatchResponse,
    "/decode/stream": StreamResponse,
}


def assert_holds(got, want, tolerance):
    """As `==`, but floats are compared roughly and objects may have further keys."""
    if isinstance(want, dict):
        for key, value in want.items():
            assert_holds(got[key], value, tolerance)
    elif isinstance(want, list):
        for pair in zip(got, want, strict=True):
            assert_holds(*pair, tolerance)
    elif isinstance(want, float):
        assert got == pytest.approx(want, rel=1e-9, abs=tolerance)
    else:
        assert got == want


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(client, case):
    response = client.post(case.get("route", "/decode"), content=json.dumps(case["request"]))
    assert response.status_code == case.get("status", 200), response.text
    assert_holds(strict_json(response), case["expect"], case.get("tolerance", 1e-7))
    schema = SCHEMAS[case.get("route", "/decode")] if response.is_success else ProblemDetails
    schema.model_validate_json(response.content)  # It takes no field that OpenAPI leaves out.
