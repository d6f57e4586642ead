"""A request as the routes see it, with the steps that they share: read, find the model, answer."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any, TypeVar

from fastapi.routing import APIRoute
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from app.encoding.writing import dumps
from app.server.handling.admission import Ticket
from app.server.handling.estimates import Estimate
from app.server.handling.service import Service
from app.server.runtime.settings import past_limit
from app.server.schemas.requests import ModelRequest
from app.server.wire.reading import BodyReader
from app.server.wire.transport import PiecesResponse, check_body_size, receive_body
from decoders import Model, Options
from decoders.common.schema import Schema, parse
from decoders.errors import InvalidModel, StatepathError, TooLarge, quoted

SMALL_BODY_BYTES = 2**18  # It is parsed in a millisecond or two, on the event loop.

T = TypeVar("T")
S = TypeVar("S", bound=Schema)


class Call(Request):
    def __init__(self, scope: Scope, receive: Receive) -> None:
        super().__init__(scope, receive)
        self.service: Service = scope["service"]
        self.ticket: Ticket = scope["ticket"]

    async def json(self) -> Any:
        """The body as JSON, whatever its content type claims."""
        settings = self.service.settings
        announced = int(self.scope["header_values"].get(b"content-length", 0))
        check_body_size(announced, settings)
        if announced > SMALL_BODY_BYTES:
            self.ticket.pool.check_queue()
        body = await receive_body(self.receive, settings, self.ticket.reserve)
        reader = BodyReader(body, settings.max_nesting, self.ticket.reserve)
        return await self.ticket.run(reader.read, large=len(body) > SMALL_BODY_BYTES)

    async def read(self, schema: type[S]) -> S:
        request = parse(schema, await self.json())
        if (
            isinstance(request, Options)
            and (request.n_best or 0) > self.service.settings.max_n_best
        ):
            limit = self.service.settings.max_n_best
            raise TooLarge(
                past_limit("`n_best` is too high", limit, "max_n_best"), path=("n_best",)
            )
        return request

    async def model(self, request: ModelRequest) -> Model:
        """The registered model that the request names, or the inline one that it holds."""
        registry, model_id = self.service.registry, request.model_id
        if model_id is not None:
            return registry.cached(model_id) or await self.ask(lambda: registry.model(model_id))
        try:
            document = as_document(request.model)
            if not self.ticket.has_thread and (model := registry.cached_inline(document)):
                return model
            return await self.prepare(lambda: registry.inline(document))
        except StatepathError as error:
            raise error.within("model") from None

    async def prepare(self, load: Callable[[], Model]) -> Model:
        """Never on the event loop, since a short document may describe a large model."""
        if self.ticket.has_thread:
            return await self.ticket.run(load)
        return await _on(self.service.model_thread, load)

    async def ask(self, query: Callable[[], T]) -> T:
        """Wait for the database."""
        return await _on(self.service.store_threads, query)

    async def answer(self, estimate: Estimate, work: Callable[[], object]) -> Response:
        """Admit the work by its estimate, do it, and encode what it returns."""
        estimate.check(self.service.settings)
        large = not estimate.is_small()

        def admitted() -> list[bytes]:
            if large:
                self.ticket.reserve(estimate.bytes, estimate.advice)
            return dumps(work())

        return self.respond(await self.ticket.run(admitted, large=large))

    def respond(self, pieces: list[bytes]) -> Response:
        if len(pieces) == 1:
            return Response(pieces[0], media_type="application/json")
        response = PiecesResponse(pieces, self.service.settings.stall_seconds)
        self.ticket.release_memory(keep=response.size)
        return response


class CallRoute(APIRoute):
    """A route whose endpoint takes a `Call` and nothing else.

    It is in the OpenAPI document like any other, but the gateway calls it directly: FastAPI's
    routing, dependency injection and body parsing cost several times what a small decode does.
    """

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] in (self.methods or ()):
            response = await self.endpoint(Call(scope, receive))
            await response(scope, receive, send)
        else:
            await super().handle(scope, receive, send)


def as_document(value: Any) -> dict[str, Any]:
    """The library would take a string for the path of a file, so only an object may reach it."""
    if not isinstance(value, dict):
        raise InvalidModel(f"Give the model as an object, not {quoted(value)}.")
    return value


async def _on(executor: Executor, work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(executor, work)
