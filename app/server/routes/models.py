"""The registry's routes."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Path, Query, Request
from starlette.responses import JSONResponse, Response

import decoders
from app.registry import ID_PATTERN
from app.registry.precondition import Precondition
from app.server.handling.call import SMALL_BODY_BYTES, Call
from app.server.schemas.bodies import example, gives, takes
from app.server.schemas.responses import ModelPage, Registration

router = APIRouter(tags=["models"])


async def _call(request: Request) -> Call:
    return Call(request.scope, request.receive)


def _condition(meaning: str) -> Any:
    return Header(description=f"ETags, or `*` for any model: {meaning}")


Calling = Annotated[Call, Depends(_call)]
ModelId = Annotated[
    str,
    Path(
        alias="id",
        description="The model's id.",
        json_schema_extra={"pattern": ID_PATTERN},
        openapi_examples={"weather": {"value": "weather"}},
    ),
]
IfMatch = Annotated[str | None, _condition("go on only if the id holds one of them.")]
IfNoneMatch = Annotated[str | None, _condition("go on only if the id holds none of them.")]


def _registers(if_known: str) -> dict[str, Any]:
    """What OpenAPI says of a route that takes a model's document."""
    return {
        "status_code": 201,
        "response_model": Registration,
        "response_description": "Registered.",
        "responses": {200: {"model": Registration, "description": if_known}},
        "openapi_extra": takes(decoders.ModelDocument, {"weather": example("weather")["model"]}),
    }


@router.post("/models", summary="Register a model", **_registers("It was registered already."))
async def add_model(call: Calling) -> Response:
    """The id derives from the content, so a repeat is harmless."""
    model = await _read_model(call)
    model_id, created = await call.ask(lambda: call.service.registry.add(model))
    return _registered(model_id, model.digest, created, f"models/{model_id}")


@router.get("/models", summary="List the models", response_model=ModelPage)
async def list_models(
    call: Calling,
    after: Annotated[str | None, Query(description="The `next` of the page before.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000, description="The most models to list.")] = 100,
) -> Response:
    """A page at a time, in the order of their ids."""
    page = await call.ask(lambda: call.service.registry.page(after, limit))
    return JSONResponse({"models": [model._asdict() for model in page.models], "next": page.next})


@router.put(
    "/models/{id}",
    summary="Register or replace a model under a chosen id",
    **_registers("Replaced."),
)
async def put_model(
    call: Calling, model_id: ModelId, if_match: IfMatch = None, if_none_match: IfNoneMatch = None
) -> Response:
    """Once this is acknowledged, no worker or replica answers from the old model."""
    model = await _read_model(call)
    conditions = _conditions(if_match, if_none_match)
    created = await call.ask(lambda: call.service.registry.put(model_id, model, **conditions))
    return _registered(model_id, model.digest, created, model_id)


@router.get(
    "/models/{id}",
    summary="Read a model's document",
    openapi_extra=gives(decoders.ModelDocument),
    responses={304: {"description": "`If-None-Match` names the model that the id holds."}},
)
async def get_model(
    call: Calling, model_id: ModelId, if_none_match: IfNoneMatch = None
) -> Response:
    """Its `ETag` is the model's digest. To try it, first register `weather` with PUT."""
    registry, ticket = call.service.registry, call.ticket
    document, digest = await ticket.run(
        lambda: registry.document(model_id, ticket.admit), start_on=call.service.store_threads
    )
    etag = {"ETag": f'"{digest}"'}
    if not Precondition(**_conditions(None, if_none_match)).holds(digest):
        return Response(status_code=304, headers=etag)
    starts = range(0, len(document), SMALL_BODY_BYTES)
    return call.respond([document[at : at + SMALL_BODY_BYTES] for at in starts], headers=etag)


@router.delete("/models/{id}", summary="Remove a model", status_code=204)
async def delete_model(
    call: Calling, model_id: ModelId, if_match: IfMatch = None, if_none_match: IfNoneMatch = None
) -> Response:
    """Once this is acknowledged, no worker or replica answers from the model."""
    conditions = _conditions(if_match, if_none_match)
    await call.ask(lambda: call.service.registry.delete(model_id, **conditions))
    return Response(status_code=204)


async def _read_model(call: Call) -> decoders.Model:
    model = await call.load(await call.json())
    call.ticket.release_thread()
    return model


def _registered(model_id: str, digest: str, created: bool, location: str) -> Response:
    """`location` is relative to the request's URL, so it holds behind any path prefix."""
    headers = {"ETag": f'"{digest}"', "Location": location}
    return JSONResponse({"id": model_id, "digest": digest}, 201 if created else 200, headers)


def _conditions(if_match: str | None, if_none_match: str | None) -> dict[str, list[str] | None]:
    """Each header's digests. One that a compressing proxy marked weak still names its model."""

    def digests(header: str | None) -> list[str] | None:
        if header is None:
            return None
        return [tag.strip().removeprefix("W/").strip('"') for tag in header.split(",")]

    return {"if_match": digests(if_match), "if_none_match": digests(if_none_match)}
