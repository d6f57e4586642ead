"""The OpenAPI document, in the form that Swagger and the generators of clients read rightly."""

import json
from collections.abc import Sequence
from typing import Any

from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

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


class DefaultsInWords(GenerateJsonSchema):
    """Leaves `default` out, since openapi-typescript makes every field that has one required."""

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        described = super().default_schema(schema)
        if (default := described.pop("default", None)) is not None:
            described["x-default"] = default
        return described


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
    _, ours = models_json_schema(
        [(schema, "validation") for schema in MENTIONED],
        ref_template=REFERENCE,
        schema_generator=DefaultsInWords,
    )
    schemas = document["components"]["schemas"] | ours["$defs"]
    for schema in schemas.values():
        for field in schema.get("properties", {}).values():
            if "x-default" in field:
                field["description"] += f" The default is `{json.dumps(field.pop('x-default'))}`."
    kept = (name for name in sorted(schemas) if "ValidationError" not in name)
    document["components"] = {"schemas": {name: schemas[name] for name in kept}}
    if service.access.takes_key("/models"):
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    return document


def _add_error(responses: dict[str, Any], error: dict[str, Any]) -> None:
    content = {MEDIA_TYPE: {"schema": refer(ProblemDetails), "examples": {}}}
    response = responses.setdefault(str(error["status"]), {"content": content})
    examples = response["content"][MEDIA_TYPE]["examples"]
    examples[error["code"]] = {"value": error}
    response["description"] = ", ".join(f"`{code}`" for code in examples)
