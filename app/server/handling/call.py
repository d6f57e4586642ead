"""A request as the routes see it, with the steps that they share: read, find the model, answer."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from fastapi.routing import APIRoute
from pydantic_core import from_json
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

import decoders
from app.encoding.writing import dumps
from app.server.handling.admission import SMALL_BYTES, Ticket
from app.server.handling.service import Service
from app.server.runtime.settings import past_limit
from app.server.schemas.requests import ModelRequest
from app.server.wire.reading import PIECE_BYTES, BodyReader
from app.server.wire.transport import (
    JsonResponse,
    PiecesResponse,
    check_body_size,
    gunzipped,
    is_gzipped,
    receive_body,
)
from decoders import Cost, Fit, FitRequest, Model, Options
from decoders.api import cost
from decoders.common.schema import Schema, parse
from decoders.errors import InvalidModel, StatepathError, TooLarge, quoted
from decoders.learning.budget import Budget
from decoders.learning.fitting import fit_request

SMALL_BODY_BYTES = 2**18  # It is parsed in a millisecond or two, on the event loop.
# Any decoding may be the first to lay a model's transitions and durations out for its kernel. For
# up to so many of them that takes some milliseconds, once; beyond, every decoding needs a thread.
SMALL_LAYOUT_CELLS = 2**16

T = TypeVar("T")
S = TypeVar("S", bound=Schema)


class Call(Request):
    def __init__(self, scope: Scope, receive: Receive) -> None:
        super().__init__(scope, receive)
        self.service: Service = scope["service"]
        self.ticket: Ticket = scope["ticket"]

    @property
    def threads(self) -> int:
        """How many the work may spread over. On the event loop it keeps to one."""
        return self.service.threads if self.ticket.has_thread else 1

    async def body(self) -> bytearray:  # type: ignore[override]
        """The whole body, counted against the limits as it arrives and as it is unpacked."""
        settings, headers, ticket = self.service.settings, self.scope["header_values"], self.ticket
        announced = int(headers.get(b"content-length", 0))
        check_body_size(announced, settings)
        gzipped = is_gzipped(headers.get(b"content-encoding"))
        if announced > SMALL_BODY_BYTES:
            ticket.pool.check_queue()
        body = await receive_body(self.receive, settings, ticket.reserve, "arrived" in self.scope)
        if gzipped:
            return await ticket.run(lambda: gunzipped(body, settings, ticket.admit))
        return body

    async def json(self) -> Any:
        """The body as JSON, whatever its content type claims."""
        return await self.parsed(await self.body())

    async def parsed(self, body: bytearray) -> Any:
        max_nesting = self.service.settings.max_nesting
        if len(body) <= PIECE_BYTES and body.count(b"[") + body.count(b"{") <= max_nesting:
            with suppress(ValueError):  # The reader will say what is wrong.
                return from_json(body)
        reader = BodyReader(body, max_nesting, self.ticket.reserve)
        return await self.ticket.run(reader.read, large=len(body) > SMALL_BODY_BYTES)

    async def read(self, schema: type[S]) -> S:
        request = parse(schema, await self.json())
        if isinstance(request, Options):
            self.check_n_best(request.n_best)
        return request

    def check_n_best(self, n_best: int | None) -> None:
        if (n_best or 0) > (limit := self.service.settings.max_n_best):
            detail = past_limit("`n_best` is too high", limit, "max_n_best")
            raise TooLarge(detail, path=("n_best",))

    async def model(self, request: ModelRequest) -> Model:
        """The registered model that the request names, or the inline one that it holds."""
        if request.model_id is not None:
            return await self.registered(request.model_id)
        try:
            return await self.inline(request.model)
        except StatepathError as error:
            raise error.within("model") from None

    async def registered(self, model_id: str) -> Model:
        registry, ticket, before = self.service.registry, self.ticket, self.ticket.reserved
        self.service.access.check_registry(self.scope["header_values"])
        if (model := registry.cached(model_id)) is None:
            model = await ticket.run(
                lambda: registry.model(model_id, self._admit_model, wait=ticket.has_thread),
                start_on=self.service.store_threads,
            )
        return model if model.nbytes <= SMALL_BYTES else await self._hold(model, before)

    async def inline(self, document: Any) -> Model:
        registry, ticket, before = self.service.registry, self.ticket, self.ticket.reserved
        model = await ticket.run(
            lambda: registry.inline(_object(document), self._admit_model, wait=ticket.has_thread)
        )
        return model if model.nbytes <= SMALL_BYTES else await self._hold(model, before)

    async def load(self, document: Any) -> Model:
        """A model that is prepared afresh, to be registered just as it was written."""
        load = partial(decoders.load, limits=self.service.limits, admit=self._admit_model)
        return await self.ticket.run(lambda: load(_object(document)))

    def fit(self, fields: Any) -> Fit:
        """`decoders.fit` within the service's limits. Call it from large work."""
        request, service = parse(FitRequest, fields), self.service
        self.ticket.admit(cost.of_fit(request))
        seconds = service.settings.fit_seconds
        return fit_request(request, Budget(service.limits, seconds, 1, self.ticket.admit))

    async def ask(self, query: Callable[[], T]) -> T:
        """Wait for the database."""
        return await asyncio.get_running_loop().run_in_executor(self.service.store_threads, query)

    async def answer(self, work: Callable[[], object], *, large: bool = False) -> Response:
        """Do the work as `Ticket.run` does, and send what it returns as JSON."""
        pieces = await self.ticket.run(lambda: dumps(work()), large=large)
        is_short = len(pieces) == 1 and not self.ticket.has_thread
        return JsonResponse(pieces[0]) if is_short else self.respond(pieces)

    def respond(
        self,
        pieces: list[bytes],
        media_type: str = "application/json",
        headers: Mapping[str, str] | None = None,
    ) -> Response:
        if len(pieces) == 1 and len(pieces[0]) <= SMALL_BYTES:
            return Response(pieces[0], headers=headers, media_type=media_type)
        response = PiecesResponse(pieces, self.service.settings.stall_seconds, media_type, headers)
        self.ticket.release_memory(keep=response.size)
        return response

    def _admit_model(self, cost: Cost) -> None:
        """Models have a limit of their own, so one that outgrows the budget takes all of it."""
        left = self.service.settings.memory_bytes - self.ticket.reserved
        self.ticket.admit(replace(cost, bytes=min(cost.bytes, left)))

    async def _hold(self, model: Model, reserved_before: int) -> Model:
        """Count a large model while it is in use: in the cache, or else in the memory budget."""
        ticket, cache = self.ticket, self.service.registry.cache
        if held := cache.hold(model):
            ticket.cleanups.append(partial(cache.release, model))
        ticket.reserve(reserved_before + (0 if held else model.nbytes) - ticket.reserved)
        size = model.factors.size(self.service.settings.max_steps)
        if size.arcs + size.states * size.longest > SMALL_LAYOUT_CELLS:
            await ticket.take_thread()
        return model


class CallRoute(APIRoute):
    """A route whose endpoint takes a `Call` and nothing else.

    It is in the OpenAPI document like any other, but the gateway calls it directly: FastAPI's
    routing, dependency injection and body parsing cost several times what a small decode does.
    """

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if ("GET" if scope["method"] == "HEAD" else scope["method"]) in (self.methods or ()):
            response = await self.endpoint(Call(scope, receive))
            await response(scope, receive, send)
        else:
            await super().handle(scope, receive, send)


def _object(document: Any) -> dict[str, Any]:
    """The library would take a string for the path of a file, so only an object may reach it."""
    if not isinstance(document, dict):
        raise InvalidModel(f"Give the model as an object, not {quoted(document)}.")
    return document
