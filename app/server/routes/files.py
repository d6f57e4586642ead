"""The routes that take a file. They run the command line's code, with its options in the query."""

import json
from typing import Any

import numpy as np
from fastapi import APIRouter
from starlette.responses import Response

from app.encoding.writing import Long, packed
from app.files import jobs
from app.files.access import File
from app.files.options import DecodeOptions, FitOptions, Layout
from app.files.query import from_query
from app.server.handling.call import Call, CallRoute
from app.server.schemas.bodies import gives
from app.server.schemas.files import (
    FILE_ANSWER,
    NOTES_HEADER,
    FileFitResponse,
    PreviewResponse,
    ReadOptions,
    ReadResponse,
    takes_file,
    takes_form,
)
from app.server.wire.forms import UNNAMED, Upload, uploads
from decoders import Model, StatepathError

NOTES_BYTES = 2048  # Proxies refuse an answer whose headers are much longer.

router = APIRouter(route_class=CallRoute, tags=["files"])


@router.post(
    "/models/{id}/decode",
    summary="Decode a file with a registered model",
    openapi_extra=takes_file(Layout, DecodeOptions) | FILE_ANSWER,
)
async def decode_with_registered(call: Call) -> Response:
    """The body is the file, whatever its content type. It answers as `statepath decode` does.

    To try it, first register `weather` with PUT.
    """
    layout, options = _options(call, Layout, DecodeOptions)
    upload = Upload(UNNAMED, bytes(await call.body()))
    return await _decode(
        call, upload, await call.registered(call.path_params["id"]), layout, options
    )


@router.post(
    "/files/decode",
    summary="Decode a file with an inline model",
    openapi_extra=takes_form(("file", "model"), Layout, DecodeOptions) | FILE_ANSWER,
)
async def decode_with_inline(call: Call) -> Response:
    """As `/models/{id}/decode`, for a form that holds the file and a model's document."""
    layout, options = _options(call, Layout, DecodeOptions)
    upload, document = await _form(call, "file", "model")
    return await _decode(call, upload, await _model(call, document), layout, options)


@router.post(
    "/files/fit",
    summary="Fit a model to a file",
    openapi_extra=takes_form(("file",), Layout, FitOptions) | gives(FileFitResponse),
)
async def fit_file(call: Call) -> Response:
    """What `statepath fit` learns, within the time that `/fit` has, and each state's law."""
    layout, options = _options(call, Layout, FitOptions)
    [upload] = await _form(call, "file")

    def work() -> object:
        fit, notes, laws = jobs.fit_file(
            _file(call, upload), layout, options, lambda **fields: call.fit(fields)
        )
        report = fit.report.model_dump()
        return {"model": Long([fit.model.json]), "report": report, "laws": laws(), "notes": notes}

    return await call.answer(work, large=True)


@router.post(
    "/files/columns",
    summary="See a file's columns",
    openapi_extra=takes_form(("file",), Layout) | gives(PreviewResponse),
)
async def preview_file(call: Call) -> Response:
    """A file's format and, for a table, each column's first cells and the family that suits it."""
    [layout] = _options(call, Layout)
    [upload] = await _form(call, "file")
    return await call.answer(lambda: jobs.preview_file(_file(call, upload), layout), large=True)


@router.post(
    "/files/read",
    summary="Read a sequence from a file",
    openapi_extra=takes_form(("file", "model"), Layout, DecodeOptions, ReadOptions)
    | gives(ReadResponse),
)
async def read_file(call: Call) -> Response:
    """One of the sequences that a model finds in a file, as fields for `/decode`."""
    layout, options, which = _options(call, Layout, DecodeOptions, ReadOptions)
    upload, document = await _form(call, "file", "model")
    model = await _model(call, document)

    def work() -> object:
        read = jobs.read_file(_file(call, upload), model, layout, options, which.number)
        return read | {"fields": _packed(read["fields"])}

    return await call.answer(work, large=True)


async def _decode(
    call: Call, upload: Upload, model: Model, layout: Layout, options: DecodeOptions
) -> Response:
    call.check_n_best(options.n_best)
    answer = await call.ticket.run(
        lambda: jobs.decode_file(_file(call, upload), model, layout, options), large=True
    )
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
