"""The OpenAPI document."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic.json_schema import models_json_schema

from app.encoding.problems import MEDIA_TYPE
from app.server.handling.access import OPEN_PATHS
from app.server.schemas.bodies import MENTIONED, REFERENCE, refer
from app.server.schemas.responses import ProblemDetails


def describe(app: FastAPI) -> dict[str, Any]:
    if app.openapi_schema is None:
        document = get_openapi(
            title=app.title,
            version=app.version,
            description=app.description,
            routes=app.routes,
        )
        problem = {MEDIA_TYPE: {"schema": refer(ProblemDetails)}}
        for path, operations in document["paths"].items():
            for operation in operations.values():
                responses = operation["responses"]
                responses.pop("422", None)  # FastAPI's own form, which we never send.
                responses["4XX"] = {"description": "Refused: see `detail`.", "content": problem}
                responses["503"] = {"description": "Try again later.", "content": problem}
                if path not in OPEN_PATHS:
                    operation["security"] = [{"key": []}, {}]
        _, ours = models_json_schema([(s, "validation") for s in MENTIONED], ref_template=REFERENCE)
        schemas = document["components"]["schemas"] | ours["$defs"]
        document["components"] = {
            "schemas": {k: schemas[k] for k in sorted(schemas) if "ValidationError" not in k},
            "securitySchemes": {
                "key": {"type": "http", "scheme": "bearer", "description": "If keys are set."}
            },
        }
        app.openapi_schema = document
    return app.openapi_schema
