"""How a route that reads its own body tells OpenAPI what it takes and gives."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel

REFERENCE = "#/components/schemas/{model}"

# The wheel holds the examples inside the package, and a checkout beside it.
EXAMPLES = next(p / "examples" for p in Path(__file__).parents if (p / "examples").is_dir())

MENTIONED: dict[type[BaseModel], None] = {}


def example(name: str) -> Any:
    return json.loads((EXAMPLES / f"{name}.json").read_bytes())


def takes(schema: type[BaseModel], examples: dict[str, Any]) -> dict[str, Any]:
    """A route's `openapi_extra` for its body."""
    shown = {name: {"value": value} for name, value in examples.items()}
    content = {"application/json": {"schema": refer(schema), "examples": shown}}
    return {"requestBody": {"required": True, "content": content}}


def gives(schema: type[BaseModel]) -> dict[str, Any]:
    """A route's `openapi_extra` for its answer. Unlike `response_model`, it is free at start-up."""
    return {"responses": {"200": {"content": {"application/json": {"schema": refer(schema)}}}}}


def exchanges(
    request: type[BaseModel], response: type[BaseModel], examples: dict[str, Any]
) -> dict[str, Any]:
    return takes(request, examples) | gives(response)


def refer(schema: type[BaseModel]) -> dict[str, str]:
    MENTIONED[schema] = None
    return {"$ref": REFERENCE.format(model=schema.__name__)}
