"""The OpenAPI document, for routes that read their own bodies."""

import json
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from app.server.access import OPEN_PATHS
from app.server.problems import MEDIA_TYPE
from app.server.schemas.responses import Problem

REFERENCE = "#/components/schemas/{model}"

# The wheel holds the examples inside the package, and a checkout beside it.
EXAMPLES = next(p / "examples" for p in Path(__file__).parents if (p / "examples").is_dir())

_mentioned: dict[type[BaseModel], None] = {}


def example(name: str) -> Any:
    return json.loads((EXAMPLES / f"{name}.json").read_bytes())


def takes(schema: type[BaseModel], examples: dict[str, Any]) -> dict[str, Any]:
    """A route's `openapi_extra` for its body."""
    shown = {name: {"value": value} for name, value in examples.items()}
    content = {"application/json": {"schema": _refer(schema), "examples": shown}}
    return {"requestBody": {"required": True, "content": content}}


def gives(schema: type[BaseModel]) -> dict[str, Any]:
    """A route's `openapi_extra` for its answer. Unlike `response_model`, it is free at start-up."""
    return {"responses": {"200": {"content": {"application/json": {"schema": _refer(schema)}}}}}


def exchanges(
    request: type[BaseModel], response: type[BaseModel], examples: dict[str, Any]
) -> dict[str, Any]:
    return takes(request, examples) | gives(response)


def describe(app: FastAPI) -> dict[str, Any]:
    if app.openapi_schema is None:
        document = get_openapi(
            title=app.title,
            version=app.version,
            description=app.description,
            routes=app.routes,
        )
        problem = {MEDIA_TYPE: {"schema": _refer(Problem)}}
        for path, operations in document["paths"].items():
            for operation in operations.values():
                responses = operation["responses"]
                responses.pop("422", None)  # FastAPI's own form, which we never send.
                responses["4XX"] = {"description": "Refused: see `detail`.", "content": problem}
                responses["503"] = {"description": "Try again later.", "content": problem}
                if path not in OPEN_PATHS:
                    operation["security"] = [{"key": []}, {}]
        _, ours = models_json_schema(
            [(s, "validation") for s in _mentioned], ref_template=REFERENCE
        )
        schemas = document["components"]["schemas"] | ours["$defs"]
        document["components"] = {
            "schemas": {k: schemas[k] for k in sorted(schemas) if "ValidationError" not in k},
            "securitySchemes": {
                "key": {"type": "http", "scheme": "bearer", "description": "If keys are set."}
            },
        }
        app.openapi_schema = document
    return app.openapi_schema


def _refer(schema: type[BaseModel]) -> dict[str, str]:
    _mentioned[schema] = None
    return {"$ref": REFERENCE.format(model=schema.__name__)}
