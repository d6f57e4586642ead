"""What each route takes and gives. Routes read their own requests, so FastAPI cannot tell."""

from typing import Any

from pydantic import BaseModel

from app.files.jobs import MEDIA
from app.files.options import DecodeOptions, FitOptions, Layout
from app.files.query import query_schema
from app.registry.ids import ID_PATTERN
from app.server.reference import examples
from app.server.routes.files import NOTES_HEADER, ReadOptions
from app.server.routes.models import Paging
from app.server.schemas import files, requests, responses
from decoders import FitRequest, ModelDocument

Json = dict[str, Any]

REFERENCE = "#/components/schemas/{model}"
MENTIONED: dict[type[BaseModel], None] = {}

TEXT = {"type": "string"}
BINARY = {"type": "string", "format": "binary"}
PARTS = {
    "file": BINARY | {"description": "The data, in any format that the command line reads."},
    "model": BINARY | {"description": "A model's document, or a request that holds one."},
}


def refer(schema: type[BaseModel]) -> Json:
    MENTIONED[schema] = None
    return {"$ref": REFERENCE.format(model=schema.__name__)}


def _parameter(name: str, place: str, description: str, schema: Json = TEXT) -> Json:
    return {"name": name, "in": place, "description": description, "schema": schema}


def _query(schema: type[BaseModel]) -> list[Json]:
    options = schema.model_json_schema()["properties"]
    for one in options.values():
        if one["default"] is None:  # A query cannot hold a null.
            del one["default"]
    return [_parameter(name, "query", one.pop("description"), one) for name, one in options.items()]


def _json(schema: type[BaseModel], shown: Json) -> Json:
    values = {name: {"value": value} for name, value in shown.items()}
    return {"application/json": {"schema": refer(schema), "examples": values}}


def _form(*fields: str) -> Json:
    schema = {"type": "object", "properties": {f: PARTS[f] for f in fields}, "required": [*fields]}
    return {"multipart/form-data": {"schema": schema}}


def _answer(schema: type[BaseModel], description: str = "Done.") -> Json:
    return {"description": description, "content": {"application/json": {"schema": refer(schema)}}}


ID = _parameter("id", "path", "The model's id.", TEXT | {"pattern": ID_PATTERN})
ID |= {"required": True, "example": "weather"}
CONDITION = "ETags, or `*` for any model: go on only if the id holds {} of them."
IF_MATCH = _parameter("if-match", "header", CONDITION.format("one"))
IF_NONE_MATCH = _parameter("if-none-match", "header", CONDITION.format("none"))

DOCUMENT = _json(ModelDocument, {"weather": examples.WEATHER["model"]})
REGISTERED = _answer(responses.Registration, "Registered.")
NOTES = {"description": "The notes on the file, if there are any, as a JSON list.", "schema": TEXT}
LABELLED_FILE = {
    "description": "The file with its states, or what `to` asks for.",
    "headers": {NOTES_HEADER: NOTES},
    "content": {media.partition(";")[0]: {"schema": {}} for media, _ in MEDIA.values()},
}

# Each of these goes by the name of a route's function.
PARAMETERS = {
    "list_models": _query(Paging),
    "put_model": [ID, IF_MATCH, IF_NONE_MATCH],
    "get_model": [ID, IF_NONE_MATCH],
    "delete_model": [ID, IF_MATCH, IF_NONE_MATCH],
    "decode_with_registered": [ID, *_query(query_schema(Layout, DecodeOptions))],
    "decode_with_inline": _query(query_schema(Layout, DecodeOptions)),
    "fit_file": _query(query_schema(Layout, FitOptions)),
    "preview_file": _query(query_schema(Layout)),
    "read_file": _query(query_schema(Layout, DecodeOptions, ReadOptions)),
}
BODIES = {
    "decode": _json(requests.DecodeRequest, examples.KINDS),
    "decode_batch": _json(requests.BatchRequest, examples.BATCHES),
    "decode_stream": _json(requests.StreamRequest, {"first call": examples.WEATHER}),
    "sample": _json(requests.SampleRequest, examples.SAMPLES),
    "fit": _json(FitRequest, examples.FITS),
    "add_model": DOCUMENT,
    "put_model": DOCUMENT,
    "decode_with_registered": {
        "text/csv": {"schema": TEXT, "examples": {"a week": {"value": examples.WEEK}}},
        "application/octet-stream": {"schema": BINARY},
    },
    "decode_with_inline": _form("file", "model"),
    "fit_file": _form("file"),
    "preview_file": _form("file"),
    "read_file": _form("file", "model"),
}
ANSWERS = {
    "decode": {200: _answer(responses.DecodeResponse)},
    "decode_batch": {200: _answer(responses.BatchResponse)},
    "decode_stream": {200: _answer(responses.StreamResponse)},
    "sample": {200: _answer(responses.SampleResponse)},
    "fit": {200: _answer(responses.FitResponse)},
    "add_model": {201: REGISTERED, 200: REGISTERED | {"description": "It was registered already."}},
    "list_models": {200: _answer(responses.ModelPage)},
    "put_model": {201: REGISTERED, 200: REGISTERED | {"description": "Replaced."}},
    "get_model": {
        200: _answer(ModelDocument),
        304: {"description": "`If-None-Match` names the model that the id holds."},
    },
    "delete_model": {204: {"description": "Removed."}},
    "decode_with_registered": {200: LABELLED_FILE},
    "decode_with_inline": {200: LABELLED_FILE},
    "fit_file": {200: _answer(files.FileFitResponse)},
    "preview_file": {200: _answer(files.PreviewResponse)},
    "read_file": {200: _answer(files.ReadResponse)},
    "live": {200: _answer(responses.Liveness)},
    "ready": {200: _answer(responses.Readiness)},
    "prometheus_metrics": {200: {"description": "Done.", "content": {"text/plain": {}}}},
}
