"""The routes that take a file. They run the command line's code, with its options in the query.

That code loads Polars, which many services never need, so the first job imports it on its thread.
"""

import json
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter
from starlette.responses import Response

from app.encoding.writing import Long, packed
from app.files.access import File
from app.files.options import DecodeOptions, FitOptions, Layout
from app.files.query import from_query
from app.server.handling.call import Call, CallRoute
from app.server.wire.forms import Upload, uploads
from decoders import Model, StatepathError

NOTES_HEADER = "Statepath-Notes"
NOTES_BYTES = 2048  # Proxies refuse an answer whose headers are much longer.

router = APIRouter(route_class=CallRoute, tags=["files"])


@dataclass(frozen=True)
class ReadOptions:
    """Which of a file's sequences to read."""

    number: Annotated[int, "Which of the sequences, from 0."] = 0


@router.post("/models/{id}/decode", summary="Decode a file with a registered model")
async def decode_with_registered(call: Call) -> Response:
    """The body is the file, or a form with it as `file`. It answers as `statepath decode` does.

    To try it, first register `weather` with PUT.
    """
    layout, options = _options(call, Layout, DecodeOptions)
    [upload] = await _form(call, "file")
    model = await call.registered(call.path_params["id"])
    return await _decode(call, upload, model, layout, options)


@router.post("/files/decode", summary="Decode a file with an inline model")
async def decode_with_inline(call: Call) -> Response:
    """As `/models/{id}/decode`, for a form that holds the file and a model's document."""
    layout, options = _options(call, Layout, DecodeOptions)
    upload, document = await _form(call, "file", "model")
    return await _decode(call, upload, await _model(call, document), layout, options)


@router.post("/files/fit", summary="Fit a model to a file")
async def fit_file(call: Call) -> Response:
    """What `statepath fit` learns, within the time that `/fit` has, and each state's law."""
    layout, options = _options(call, Layout, FitOptions)
    [upload] = await _form(call, "file")

    def work() -> object:
        from app.files import jobs

        fit, notes, laws = jobs.fit_file(
            _file(call, upload), layout, options, lambda **fields: call.fit(fields)
        )
        report = fit.report.model_dump()
        return {"model": Long([fit.model.json]), "report": report, "laws": laws(), "notes": notes}

    return await call.answer(work, large=True)


@router.post("/files/columns", summary="See a file's columns")
async def preview_file(call: Call) -> Response:
    """A file's format and, for a table, each column's first cells and the family that suits it."""
    [layout] = _options(call, Layout)
    [upload] = await _form(call, "file")

    def work() -> object:
        from app.files import jobs

        return jobs.preview_file(_file(call, upload), layout)

    return await call.answer(work, large=True)


@router.post("/files/read", summary="Read a sequence from a file")
async def read_file(call: Call) -> Response:
    """One of the sequences that a model finds in a file, as fields for `/decode`."""
    layout, options, which = _options(call, Layout, DecodeOptions, ReadOptions)
    upload, document = await _form(call, "file", "model")
    model = await _model(call, document)

    def work() -> object:
        from app.files import jobs

        read = jobs.read_file(_file(call, upload), model, layout, options, which.number)
        return read | {"fields": _packed(read["fields"])}

    return await call.answer(work, large=True)


async def _decode(
    call: Call, upload: Upload, model: Model, layout: Layout, options: DecodeOptions
) -> Response:
    call.check_n_best(options.n_best)

    def work() -> Any:
        from app.files import jobs

        return jobs.decode_file(_file(call, upload), model, layout, options)

    answer = await call.ticket.run(work, large=True)
    return call.respond(answer.pieces, answer.media_type, _notes_header(answer.notes))


def _options(call: Call, *groups: type) -> tuple[Any, ...]:
    return from_query(call.query_params.multi_items(), *groups)


def _file(call: Call, upload: Upload) -> File:
    """The name only hints at the format. Unpacked, a file may be as large as a body may."""
    limit = call.service.settings.max_body_bytes
    return File(upload.name, upload.content, limit=limit, admit=call.ticket.admit)


async def _form(call: Call, *fields: str) -> list[Upload]:
    body, media_type = await call.body(), call.headers.get("content-type", "")
    return await call.ticket.run(lambda: uploads(body, media_type, fields, call.ticket.admit))


async def _model(call: Call, upload: Upload) -> Model:
    """As on the command line, the document may be a request that holds a model."""
    try:
        document = await call.parsed(bytearray(upload.content))
        held = document.get("model") if isinstance(document, dict) else None
        return await call.inline(held if isinstance(held, dict) else document)
    except StatepathError as error:
        raise error.within("model") from None


def _packed(value: Any) -> Any:
    """Arrays of numbers go packed, which keeps NaN and minus infinity apart."""
    if isinstance(value, dict):
        return {str(key): _packed(one) for key, one in value.items()}
    return packed(value) if isinstance(value, np.ndarray) and value.dtype.kind in "iuf" else value


def _notes_header(notes: list[str]) -> dict[str, str]:
    """As many of the notes as a header has room for."""
    while len(text := json.dumps(notes)) > NOTES_BYTES:
        notes = notes[: len(notes) // 2]
    return {NOTES_HEADER: text} if notes else {}
