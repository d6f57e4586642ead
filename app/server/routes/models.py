"""The registry's routes."""

from fastapi import APIRouter
from pydantic import BaseModel, Field
from starlette.responses import JSONResponse, Response

import decoders
from app.registry.precondition import Digests, Precondition
from app.server.handling.call import SMALL_BODY_BYTES, Call, CallRoute
from decoders.common.schema import parse

router = APIRouter(route_class=CallRoute, tags=["models"])


class Paging(BaseModel):
    after: str | None = Field(None, description="The `next` of the page before.")
    limit: int = Field(100, ge=1, le=1000, description="The most models to list.")


@router.post("/models", summary="Register a model")
async def add_model(call: Call) -> Response:
    """The id derives from the content, so a repeat is harmless."""
    model = await _read_model(call)
    model_id, created = await call.ask(lambda: call.service.registry.add(model))
    return _registered(model_id, model.digest, created, f"models/{model_id}")


@router.get("/models", summary="List the models")
async def list_models(call: Call) -> Response:
    """A page at a time, in the order of their ids."""
    paging = parse(Paging, dict(call.query_params))
    page = await call.ask(lambda: call.service.registry.page(paging.after, paging.limit))
    return JSONResponse({"models": [model._asdict() for model in page.models], "next": page.next})


@router.put("/models/{id}", summary="Register or replace a model under a chosen id")
async def put_model(call: Call) -> Response:
    """Once this is acknowledged, no worker or replica answers from the old model."""
    model_id = call.path_params["id"]
    model = await _read_model(call)
    created = await call.ask(lambda: call.service.registry.put(model_id, model, _condition(call)))
    return _registered(model_id, model.digest, created, model_id)


@router.get("/models/{id}", summary="Read a model's document")
async def get_model(call: Call) -> Response:
    """Its `ETag` is the model's digest. To try it, first register `weather` with PUT."""
    document, digest = await call.ticket.run(
        lambda: call.service.registry.document(call.path_params["id"], call.ticket.admit),
        start_on=call.service.store_threads,
    )
    etag = {"ETag": f'"{digest}"'}
    if not Precondition(if_none_match=_digests(call, "If-None-Match")).holds(digest):
        return Response(status_code=304, headers=etag)
    starts = range(0, len(document), SMALL_BODY_BYTES)
    return call.respond([document[at : at + SMALL_BODY_BYTES] for at in starts], headers=etag)


@router.delete("/models/{id}", summary="Remove a model")
async def delete_model(call: Call) -> Response:
    """Once this is acknowledged, no worker or replica answers from the model."""
    await call.ask(lambda: call.service.registry.delete(call.path_params["id"], _condition(call)))
    return Response(status_code=204)


async def _read_model(call: Call) -> decoders.Model:
    model = await call.load(await call.json())
    call.ticket.release_thread()
    return model


def _registered(model_id: str, digest: str, created: bool, location: str) -> Response:
    """`location` is relative to the request's URL, so it holds behind any path prefix."""
    headers = {"ETag": f'"{digest}"', "Location": location}
    return JSONResponse({"id": model_id, "digest": digest}, 201 if created else 200, headers)


def _condition(call: Call) -> Precondition:
    return Precondition(_digests(call, "If-Match"), _digests(call, "If-None-Match"))


def _digests(call: Call, header: str) -> Digests:
    """An ETag that a compressing proxy marked weak still names its model."""
    tags = [tag for line in call.headers.getlist(header) for tag in line.split(",")]
    return [tag.strip().removeprefix("W/").strip('"') for tag in tags] or None
