"""The OpenAPI document, in the form that Swagger and the generators of clients read rightly."""

import json
from collections.abc import Sequence
from typing import Any

from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute
from pydantic.json_schema import models_json_schema

from app.encoding.problems import MEDIA_TYPE, problem
from app.server.handling.service import Service
from app.server.refusals import refusals
from app.server.schemas.bodies import MENTIONED, REFERENCE, refer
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


def describe(routes: Sequence[APIRoute], service: Service) -> dict[str, Any]:
    document = get_openapi(
        title="statepath",
        version="1",  # Of the contract, whatever the release.
        description=DESCRIPTION,
        routes=routes,
        servers=[{"url": "."}],  # Wherever this document is, so that a path prefix is kept.
    )
    # Generated clients name their functions after these.
    names = {(method, route.path): route.name for route in routes for method in route.methods or ()}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            operation["operationId"] = names[method.upper(), path]
            operation["responses"].pop("422", None)  # FastAPI's own form, which we never send.
            for error in map(problem, refusals(method.upper(), path, operation, service)):
                _add_error(operation["responses"], error)
            if service.access.takes_key(path):
                operation["security"] = [{"key": []}]
    document["components"] = {"schemas": _schemas(document["components"]["schemas"])}
    if service.access.takes_key("/models"):
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    return document


def _schemas(from_fastapi: dict[str, Any]) -> dict[str, Any]:
    _, ours = models_json_schema([(one, "validation") for one in MENTIONED], ref_template=REFERENCE)
    schemas = from_fastapi | ours["$defs"]
    for schema in schemas.values():
        for field in schema.get("properties", {}).values():
            # In words, since openapi-typescript requires every field that has a `default`.
            if (default := field.pop("default", None)) is not None:
                field["description"] += f" The default is `{json.dumps(default)}`."
    return {name: schemas[name] for name in sorted(schemas) if "ValidationError" not in name}


def _add_error(responses: dict[str, Any], error: dict[str, Any]) -> None:
    content = {MEDIA_TYPE: {"schema": refer(ProblemDetails), "examples": {}}}
    response = responses.setdefault(str(error["status"]), {"content": content})
    examples = response["content"][MEDIA_TYPE]["examples"]
    examples[error["code"]] = {"value": error}
    response["description"] = ", ".join(f"`{code}`" for code in examples)
