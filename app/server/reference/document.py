"""The OpenAPI document, in the form that Swagger and the generators of clients read rightly."""

import json
from functools import cache
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute
from pydantic.json_schema import models_json_schema

from app.encoding.problems import MEDIA_TYPE, problem
from app.server.handling.service import Service
from app.server.reference.operations import ANSWERS, BODIES, MENTIONED, PARAMETERS, REFERENCE, refer
from app.server.reference.refusals import refusals
from app.server.schemas.responses import ProblemDetails

FIRST_REQUEST = """\
{
  "model": {
    "kind": "hmm",
    "states": ["fair", "loaded"],
    "transitions": [[0.9, 0.1], [0.1, 0.9]],
    "emission": {
      "type": "categorical",
      "symbols": ["H", "T"],
      "probabilities": [[0.5, 0.5], [0.9, 0.1]]
    }
  },
  "observations": "TTHTHHHHHHHH",
  "include": ["segments"]
}"""

DESCRIPTION = f"""\
statepath decodes and fits hidden Markov models, hidden semi-Markov models, CRFs and semi-Markov
CRFs. Send this to `POST /decode` to learn when a loaded coin took the place of a fair one:

```json
{FIRST_REQUEST}
```

Try models and files in [the playground](./), and read [the manual](manual/).

Logarithms are natural, steps and states count from 0, matrices are `[from][to]` and ranges are
`[start, end)`. Q is the number of states, T of steps, N of features and D the longest duration.
Minus infinity is written `null`.
"""


@cache
def describe(app: FastAPI, service: Service) -> str:
    routes = [route for route in app.routes if isinstance(route, APIRoute)]
    document = get_openapi(
        title="statepath",
        version="1",  # Of the contract, whatever the release.
        description=DESCRIPTION,
        routes=routes,
        servers=[{"url": "."}],  # Wherever this document is, so that a path prefix is kept.
    )
    for route in routes:
        operations = document["paths"][route.path]
        for method in map(str.lower, route.methods or ()):
            # Each moves to the end, so that PUT comes first and the examples work in their order.
            operations[method] = operations.pop(method) | _operation(route, method.upper(), service)
    document["components"] = {"schemas": _schemas()}
    if service.access.takes_key("/models"):
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    return json.dumps(document)


def _operation(route: APIRoute, method: str, service: Service) -> dict[str, Any]:
    responses = {str(status): answer for status, answer in ANSWERS[route.name].items()}
    # Generated clients name their functions after the id.
    operation: dict[str, Any] = {"operationId": route.name, "responses": responses}
    if route.name in PARAMETERS:
        operation["parameters"] = PARAMETERS[route.name]
    if route.name in BODIES:
        operation["requestBody"] = {"required": True, "content": BODIES[route.name]}
    if service.access.takes_key(route.path):
        operation["security"] = [{"key": []}]
    for error in refusals(method, route.path, operation, service):
        _add_error(responses, problem(error))
    return operation


def _schemas() -> dict[str, Any]:
    _, found = models_json_schema(
        [(one, "validation") for one in MENTIONED], ref_template=REFERENCE
    )
    schemas: dict[str, Any] = found["$defs"]
    for schema in schemas.values():
        for field in schema.get("properties", {}).values():
            # In words, since openapi-typescript requires every field that has a `default`.
            if (default := field.pop("default", None)) is not None:
                field["description"] += f" The default is `{json.dumps(default)}`."
    return schemas


def _add_error(responses: dict[str, Any], error: dict[str, Any]) -> None:
    content = {MEDIA_TYPE: {"schema": refer(ProblemDetails), "examples": {}}}
    response = responses.setdefault(str(error["status"]), {"content": content})
    examples = response["content"][MEDIA_TYPE]["examples"]
    examples[error["code"]] = {"value": error}
    response["description"] = ", ".join(f"`{code}`" for code in examples)
